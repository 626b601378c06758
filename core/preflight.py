"""What can be checked of a job from its dataset's summary, before it is queued or charged."""

from core.datasets.dataset import find_stored
from core.datasets.spec import DEFAULT_CLEAN_RATIO, DatasetSpec
from core.datasets.summary import Summary
from core.errors import InputError
from core.methods.dp_margin.public import declared_features, resolve_delta
from core.methods.settings import AnySettings, DpMarginSettings, FairRFSettings
from core.requests import ExperimentRequest, Split
from core.tables.names import find_columns

FEWEST_TRAINING_ROWS, FEWEST_TEST_ROWS = 40, 5


def feature_names(summary: Summary, split: Split) -> list[str]:
    marker = split.test_column and find_stored(summary, split.test_column, "test_column")
    return [name for name in summary.named("feature") if name != marker]


def count_training_rows(summary: Summary, split: Split) -> int:
    """With a test column, an upper bound."""
    held_out = 0 if split.test_column else round(summary.labelled_rows * split.test_fraction)
    return summary.labelled_rows - held_out


def require_rows(training: int, held_out: int) -> None:
    if training < FEWEST_TRAINING_ROWS or held_out < FEWEST_TEST_ROWS:
        raise InputError(
            f"Too few rows: the split leaves {training:,} to train on and {held_out:,} to test on. "
            f"At least {FEWEST_TRAINING_ROWS} and {FEWEST_TEST_ROWS} are needed."
        )


def check_training(
    spec: DatasetSpec, summary: Summary, settings: AnySettings, split: Split
) -> None:
    if summary.outcome is None:
        raise InputError(
            "The dataset has no label, so it can only be audited. Upload it with label."
        )
    features = feature_names(summary, split)
    if not features:
        raise InputError("The dataset has no feature columns. Its columns list says why.")
    rows = count_training_rows(summary, split)
    if not split.test_column:
        require_rows(rows, summary.labelled_rows - rows)
    if isinstance(settings, FairRFSettings):
        find_columns(settings.related_features, features, "related_features must name features")
    if isinstance(settings, DpMarginSettings):
        resolve_delta(settings, rows)
        if settings.public_schema != "observed":
            declared_features(settings.public_schema, features, spec, summary.rules)


def complete_experiment(
    spec: DatasetSpec, summary: Summary, request: ExperimentRequest, most_runs: int
) -> ExperimentRequest:
    """Check an experiment, and fill in the parts of its grid that were left out."""
    if spec.mode != "simulate":
        raise InputError(
            f"dataset_id: the dataset's mode is {spec.mode}. Experiments redraw the randomization "
            "from the true values and score against them, so they take simulate datasets only."
        )
    own_ratio = DEFAULT_CLEAN_RATIO if spec.clean_ratio is None else spec.clean_ratio
    if spec.clean_column:
        own_ratio = round(summary.counts.clean / summary.rows, 4)
    grid = {
        "epsilons": request.epsilons or spec.epsilon[:1],
        "clean_ratios": request.clean_ratios or [own_ratio],
    }
    request = request.model_copy(update=grid)
    if request.count_runs() > most_runs:
        raise InputError(
            f"The grid has {request.count_runs():,} runs, past the limit of {most_runs:,} "
            "(FAIRSP_MAX_EXPERIMENT_RUNS). Split it into smaller experiments."
        )
    for method in request.methods:
        check_training(spec, summary, method, Split(test_fraction=request.test_fraction))
    return request

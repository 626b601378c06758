"""What can be checked of a job from its dataset's description, before it is queued or charged."""

from typing import TypeVar

from core.datasets.dataset import MOST_EXPANDED_ROWS, Description
from core.datasets.summary import Summary
from core.errors import InputError
from core.jobs.requests import AuditRequest, Champion, ExperimentRequest, Split
from core.jobs.training.split import require_people
from core.methods.settings import MethodSettings
from core.report.options import ReportOptions, find_references
from core.tables.names import quote

S = TypeVar("S", bound=MethodSettings)


def feature_names(summary: Summary, split: Split) -> list[str]:
    marker = split.test_column and summary.find_stored(split.test_column, "test_column")
    return [name for name in summary.named("feature") if name != marker]


def complete_training(description: Description, settings: S, split: Split) -> S:
    """Check a training job, and fill in the settings that follow from the dataset."""
    summary = description.summary
    if summary.outcome is None:
        raise InputError(
            "The dataset has no label, so it can only be audited. Upload it with label."
        )
    features = feature_names(summary, split)
    if not features:
        raise InputError("The dataset has no feature columns. Its columns list says why.")
    summary.outcome.favoring(settings.favorable_label, summary.label_values)
    people = min(summary.labelled_people, max(summary.rows, MOST_EXPANDED_ROWS))
    if split.test_column or summary.person_is_guessed:  # Only the rows can say, so take the most.
        return settings.completed(description, features, people)
    held_out = round(people * split.test_fraction)
    require_people(
        people - held_out, held_out, "rows" if summary.people == summary.rows else "people"
    )
    return settings.completed(description, features, people - held_out)


def _find_column(summary: Summary, name: str, field: str) -> str:
    found = summary.find_stored(name, field)
    if found in summary.identifiers:
        raise InputError(f"{field}: {quote(found)} is an identifier.")
    return found


def find_controls(summary: Summary, options: ReportOptions) -> list[str]:
    return [_find_column(summary, name, "controls") for name in options.controls]


def find_segment_column(summary: Summary, options: ReportOptions) -> str | None:
    name = options.segment_column
    return name and _find_column(summary, name, "segment_column")


def check_report_options(summary: Summary, options: ReportOptions) -> None:
    find_references(options.reference_group, summary.sensitive)
    find_controls(summary, options)
    find_segment_column(summary, options)
    if isinstance(options, Champion) and options.champion_column:
        _find_column(summary, options.champion_column, "champion_column")


def check_audit(description: Description, request: AuditRequest) -> None:
    summary = description.summary
    check_report_options(summary, request)
    if request.prediction_column:
        name = summary.find_stored(request.prediction_column, "prediction_column")
        if name in summary.identifiers:
            raise refusal_of_identifier(name)
        if name in find_controls(summary, request):
            raise InputError(f"controls: {quote(name)} is the prediction itself.")
    if summary.outcome:
        summary.outcome.favoring(request.favorable_label, summary.label_values)


def refusal_of_identifier(name: str) -> InputError:
    """Two audits with thresholds one apart differ by one known person, and show their group."""
    return InputError(
        f"prediction_column: {quote(name)} is an identifier. If it really holds predictions, "
        "upload the table with that column in include."
    )


def complete_experiment(
    description: Description, request: ExperimentRequest, most_runs: int
) -> ExperimentRequest:
    """Check an experiment, and fill in the parts of its grid that were left out."""
    spec, summary = description
    if spec.mode != "simulate":
        raise InputError(
            f"dataset_id: the dataset's mode is {spec.mode}. Experiments redraw the randomization "
            "from the true values and score against them, so they take simulate datasets only."
        )
    own_ratio = spec.simulated_clean_ratio
    if own_ratio is None:
        own_ratio = round(summary.counts.clean / summary.counts.total, 4)
    grid = {
        "epsilons": request.epsilons or (spec.epsilon[:1] if len(set(spec.epsilon)) == 1 else []),
        "clean_ratios": request.clean_ratios or [own_ratio],
    }
    request = request.model_copy(update=grid)
    if request.count_runs() > most_runs:
        raise InputError(
            f"The grid has {request.count_runs():,} runs, past the limit of {most_runs:,} "
            "(FAIRSP_MAX_EXPERIMENT_RUNS). Split it into smaller experiments."
        )
    for method in request.methods:
        complete_training(description, method, Split(test_fraction=request.test_fraction))
    return request

"""Check a request for an experiment against its dataset, and complete its grid of runs.

An experiment adds random noise to people's true groups, which only a `simulate` dataset keeps. Two
axes of its grid are *epsilon*, which sets the noise (smaller is noisier), and the *clean ratio*,
the share of people who get no noise.
"""

from core.datasets.dataset import Description
from core.errors import InputError
from core.jobs.experiment.request import ExperimentRequest
from core.jobs.training.plan import complete_settings, plan_fit
from core.jobs.training.request import Split


def complete_experiment(
    description: Description, request: ExperimentRequest, max_runs: int
) -> ExperimentRequest:
    """Return the request with the dataset's own epsilon and clean ratio on any axis left empty.

    Refuse a grid of more than `max_runs` runs, and any method that could not be trained.
    """
    spec, summary = description
    if spec.mode != "simulate":
        raise InputError(
            f"dataset_id: the dataset's mode is {spec.mode}. Experiments redraw the randomization "
            "from the true values and score against them, so they take simulate datasets only."
        )
    clean_ratio = spec.simulated_clean_ratio
    if clean_ratio is None:
        clean_ratio = round(summary.counts.clean / summary.counts.total, 4)
    # If the sensitive columns have different epsilons, the axis stays empty and each keeps its own.
    shared_epsilon = spec.epsilon[:1] if len(set(spec.epsilon)) == 1 else []
    axes = {
        "epsilons": request.epsilons or shared_epsilon,
        "clean_ratios": request.clean_ratios or [clean_ratio],
    }
    request = request.model_copy(update=axes)
    if request.count_runs() > max_runs:
        raise InputError(
            f"The grid has {request.count_runs():,} runs, past the limit of {max_runs:,} "
            "(FAIRSP_MAX_EXPERIMENT_RUNS). Split it into smaller experiments."
        )
    split = Split(test_fraction=request.test_fraction)
    for settings in request.methods:
        complete_settings(description, settings, plan_fit(summary, settings, split))
    return request

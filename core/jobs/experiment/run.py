"""Carry out one run of an experiment: one method, epsilon, clean ratio and seed.

Epsilon sets how much random noise is added to people's true groups, and the clean ratio is the
share of people who get none.
"""

from dataclasses import replace

from core.datasets.dataset import Dataset
from core.fairness.measures.performance import predicts_one_class
from core.ingest.protect.randomizing import simulate_again
from core.jobs.experiment.request import RunRequest
from core.jobs.experiment.summary import RunResult
from core.jobs.training.fit import fit_model
from core.jobs.training.plan import plan_fit
from core.methods.task import Progress, no_progress
from core.report.measured import MeasuredRows


def run_once(
    dataset: Dataset, request: RunRequest, *, threads: int = 1, progress: Progress = no_progress
) -> RunResult:
    """Add fresh noise to the true groups, train on the result, and measure the model.

    Its *gaps* (the highest group's rate minus the lowest's) are measured between the true groups of
    the held-out rows. The model is not kept.
    """
    seed = request.split.seed
    epsilons = request.column_epsilons or [request.epsilon]
    dataset = simulate_again(dataset.expanded(seed), epsilons, request.clean_ratio, seed)
    plan = plan_fit(dataset.summary, request.settings, request.split)
    trained = fit_model(dataset, plan, threads=threads, progress=progress, wants_companions=False)

    measured = MeasuredRows.of(dataset).take(trained.held_out.rows)
    rows = measured.rows
    if rows.truth is None:
        raise ValueError("Runs are scored on the truth, which only a simulation keeps.")
    predictions = replace(trained.predictions, scores=None)  # This spares working out the AUC.
    performance = measured.performance(predictions)
    gaps = measured.grouped_by(rows.truth, predictions).gaps()
    metrics = {"accuracy": performance.accuracy, "f1": performance.f1}
    return RunResult(
        metrics=metrics | {name: gap.value for name, gap in gaps},
        one_class=predicts_one_class(rows.labels, predictions.decisions, rows.sampling),
    )

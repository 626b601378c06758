"""Run one cell and seed of an experiment, and sum the runs up."""

from collections import defaultdict
from dataclasses import replace
from importlib.metadata import version
from statistics import fmean, stdev
from typing import Any

from pydantic import BaseModel

from core.datasets.dataset import Dataset
from core.errors import TrainingError
from core.fairness.measures.performance import predicts_one_class
from core.ingest.protect.randomizing import simulate_again
from core.jobs.requests import RunRequest
from core.jobs.training.run import fit_model
from core.methods.task import Progress, no_progress
from core.report.experiment import METRICS, Cell, ExperimentReport, FailedRun, Spread
from core.report.measured import MeasuredRows


class RunResult(BaseModel):
    metrics: dict[str, float | None]
    one_class: bool


def run_once(
    dataset: Dataset, request: RunRequest, *, threads: int = 1, progress: Progress = no_progress
) -> RunResult:
    """One run, scored on the true attribute. Its model is not kept."""
    seed = request.split.seed
    epsilons = request.column_epsilons or [request.epsilon]
    dataset = simulate_again(dataset.expanded(seed), epsilons, request.clean_ratio, seed)
    trained = fit_model(
        dataset,
        request.settings,
        request.split,
        threads=threads,
        progress=progress,
        wants_companions=False,
    )
    rows, predictions = trained.held_out, replace(trained.predictions, scores=None)
    if rows.truth is None:
        raise ValueError("Runs are scored on the truth, which only a simulation keeps.")
    measured = MeasuredRows(dataset.description, rows)
    performance, gaps = (
        measured.performance(predictions),
        measured.grouped_by(rows.truth, predictions).gaps(),
    )
    metrics = {"accuracy": performance.accuracy, "f1": performance.f1}
    return RunResult(
        metrics=metrics | {name: gap.value for name, gap in gaps},
        one_class=predicts_one_class(rows.labels, predictions.decisions, rows.sampling),
    )


def _place(run: RunRequest) -> dict[str, Any]:
    return {
        "method": run.settings.method,
        "settings": run.settings.model_dump(mode="json", exclude_defaults=True, exclude={"method"}),
        "epsilon": run.epsilon,
        "clean_ratio": run.clean_ratio,
    }


def _spread(values: list[float]) -> Spread:
    return Spread(mean=fmean(values) if values else None, std=stdev(values) if values[1:] else None)


def summarise(
    settings: dict[str, Any], runs: list[tuple[RunRequest, RunResult | str]]
) -> ExperimentReport:
    """Each run comes with its result, or with the reason that it failed."""
    requests = {run.cell: run for run, _ in runs}
    results: dict[int, list[RunResult]] = defaultdict(list)
    failed = []
    for run, result in runs:
        if isinstance(result, str):
            failed.append(FailedRun(**_place(run), seed=run.split.seed, error=result))
        else:
            results[run.cell].append(result)
    if failed and not results:
        raise TrainingError(f"Every run failed. The first: {failed[0].error}")
    cells = [
        Cell(
            **_place(run),
            model_epsilon=cost.epsilon if (cost := run.settings.cost()) else None,
            column_epsilons=run.column_epsilons or None,
            runs=len(results[cell]),
            one_class_runs=sum(result.one_class for result in results[cell]),
            **{
                name: _spread([x for r in results[cell] if (x := r.metrics[name]) is not None])
                for name in METRICS
            },
        )
        for cell, run in sorted(requests.items())
    ]
    warnings = []
    if failed:
        warnings.append(f"{len(failed)} of {len(runs)} runs failed. The means leave them out.")
    if one_class := sum(cell.one_class_runs for cell in cells):
        warnings.append(f"{one_class} runs gave a model that predicts nearly one class.")
    return ExperimentReport(
        cells=cells,
        failed_runs=failed,
        settings=settings,
        version=version("fairsp"),
        warnings=warnings,
    )

"""Sum an experiment's runs up into its report.

An experiment trains models on data with random noise added to people's groups. A *cell* of its grid
is one method at one level of noise (epsilon) and one share of *clean* rows, which get no noise. A
cell has a run for each seed.
"""

from collections import defaultdict
from importlib.metadata import version
from statistics import fmean, stdev
from typing import Any

from pydantic import BaseModel

from core.errors import TrainingError
from core.jobs.experiment.request import RunRequest
from core.report.experiment import METRICS, Cell, ExperimentReport, FailedRun, Spread


class RunResult(BaseModel):
    """What is stored of one run."""

    metrics: dict[str, float | None]
    """Its accuracy, its F1 and each gap, by name. One that could not be measured is None."""
    one_class: bool
    """Whether its model gave nearly every row the same decision."""


def summarise(
    settings: dict[str, Any], runs: list[tuple[RunRequest, RunResult | str]]
) -> ExperimentReport:
    """Return the report of the experiment that was requested with these settings.

    Each run comes with its result, or with the reason that it failed. If all failed, so does this.
    """
    results: dict[int, list[RunResult]] = defaultdict(list)
    failed = []
    for run, result in runs:
        if isinstance(result, str):
            failed.append(FailedRun(**_grid_position(run), seed=run.split.seed, error=result))
        else:
            results[run.cell].append(result)
    if failed and not results:
        raise TrainingError(f"Every run failed. The first: {failed[0].error}")
    a_run_of_each_cell = {run.cell: run for run, _ in runs}
    cells = [_cell(run, results[cell]) for cell, run in sorted(a_run_of_each_cell.items())]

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


def _cell(run: RunRequest, results: list[RunResult]) -> Cell:
    """Sum up the results of the cell that this run belongs to."""
    cost = run.settings.cost()
    return Cell(
        **_grid_position(run),
        model_epsilon=cost.epsilon if cost else None,
        column_epsilons=run.column_epsilons or None,
        runs=len(results),
        one_class_runs=sum(result.one_class for result in results),
        **{name: _spread([result.metrics[name] for result in results]) for name in METRICS},
    )


def _grid_position(run: RunRequest) -> dict[str, Any]:
    """Return the fields that say where in the grid a run is."""
    return {
        "method": run.settings.method,
        "settings": run.settings.model_dump(mode="json", exclude_defaults=True, exclude={"method"}),
        "epsilon": run.epsilon,
        "clean_ratio": run.clean_ratio,
    }


def _spread(values: list[float | None]) -> Spread:
    """Return the mean and standard deviation of the values that could be measured."""
    measured = [value for value in values if value is not None]
    return Spread(
        mean=fmean(measured) if measured else None,
        std=stdev(measured) if len(measured) > 1 else None,
    )

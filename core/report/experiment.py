"""The report of an experiment: means and standard deviations over seeds, on the true attribute."""

from collections import defaultdict
from importlib.metadata import version
from statistics import fmean, stdev
from typing import Any, Literal

from pydantic import BaseModel

from core.arrays import Bools
from core.fairness.measure import Measurement
from core.report.build import Measured
from core.report.performance import measure_performance, predicts_one_class
from core.report.types import Documented
from core.requests import RunRequest
from core.tables.writer import records_to_csv

METRICS = ("accuracy", "f1", "demographic_parity", "equal_opportunity", "equalized_odds")


class RunResult(BaseModel):
    metrics: dict[str, float | None]
    one_class: bool


class Spread(Documented):
    mean: float | None
    std: float | None
    """The sample standard deviation. Null for fewer than two runs."""


class Cell(Documented):
    method: str
    settings: dict[str, Any]
    """Those that differ from the method's defaults."""
    epsilon: float
    clean_ratio: float
    model_epsilon: float | None
    runs: int
    """How many succeeded."""
    one_class_runs: int
    """How many gave a model that predicts nearly one class."""
    accuracy: Spread
    f1: Spread
    demographic_parity: Spread
    equal_opportunity: Spread
    equalized_odds: Spread


class FailedRun(Documented):
    method: str
    settings: dict[str, Any]
    epsilon: float
    clean_ratio: float
    seed: int
    error: str


class ExperimentReport(Documented):
    kind: Literal["experiment"] = "experiment"
    cells: list[Cell]
    failed_runs: list[FailedRun]
    settings: dict[str, Any]
    version: str
    warnings: list[str]

    def to_csv(self) -> bytes:
        rows = [
            {
                **cell.model_dump(exclude={*METRICS}),
                "settings": describe_settings(cell.settings),
                **{f"{name}_{part}": x for name in METRICS for part, x in getattr(cell, name)},
            }
            for cell in self.cells
        ]
        return records_to_csv(rows)


def describe_settings(settings: dict[str, Any]) -> str:
    return ", ".join(
        f"{name}={'declared' if isinstance(value, dict) else value}"
        for name, value in sorted(settings.items())
    )


def score_run(measured: Measured, decisions: Bools) -> RunResult:
    if measured.truth is None:
        raise ValueError("Runs are scored on the truth, which only a simulation keeps.")
    performance = measure_performance(measured.labels, decisions)
    gaps = Measurement.of(measured.truth, measured.labels, decisions).gaps()
    metrics = {"accuracy": performance.accuracy, "f1": performance.f1}
    return RunResult(
        metrics=metrics | {name: gap.value for name, gap in gaps},
        one_class=predicts_one_class(measured.labels, decisions),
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
    cells = [
        Cell(
            **_place(run),
            model_epsilon=getattr(run.settings, "model_epsilon", None),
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

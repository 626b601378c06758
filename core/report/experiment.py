"""The report of an experiment: means and standard deviations over seeds, on the true attribute."""

from typing import Any, Literal

from core.fields import Documented
from core.tables.writer import records_to_csv

METRICS = ("accuracy", "f1", "demographic_parity", "equal_opportunity", "equalized_odds")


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
    column_epsilons: list[float] | None = None
    """Where the sensitive columns differ. `epsilon` is then their mean."""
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
                **cell.model_dump(exclude={*METRICS, "column_epsilons"}),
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

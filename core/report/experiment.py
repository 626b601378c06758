"""The report of an experiment, which compares training methods on data whose true groups are known.

Each *run* adds random noise to some people's groups, trains a model, and measures it on the true
groups. `epsilon` sets the noise (smaller is noisier), and `clean_ratio` is the share of *clean*
rows, which get none. A *cell* of the grid gives the mean and standard deviation of runs that differ
only in their seed. A *gap* is the highest group's rate minus the lowest's.
"""

from typing import Any, Literal

from core.fields import Documented
from core.tables.writer import records_to_csv

METRICS = ("accuracy", "f1", "demographic_parity", "equal_opportunity", "equalized_odds")
"""What is measured of every run: two figures of performance, and three gaps."""


class Spread(Documented):
    """One metric over the runs of a cell."""

    mean: float | None
    std: float | None
    """The sample standard deviation. Null for fewer than two runs."""


class Cell(Documented):
    """One method at one epsilon and one share of clean rows, with a run for each seed."""

    method: str
    settings: dict[str, Any]
    """The settings that differ from the method's defaults."""
    epsilon: float
    clean_ratio: float
    model_epsilon: float | None
    """The privacy budget of the model itself. Null unless the method trains a private model."""
    column_epsilons: list[float] | None = None
    """Each sensitive column's epsilon, if they differ. `epsilon` is then their mean."""
    runs: int
    """How many runs succeeded."""
    one_class_runs: int
    """How many runs gave a model that predicts nearly one class."""
    accuracy: Spread
    f1: Spread
    demographic_parity: Spread
    equal_opportunity: Spread
    equalized_odds: Spread


class FailedRun(Documented):
    """A run that gave no result, and why."""

    method: str
    settings: dict[str, Any]
    epsilon: float
    clean_ratio: float
    seed: int
    error: str


class ExperimentReport(Documented):
    """How each method did in each cell of an experiment's grid."""

    kind: Literal["experiment"] = "experiment"
    cells: list[Cell]
    failed_runs: list[FailedRun]
    settings: dict[str, Any]
    version: str
    warnings: list[str]

    def to_csv(self) -> bytes:
        """Return a line of CSV for each cell, with the mean and deviation of each metric."""
        rows = [
            {
                **cell.model_dump(exclude={*METRICS, "column_epsilons"}),
                "settings": describe_settings(cell.settings),
                **{
                    f"{name}_{part}": value
                    for name in METRICS
                    for part, value in getattr(cell, name)
                },
            }
            for cell in self.cells
        ]
        return records_to_csv(rows)


def describe_settings(settings: dict[str, Any]) -> str:
    """Return a method's settings as `name=value` text. A whole schema shows as `declared`."""
    return ", ".join(
        f"{name}={'declared' if isinstance(value, dict) else value}"
        for name, value in sorted(settings.items())
    )

"""The limit that a job is judged by, and the verdict."""

import math
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from core.datasets.spec import Fraction, Strict
from core.fairness.estimate import Constraint, Gap

Verdict = Literal["met", "not_met", "inconclusive"]
_MOST_USEFUL_ROWS = 100_000_000


class Target(Strict):
    constraint: Constraint = "demographic_parity"
    max_gap: Fraction | None = None
    """The largest gap allowed, as a fraction: 0.02 is two points."""
    min_ratio: float | None = Field(None, gt=0, le=1)
    """The lowest impact ratio allowed, in place of `max_gap`, for demographic parity."""
    tolerance: Fraction | None = None
    """The gap that the verdict is judged by, in place of `max_gap` or `min_ratio`."""

    @model_validator(mode="after")
    def _one_limit(self) -> Self:
        if self.min_ratio is not None and self.max_gap is not None:
            raise ValueError("give max_gap or min_ratio, not both")
        if self.min_ratio is not None and self.constraint != "demographic_parity":
            raise ValueError(
                f"min_ratio is for demographic_parity; use max_gap for {self.constraint}"
            )
        return self

    @property
    def judged_by(self) -> tuple[Literal["gap", "impact_ratio"], float] | None:
        if self.tolerance is not None:
            return "gap", self.tolerance
        if self.min_ratio is not None:
            return "impact_ratio", self.min_ratio
        return None if self.max_gap is None else ("gap", self.max_gap)


class Judgement(BaseModel):
    measure: Literal["gap", "impact_ratio"]
    limit: float
    measured: Gap
    """The constraint's gap, or the lowest impact ratio."""
    rows_to_settle: int | None = None
    """For an inconclusive verdict, about how many measured rows would settle it. Null if no
    number would."""

    def verdict(self, one_class: bool) -> Verdict:
        low, high = self.measured.low, self.measured.high
        if low is None or high is None:
            return "inconclusive"
        if self.measure == "gap":
            within, beyond = high <= self.limit, low > self.limit
        else:
            within, beyond = low >= self.limit, high < self.limit
        if beyond:
            return "not_met"
        return "met" if within and not (one_class or self.measured.left_out) else "inconclusive"

    def rows_needed(self, rows: int) -> int | None:
        """Intervals narrow with the root of the rows. This assumes that the estimate stays put."""
        value, low, high = self.measured.value, self.measured.low, self.measured.high
        if value is None or low is None or high is None or not low <= self.limit <= high:
            return None
        reach = high - value if self.limit > value else value - low
        needed = rows * (reach / max(abs(self.limit - value), 1e-12)) ** 2
        if not rows <= needed <= _MOST_USEFUL_ROWS:
            return None
        step = 10 ** max(int(math.log10(needed)) - 1, 0)
        return int(math.ceil(needed / step) * step)

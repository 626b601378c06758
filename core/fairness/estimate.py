"""A number with its 95% interval, or the reason that there is none."""

import math
from statistics import NormalDist
from typing import Self

from pydantic import BaseModel

MISS_CHANCE = 0.05
"""How often an interval may miss the truth."""
FEWEST_PEOPLE = 5
"""Nothing is shown of fewer people than this, since it would say too much about each of them."""


def normal_quantile(chance: float = MISS_CHANCE) -> float:
    """The distance from zero that a standard normal passes, on either side, with this chance."""
    return NormalDist().inv_cdf(1 - chance / 2)


class Estimate(BaseModel):
    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    @classmethod
    def of_fraction(cls, low: float, value: float, high: float) -> Self:
        """A share, rate, gap or impact ratio: all lie from 0 to 1."""
        value = min(max(value, 0), 1)
        return cls(value=value, low=min(max(low, 0), value), high=max(min(high, 1), value))

    @classmethod
    def of_number(cls, low: float, value: float, high: float) -> Self:
        if not (math.isfinite(low) and math.isfinite(high)):
            return cls(reason="The noise is too large to bound this figure.")
        return cls(value=value, low=min(low, value), high=max(high, value))

    @property
    def reach(self) -> tuple[float, float]:
        """How far the interval extends below and above the value."""
        value = self.value or 0
        return value - (self.low or 0), (self.high or 0) - value

    def widened(self, down: float, up: float) -> Self:
        if self.low is None or self.value is None or self.high is None:
            return self
        return self.of_number(self.low - down, self.value, self.high + up)

    def negated(self) -> Self:
        if self.low is None or self.value is None or self.high is None:
            return self
        return self.of_number(0 - self.high, 0 - self.value, 0 - self.low)

    def complement(self) -> Self:
        """Of a rate."""
        if self.low is None or self.value is None or self.high is None:
            return self
        return self.of_fraction(1 - self.high, 1 - self.value, 1 - self.low)

    def inverted(self) -> Self:
        """Of an estimate above zero."""
        if not (self.low and self.value and self.high):
            return self
        return self.of_number(1 / self.high, 1 / self.value, 1 / self.low)

    def times(self, factor: "Estimate") -> "Estimate":
        """By a factor above zero, whose error is independent of this one's."""
        if self.value is None or factor.value is None:
            return self if self.value is None else factor
        own = (factor.value * reach for reach in self.reach)
        other = (abs(self.value) * reach for reach in factor.reach[:: 1 if self.value > 0 else -1])
        down, up = map(math.hypot, own, other)
        product = self.value * factor.value
        return self.of_number(product - down, product, product + up)


class Gap(Estimate):
    """A comparison of all groups."""

    left_out: list[str] = []
    """Groups that have no rate. The estimate compares the others."""

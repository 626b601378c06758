"""A number with its 95% interval, or the reason that there is none."""

import math
from statistics import NormalDist
from typing import Self

from pydantic import BaseModel

MISS_CHANCE = 0.05
"""The chance that an interval misses the truth. Every interval is the customary 95% one."""
MIN_PEOPLE = 5
"""The minimum number of people that a figure may describe. A figure about fewer would say too much
about each of them."""


def normal_quantile(chance: float = MISS_CHANCE) -> float:
    """Return the z for which a standard normal is beyond ±z with this chance: 1.96 for 0.05."""
    return NormalDist().inv_cdf(1 - chance / 2)


class Estimate(BaseModel):
    """A figure with its 95% interval, from `low` to `high`. If it could not be measured, all three
    are null and `reason` says why."""

    value: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None

    @classmethod
    def of_fraction(cls, low: float, value: float, high: float) -> Self:
        """Build an estimate that is clipped to 0 to 1, such as a share, rate, gap or impact ratio.
        The interval is stretched to hold the value."""
        value = min(max(value, 0), 1)
        return cls(value=value, low=min(max(low, 0), value), high=max(min(high, 1), value))

    @classmethod
    def of_number(cls, low: float, value: float, high: float) -> Self:
        """Build an estimate whose interval holds its value, or give a reason if an end is not
        finite."""
        if not (math.isfinite(low) and math.isfinite(high)):
            return cls(reason="The noise is too large to bound this figure.")
        return cls(value=value, low=min(low, value), high=max(high, value))

    @property
    def reach(self) -> tuple[float, float]:
        """Return how far the interval extends below the value, and how far above."""
        value = self.value or 0
        return value - (self.low or 0), (self.high or 0) - value

    def widened(self, down: float, up: float) -> Self:
        """Return this with the lower end moved `down` and the upper end moved `up`."""
        if self.low is None or self.value is None or self.high is None:
            return self
        return self.of_number(self.low - down, self.value, self.high + up)

    def negated(self) -> Self:
        """Return the estimate of minus this figure."""
        if self.low is None or self.value is None or self.high is None:
            return self
        # Unlike `-x`, `0 - x` never gives a negative zero.
        return self.of_number(0 - self.high, 0 - self.value, 0 - self.low)

    def complement(self) -> Self:
        """Return the estimate of 1 minus this rate."""
        if self.low is None or self.value is None or self.high is None:
            return self
        return self.of_fraction(1 - self.high, 1 - self.value, 1 - self.low)

    def inverted(self) -> Self:
        """Return the estimate of 1 over this figure, which must be above zero."""
        if not (self.low and self.value and self.high):
            return self
        return self.of_number(1 / self.high, 1 / self.value, 1 / self.low)

    def times(self, factor: "Estimate") -> "Estimate":
        """Return the product with a positive factor whose error is independent of this one's.

        By the delta method, the two errors add in squares. That is done for each side of the
        interval.
        """
        if self.value is None or factor.value is None:
            return self if self.value is None else factor
        # If this figure is negative, a larger factor moves the product down.
        factor_reach = factor.reach if self.value > 0 else factor.reach[::-1]
        from_self = (factor.value * reach for reach in self.reach)
        from_factor = (abs(self.value) * reach for reach in factor_reach)
        down, up = map(math.hypot, from_self, from_factor)
        product = self.value * factor.value
        return self.of_number(product - down, product, product + up)


class Gap(Estimate):
    """An estimate that compares all the groups: their largest difference, or their lowest ratio."""

    left_out: list[str] = []
    """The groups that are too small to have a rate. The estimate compares the others."""

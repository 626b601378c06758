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
        if not math.isfinite(high - low):
            return cls(reason="The noise is too large to bound this figure.")
        return cls(value=value, low=min(low, value), high=max(high, value))


class Gap(Estimate):
    """A comparison of all groups."""

    left_out: list[str] = []
    """Groups that have no rate. The estimate compares the others."""

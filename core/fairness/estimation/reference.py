"""The group that the others are measured against (statistics.md, "The reference group")."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Bools
from core.fairness.estimate import Estimate
from core.fairness.estimation.comparisons import differences, lowest_differences, ratios
from core.fairness.estimation.means import Means

SMALL_SHARE = 0.02
"""New York City's hiring audits may leave out groups under this share."""


@dataclass(frozen=True)
class Comparing:
    """What the user said about how groups are compared."""

    fitting: Bools | None = None
    """By group: it fits `reference_group`. Several do if that names only some attributes."""
    min_share: float | None = None

    @property
    def stated(self) -> int | None:
        if self.fitting is None or self.fitting.sum() != 1:
            return None
        return int(self.fitting.argmax())

    @property
    def smallest_share(self) -> float:
        return SMALL_SHARE if self.min_share is None else self.min_share


@dataclass(frozen=True)
class Reference:
    place: int
    contenders: Bools | None = None
    """By group: it could have been chosen. None if the user named the reference."""
    comparisons: int = 1
    """Choosing the highest of several close rates picks a lucky one. Intervals allow for that by
    holding over this many comparisons."""

    def differences(self, means: Means) -> list[Estimate]:
        return differences(means, self.place, self.comparisons)

    def ratios(self, means: Means) -> list[Estimate]:
        return ratios(means, self.place, self.comparisons)


def choose_reference(
    favorable: Means, large: Bools | None = None, comparing: Comparing | None = None
) -> Reference:
    """The stated group, or else the one with the highest rate among the `large` ones."""
    comparing = comparing or Comparing()
    if comparing.stated is not None:
        return Reference(comparing.stated)
    contenders = np.ones(len(favorable.value), dtype=bool)
    for wanted in (comparing.fitting, favorable.measurable, large):
        contenders = _narrowed(contenders, wanted)
    # Noise can put a rate above 1. Such a group has no rate to show.
    with_rates = _narrowed(contenders, favorable.has_estimate)
    place = int(np.where(with_rates, favorable.value, -np.inf).argmax())

    pairs = int(contenders.sum()) * (int(contenders.sum()) - 1) // 2
    clearly_lower = lowest_differences(favorable, pairs)[place] > 0
    close_rivals = int((contenders & ~clearly_lower).sum()) - 1
    return Reference(place, contenders, max(close_rivals, 1))


def _narrowed(groups: Bools, wanted: Bools | None) -> Bools:
    """Unless that would leave none."""
    return groups if wanted is None or not (groups & wanted).any() else groups & wanted


def shortfalls(counts: list[Estimate], rate_differences: list[Estimate]) -> list[Estimate]:
    """How many more of each group's people the reference's rate would favor."""
    return [
        difference.times(count).negated()
        for count, difference in zip(counts, rate_differences, strict=True)
    ]

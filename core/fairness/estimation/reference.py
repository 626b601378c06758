"""The group that the others are measured against (statistics.md, "The reference group").

The user may name it. Otherwise it is the large group with the highest rate of the favorable
outcome, which is the one that people want.
"""

from dataclasses import dataclass

import numpy as np

from core.arrays import Bools
from core.fairness.estimate import Estimate
from core.fairness.estimation.comparisons import differences, lowest_differences, ratios
from core.fairness.estimation.means import Means

SMALL_SHARE = 0.02
"""The share of the rows under which a group counts as small, by default. New York City's hiring
audits may leave out groups under this share."""


@dataclass(frozen=True)
class ComparisonSettings:
    """The user's settings for comparing groups: the reference group, and what counts as small."""

    fitting: Bools | None = None
    """For each group, whether it matches the user's `reference_group`, or None if they gave none.
    Several can match: if the groups combine sex and race, a sex alone matches one group for each
    race."""
    min_share: float | None = None
    """The share of the rows under which a group is small, if the user gave one."""

    @property
    def stated_reference(self) -> int | None:
        """Return the index of the reference group, if the user's setting matches exactly one."""
        if self.fitting is None or self.fitting.sum() != 1:
            return None
        return int(self.fitting.argmax())

    @property
    def smallest_share(self) -> float:
        """Return the share under which a group is small: the user's, or else the default."""
        return SMALL_SHARE if self.min_share is None else self.min_share


@dataclass(frozen=True)
class Reference:
    """The reference group, and how much its choice must widen the intervals against it."""

    index: int
    """The index of the reference group."""
    contenders: Bools | None = None
    """For each group, whether it could have been chosen. It is None if the user named the
    reference."""
    comparisons: int = 1
    """The number of comparisons that intervals must hold over at once. Choosing the highest of
    several close rates picks a lucky one, and this allows for that."""

    def differences(self, means: Means) -> list[Estimate]:
        """Return each group's mean minus the reference group's."""
        return differences(means, self.index, self.comparisons)

    def ratios(self, means: Means) -> list[Estimate]:
        """Return each group's mean over the reference group's."""
        return ratios(means, self.index, self.comparisons)


def choose_reference(
    favorable: Means, large: Bools | None = None, comparing: ComparisonSettings | None = None
) -> Reference:
    """Return the group that the user named, or else the `large` one with the highest rate.

    `favorable` has each group's rate of the favorable outcome, and `large` marks the groups that
    are not small.
    """
    comparing = comparing or ComparisonSettings()
    if comparing.stated_reference is not None:
        return Reference(comparing.stated_reference)
    contenders = np.ones(len(favorable.value), dtype=bool)
    for wanted in (comparing.fitting, favorable.measurable, large):
        contenders = _narrowed(contenders, wanted)
    # Noise can put a rate above 1. Such a group has no rate to show.
    with_rates = _narrowed(contenders, favorable.has_estimate)
    index = int(np.where(with_rates, favorable.value, -np.inf).argmax())

    pairs = int(contenders.sum()) * (int(contenders.sum()) - 1) // 2
    clearly_lower = lowest_differences(favorable, pairs)[index] > 0
    close_rivals = int((contenders & ~clearly_lower).sum()) - 1
    return Reference(index, contenders, max(close_rivals, 1))


def _narrowed(groups: Bools, wanted: Bools | None) -> Bools:
    """Return the groups that are also `wanted`, or all of `groups` if that would leave none."""
    return groups if wanted is None or not (groups & wanted).any() else groups & wanted


def shortfalls(counts: list[Estimate], rate_differences: list[Estimate]) -> list[Estimate]:
    """Return how many more of each group's people would be favored at the reference's rate.

    It is the group's count of people times minus its rate's difference from the reference's.
    """
    return [
        difference.times(count).negated()
        for count, difference in zip(counts, rate_differences, strict=True)
    ]

"""Choose the comparison of two groups that a report opens with (statistics.md, "The finding")."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from core.arrays import Bools
from core.fairness.estimation.comparisons import lowest_differences
from core.fairness.estimation.gaps import count_comparisons, pairs_of
from core.fairness.estimation.means import Means


@dataclass(frozen=True)
class Lead:
    """The pair of groups whose difference the data supports best."""

    kind: int
    """The index of the kind of mean in which they differ, such as true or false positive rates."""
    lower: int
    """The index of the group with the lower mean."""
    higher: int
    """The index of the group with the higher mean."""
    is_clear: bool
    """Whether the two differ beyond chance, with every comparison that was made allowed for."""
    largest: float
    """The highest upper end among the intervals of all the compared differences."""


def best_supported(kinds: Sequence[Means], among: Bools, reference: int | None) -> Lead | None:
    """Return the pair whose difference has the interval with the highest lower end, if any.

    The largest difference would often be that of the noisiest groups. `kinds` has the groups' means
    of each kind, and `among` marks the groups that may be chosen. With a `reference`, one of the
    pair must be the group at that index.
    """
    pairs = np.array([pairs_of(means, reference) & np.outer(among, among) for means in kinds])
    if not pairs.any():
        return None
    comparisons = count_comparisons(pairs)
    lows = np.array([lowest_differences(means, comparisons) for means in kinds])
    highs = np.array([-lowest_differences(means).T for means in kinds])
    support = np.where(pairs, np.nan_to_num(lows, nan=-1e300, neginf=-1e300), -np.inf)
    kind, higher, lower = map(int, np.unravel_index(support.argmax(), support.shape))
    return Lead(kind, lower, higher, bool(support.max() > 0), float(highs[pairs].max()))

"""The largest difference and the smallest ratio among rates (statistics.md, "Gaps").

A gap is the largest of many differences. Its lower end must hold for every pair at once, or noise
alone would show a gap. Its upper end need hold only for the pair that is truly furthest apart.
Impact ratios are smallest ratios, so their ends swap these roles.
"""

from collections.abc import Sequence

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.comparisons import lowest_differences, lowest_ratios
from core.fairness.estimate import Estimate, Gap
from core.fairness.means import Means

_SMALL_SAMPLE_ALLOWANCE = 1.3
"""Between equal groups the lower end uses up all of the 5%, and in small samples 6%.
Counting 1.3 comparisons for each pair brings that back to 5%."""
_TOO_FEW = "Fewer than two groups are large enough to measure."
_NOBODY = "Nobody received the favorable outcome."


def _pairs(rates: Means) -> Bools:
    """By a and b: these are two groups that both have a rate."""
    return np.outer(rates.measurable, rates.measurable) & ~np.eye(len(rates.value), dtype=bool)


def _count_pairs(rates: Means) -> int:
    return int(_pairs(rates).sum()) // 2


def _left_out(kinds: Sequence[Means], groups: list[str]) -> list[str]:
    measurable = np.all([rates.measurable for rates in kinds], axis=0)
    return [name for name, kept in zip(groups, measurable, strict=True) if not kept]


def gap(kinds: Sequence[Means], groups: list[str]) -> Gap:
    """The largest group rate minus the smallest, and the largest such over `kinds` of rate."""
    comparable = all(map(_count_pairs, kinds))
    found = Gap.of_fraction(*gap_ends(kinds)) if comparable else Gap(reason=_TOO_FEW)
    found.left_out = _left_out(kinds, groups)
    return found


def gap_ends(kinds: Sequence[Means]) -> list[float]:
    """The gap's lower end, value and upper end, before they are cut off at 0 and 1."""
    comparisons = _SMALL_SAMPLE_ALLOWANCE * sum(map(_count_pairs, kinds))
    ends = []
    for rates in kinds:
        low, high = lowest_differences(rates, comparisons), -lowest_differences(rates).T
        value = rates.value[:, None] - rates.value
        ends.append([end[_pairs(rates)].max() for end in (low, value, high)])
    return [float(end) for end in np.max(ends, axis=0)]


def _ratio_ends(rates: Means, comparisons: int) -> tuple[Floats, Floats, Floats]:
    """By group: the lower end, value and upper end of its smallest ratio to any other."""
    pairs = _pairs(rates)
    highs = 1 / np.maximum(lowest_ratios(rates, comparisons).T, 1e-12)
    return (
        lowest_ratios(rates).min(axis=1, where=pairs, initial=1),
        rates.value / rates.value[rates.measurable].max(),
        highs.min(axis=1, where=pairs, initial=1),
    )


def _why_no_ratios(rates: Means) -> str | None:
    if rates.measurable.sum() < 2:
        return _TOO_FEW
    return None if rates.value[rates.measurable].max() > 0 else _NOBODY


def impact_ratios(favorable: Means) -> list[Estimate]:
    """Each group's rate of the favorable outcome, divided by the highest group's."""
    if reason := _why_no_ratios(favorable):
        return [Estimate(reason=reason) for _ in favorable.value]
    low, value, high = _ratio_ends(favorable, int(favorable.measurable.sum()) - 1)
    ratios = []
    for group, rate in enumerate(favorable.estimates()):
        if rate.value is None or rate.low is None:
            ratios.append(rate)
            continue
        # The highest group's ratio is 1 by definition. Its interval still shows its rate's error.
        own = rate.low / rate.value if value[group] == 1 else 1
        ratios.append(Estimate.of_fraction(min(low[group], own), value[group], high[group]))
    return ratios


def lowest_impact_ratio(favorable: Means, groups: list[str]) -> Gap:
    found = Gap(reason=_why_no_ratios(favorable))
    if not found.reason:
        ends = _ratio_ends(favorable, _count_pairs(favorable))
        found = Gap.of_fraction(*(end[favorable.measurable].min() for end in ends))
    found.left_out = _left_out([favorable], groups)
    return found

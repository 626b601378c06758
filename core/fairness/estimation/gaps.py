"""The largest difference and the smallest ratio among rates (statistics.md, "Gaps").

A gap is the largest of many differences. Its lower end must hold for every pair at once, or noise
alone would show a gap. Its upper end need hold only for the pair that is truly furthest apart.
Impact ratios are smallest ratios, so their ends swap these roles.
"""

from collections.abc import Sequence

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.estimate import Estimate, Gap
from core.fairness.estimation.comparisons import lowest_differences, lowest_ratios
from core.fairness.estimation.means import Means
from core.fairness.estimation.reference import Reference

_SMALL_SAMPLE_ALLOWANCE = 1.3
"""Between equal groups the lower end uses up all of the 5%, and in small samples 6%.
Counting 1.3 comparisons for each pair brings that back to 5%."""
_NEAR_ZERO = 1e-12
_TOO_FEW = "Fewer than two groups are large enough to measure."
_NOBODY = "Nobody received the favorable outcome."


def pairs_of(rates: Means, reference: int | None = None) -> Bools:
    """By a and b: these are two groups that both have a rate. One must be any `reference`."""
    places = np.arange(len(rates.value))
    pairs: Bools = np.outer(rates.measurable, rates.measurable) & (places[:, None] != places)
    if reference is None:
        return pairs
    return np.asarray(pairs & np.logical_or.outer(places == reference, places == reference))


def count_comparisons(pairs: Bools) -> float:
    return _SMALL_SAMPLE_ALLOWANCE * int(pairs.sum()) / 2


def _left_out(kinds: Sequence[Means], groups: list[str]) -> list[str]:
    measurable = np.all([rates.measurable for rates in kinds], axis=0)
    return [name for name, kept in zip(groups, measurable, strict=True) if not kept]


def gap(kinds: Sequence[Means], groups: list[str], reference: int | None = None) -> Gap:
    """The largest group rate minus the smallest, and the largest such over `kinds` of rate.

    With a `reference`, it is the furthest that any group is from that one, either way.
    """
    comparable = all(pairs_of(rates, reference).any() for rates in kinds)
    found = Gap.of_fraction(*gap_ends(kinds, reference)) if comparable else Gap(reason=_TOO_FEW)
    found.left_out = _left_out(kinds, groups)
    return found


def gap_ends(kinds: Sequence[Means], reference: int | None = None) -> list[float]:
    """The gap's lower end, value and upper end, before they are cut off at 0 and 1."""
    pairs = np.array([pairs_of(rates, reference) for rates in kinds])
    ends = []
    for rates, own in zip(kinds, pairs, strict=True):
        low = lowest_differences(rates, count_comparisons(pairs))
        value, high = rates.value[:, None] - rates.value, -lowest_differences(rates).T
        ends.append([end[own].max() for end in (low, value, high)])
    return [float(end) for end in np.max(ends, axis=0)]


def ratio_ends(rates: Means, comparisons: float) -> tuple[Floats, Floats, Floats]:
    """By a and b: the lower end, value and upper end of rate a / rate b. It is 1 if both are 0."""
    tops, bottoms = rates.value[:, None], rates.value
    values = np.where(tops == bottoms, 1, tops / np.maximum(bottoms, _NEAR_ZERO))
    highs = 1 / np.maximum(lowest_ratios(rates, comparisons).T, _NEAR_ZERO)
    return lowest_ratios(rates), values, highs


def _why_no_ratios(rates: Means, reference: int | None = None) -> str | None:
    if not pairs_of(rates, reference).any():
        return _TOO_FEW
    return None if rates.value[rates.measurable].max() > 0 else _NOBODY


def impact_ratios(favorable: Means, reference: Reference) -> list[Estimate]:
    """Each group's rate of the favorable outcome, divided by the reference's.

    If that was chosen as the highest, the intervals are for the ratio to whichever truly is.
    """
    if reason := _why_no_ratios(favorable):
        return [Estimate(reason=reason) for _ in favorable.value]
    contenders, top = reference.contenders, favorable.value[reference.place]
    if contenders is None or top <= 0:
        return reference.ratios(favorable)
    against = pairs_of(favorable) & contenders
    lows, _, highs = (
        np.where(against, end, np.where(contenders, 1, np.inf)[:, None]).min(axis=1)
        for end in ratio_ends(favorable, int(contenders.sum()) - 1)
    )
    ratios = []
    for group, rate in enumerate(favorable.estimates()):
        if rate.value is None or rate.low is None:
            ratios.append(rate)
            continue
        # The highest group's ratio is 1 by definition. Its interval still shows its rate's error.
        low = min(lows[group], rate.low / top) if rate.value == top else lows[group]
        ratios.append(Estimate.of_number(low, rate.value / top, highs[group]))
    return ratios


def lowest_impact_ratio(favorable: Means, groups: list[str], reference: int | None = None) -> Gap:
    """With a `reference`, the lowest ratio of any group to that one, or of that one to it."""
    found = Gap(reason=_why_no_ratios(favorable, reference))
    if not found.reason:
        pairs = pairs_of(favorable, reference)
        ends = ratio_ends(favorable, pairs.sum() / 2)
        found = Gap.of_fraction(*(end[pairs].min() for end in ends))
    found.left_out = _left_out([favorable], groups)
    return found

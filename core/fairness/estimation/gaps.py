"""The largest difference and the smallest ratio among rates (statistics.md, "Gaps").

A *gap* is the highest group's rate minus the lowest's, so it is the largest of many differences.
Its lower end must hold for every pair at once, or noise alone would show a gap. Its upper end need
hold only for the pair that is truly furthest apart. An *impact ratio* is one group's rate of the
*favorable* outcome, the one that people want, over another's. The lowest is a minimum, so its two
ends swap these roles.

`rate_sets` has the groups' rates of each kind that must match, such as the true and the false
positive rates. `groups` has the groups' names, and a `reference` is one group's index.
"""

from collections.abc import Sequence

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.estimate import Estimate, Gap
from core.fairness.estimation.comparisons import lowest_differences, lowest_ratios
from core.fairness.estimation.means import Means
from core.fairness.estimation.reference import Reference

_SMALL_SAMPLE_ALLOWANCE = 1.3
"""How many comparisons each pair counts as, in Bonferroni's correction. Without it, equal groups
would show a gap 5% of the time in large samples, and 6% in small ones. This brings the 6% back to
5%."""
_NEAR_ZERO = 1e-12
"""The floor under a divisor, which is far below any rate that can be measured."""
_TOO_FEW_GROUPS = "Fewer than two groups are large enough to measure."
_NOBODY_FAVORED = "Nobody received the favorable outcome."
"""The reason that there are no ratios when every rate is zero."""


def pairs_of(rates: Means, reference: int | None = None) -> Bools:
    """Return the matrix whose [a, b] says whether groups a and b are compared.

    They must be two different groups that both have a rate. With a `reference`, one must be it.
    """
    indices = np.arange(len(rates.value))
    pairs: Bools = np.outer(rates.measurable, rates.measurable) & (indices[:, None] != indices)
    if reference is None:
        return pairs
    return np.asarray(pairs & np.logical_or.outer(indices == reference, indices == reference))


def count_comparisons(pairs: Bools) -> float:
    """Return the number of comparisons to allow for. `pairs` marks each pair both ways round."""
    return _SMALL_SAMPLE_ALLOWANCE * int(pairs.sum()) / 2


def _left_out(rate_sets: Sequence[Means], groups: list[str]) -> list[str]:
    """Return the names of the groups that lack one of the kinds of rate."""
    measurable = np.all([rates.measurable for rates in rate_sets], axis=0)
    return [name for name, kept in zip(groups, measurable, strict=True) if not kept]


def gap(rate_sets: Sequence[Means], groups: list[str], reference: int | None = None) -> Gap:
    """Return the highest group's rate minus the lowest's.

    With several kinds of rate, it is the largest of their gaps. With a `reference`, it is the
    furthest that any group is from that one, either way.
    """
    comparable = all(pairs_of(rates, reference).any() for rates in rate_sets)
    estimate = (
        Gap.of_fraction(*gap_ends(rate_sets, reference))
        if comparable
        else Gap(reason=_TOO_FEW_GROUPS)
    )
    estimate.left_out = _left_out(rate_sets, groups)
    return estimate


def gap_ends(rate_sets: Sequence[Means], reference: int | None = None) -> list[float]:
    """Return the gap's lower end, value and upper end, before they are cut off at 0 and 1."""
    pairs = np.array([pairs_of(rates, reference) for rates in rate_sets])
    ends = []
    for rates, compared in zip(rate_sets, pairs, strict=True):
        low = lowest_differences(rates, count_comparisons(pairs))
        value, high = rates.value[:, None] - rates.value, -lowest_differences(rates).T
        ends.append([end[compared].max() for end in (low, value, high)])
    return [float(end) for end in np.max(ends, axis=0)]


def ratio_ends(rates: Means, comparisons: float) -> tuple[Floats, Floats, Floats]:
    """Return the lower ends, the values and the upper ends of all ratios of two groups' rates.

    Each is a matrix whose [a, b] is for rate a / rate b. The value is 1 if both rates are 0. Only
    the upper ends allow for the number of `comparisons`.
    """
    tops, bottoms = rates.value[:, None], rates.value
    values = np.where(tops == bottoms, 1, tops / np.maximum(bottoms, _NEAR_ZERO))
    highs = 1 / np.maximum(lowest_ratios(rates, comparisons).T, _NEAR_ZERO)
    return lowest_ratios(rates), values, highs


def _why_no_ratios(rates: Means, reference: int | None = None) -> str | None:
    """Return the reason that no ratio can be given, or None if one can."""
    if not pairs_of(rates, reference).any():
        return _TOO_FEW_GROUPS
    return None if rates.value[rates.measurable].max() > 0 else _NOBODY_FAVORED


def impact_ratios(favorable: Means, reference: Reference) -> list[Estimate]:
    """Return each group's rate of the favorable outcome, divided by the reference group's.

    If the reference was chosen for having the highest rate, the intervals are for the ratio to
    whichever of the contenders for that role is truly highest.
    """
    if reason := _why_no_ratios(favorable):
        return [Estimate(reason=reason) for _ in favorable.value]
    contenders, reference_rate = reference.contenders, favorable.value[reference.index]
    if contenders is None or reference_rate <= 0:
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
        low = (
            min(lows[group], rate.low / reference_rate)
            if rate.value == reference_rate
            else lows[group]
        )
        ratios.append(Estimate.of_number(low, rate.value / reference_rate, highs[group]))
    return ratios


def lowest_impact_ratio(favorable: Means, groups: list[str], reference: int | None = None) -> Gap:
    """Return the lowest group's rate of the favorable outcome, over the highest's.

    With a `reference`, it is the lowest ratio of any group to that one, or of that one to any
    group.
    """
    estimate = Gap(reason=_why_no_ratios(favorable, reference))
    if not estimate.reason:
        pairs = pairs_of(favorable, reference)
        ends = ratio_ends(favorable, pairs.sum() / 2)
        estimate = Gap.of_fraction(*(end[pairs].min() for end in ends))
    estimate.left_out = _left_out([favorable], groups)
    return estimate

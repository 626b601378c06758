"""Gaps and impact ratios, with intervals recovered from those of the rates (MOVER).

A gap is the largest of many differences. Its lower end must hold for every pair at once, or noise
alone would show a gap. Its upper end need hold only for the pair that is truly furthest apart.
Impact ratios are smallest ratios, so their ends swap these roles.
"""

from collections.abc import Sequence

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.estimate import Estimate, Gap
from core.fairness.rates import Rates, quantile

_CAUTION = 1.3
"""Between equal groups the lower end takes all of the 5%, and a little more in small samples."""
_TOO_FEW = "Fewer than two groups are large enough to measure."
_NOBODY = "Nobody received the favorable outcome."


def _spread(first: Floats, second: Floats, correlation: Floats) -> Floats:
    """The margin of a difference, for each ordered pair."""
    first = first[:, None]
    return np.sqrt(np.maximum(first**2 + second**2 - 2 * correlation * first * second, 0))


def _pairs(rates: Rates) -> Bools:
    return np.outer(rates.measurable, rates.measurable) & ~np.eye(len(rates.hits), dtype=bool)


def _left_out(kinds: Sequence[Rates], groups: list[str]) -> list[str]:
    return [name for at, name in enumerate(groups) if not all(r.measurable[at] for r in kinds)]


def gap(kinds: Sequence[Rates], groups: list[str]) -> Gap:
    """The largest group rate minus the smallest, and the largest such over `kinds` of rate."""
    comparable = all(_pairs(rates).any() for rates in kinds)
    found = Gap.between(*gap_ends(kinds)) if comparable else Gap(reason=_TOO_FEW)
    found.left_out = _left_out(kinds, groups)
    return found


def gap_ends(kinds: Sequence[Rates]) -> list[float]:
    """The gap's lower end, value and upper end, before they are cut off at 0 and 1."""
    comparisons = sum(int(_pairs(rates).sum()) // 2 for rates in kinds)
    ends = []
    for rates in kinds:
        difference = rates.value[:, None] - rates.value
        wide_down, wide_up = rates.reach(quantile(_CAUTION * comparisons))
        down, up = rates.reach(quantile())
        low = difference - _spread(wide_down, wide_up, rates.correlation)
        high = difference + _spread(up, down, rates.correlation)
        ends.append([end[_pairs(rates)].max() for end in (low, difference, high)])
    return [float(end) for end in np.max(ends, axis=0)]


def _lowest_ratios(rates: Rates, z: float) -> Floats:
    """The lower end of rate a / rate b, for each ordered pair."""
    down, up = rates.reach(z)
    top, down = rates.value[:, None], down[:, None]
    constant = np.maximum(top**2 - down**2, 0)
    half = top * rates.value - rates.correlation * down * up
    root = np.sqrt(np.maximum(half**2 - (rates.value**2 - up**2) * constant, 0))
    return np.asarray(constant / np.maximum(half + root, 1e-12))


def _ratio_ends(rates: Rates, comparisons: int) -> tuple[Floats, Floats, Floats]:
    pairs = _pairs(rates)
    highs = 1 / np.maximum(_lowest_ratios(rates, quantile(comparisons)).T, 1e-12)
    return (
        _lowest_ratios(rates, quantile()).min(axis=1, where=pairs, initial=1),
        rates.value / rates.value[rates.measurable].max(),
        highs.min(axis=1, where=pairs, initial=1),
    )


def _no_ratios(rates: Rates) -> str | None:
    if rates.measurable.sum() < 2:
        return _TOO_FEW
    return None if rates.value[rates.measurable].max() > 0 else _NOBODY


def impact_ratios(favorable: Rates) -> list[Estimate]:
    """Each group's rate of the favorable outcome, divided by the highest group's."""
    if reason := _no_ratios(favorable):
        return [Estimate(reason=reason) for _ in favorable.hits]
    low, value, high = _ratio_ends(favorable, int(favorable.measurable.sum()) - 1)
    ratios = []
    for group, rate in enumerate(favorable.estimates()):
        if rate.value is None or rate.low is None:
            ratios.append(rate)
            continue
        # The highest group's ratio is 1 by definition. Its interval still shows its rate's error.
        own = rate.low / rate.value if value[group] == 1 else 1
        ratios.append(Estimate.between(min(low[group], own), value[group], high[group]))
    return ratios


def lowest_impact_ratio(favorable: Rates, groups: list[str]) -> Gap:
    found = Gap(reason=_no_ratios(favorable))
    if not found.reason:
        ends = _ratio_ends(favorable, int(_pairs(favorable).sum()) // 2)
        found = Gap.between(*(end[favorable.measurable].min() for end in ends))
    found.left_out = _left_out([favorable], groups)
    return found

"""Differences and ratios of the groups' means (statistics.md, "Differences and ratios").

Each interval is recovered from those of the two means, allowing for their correlation. That is
the method of variance estimates recovery (MOVER), of Zou and Donner (2008).
"""

import numpy as np

from core.arrays import Floats
from core.fairness.estimate import Estimate
from core.fairness.estimation.means import Means

_NEAR_ZERO = 1e-12
"""The floor under a divisor, which is far below any rate that can be measured."""


def lowest_differences(means: Means, comparisons: float = 1) -> Floats:
    """Return the matrix whose [a, b] is the lower end of the interval of mean a - mean b.

    If a's interval extends l below it, b's extends u above it, and their correlation is ρ, that end
    is mean a - mean b - √(l² + u² - 2ρ·l·u). The upper end is minus the entry [b, a]. The intervals
    hold over this many `comparisons` at once.
    """
    down, up = means.reach(comparisons)
    down = down[:, None]
    with np.errstate(invalid="ignore"):  # An infinite reach gives NaN, and so no estimate.
        margin = np.sqrt(np.maximum(down**2 + up**2 - 2 * means.correlation * down * up, 0))
    return np.asarray(means.value[:, None] - means.value - margin)


def lowest_ratios(means: Means, comparisons: float = 1) -> Floats:
    """Return the matrix whose [a, b] is the lower end of the interval of mean a / mean b.

    It is the R at which the lower end of a - R·b is zero: the smaller root of a quadratic. The
    upper end is 1 over the entry [b, a]. The intervals hold over this many `comparisons` at once.
    """
    down, up = means.reach(comparisons)
    top, down = means.value[:, None], down[:, None]
    with np.errstate(invalid="ignore"):
        constant = np.maximum(top**2 - down**2, 0)
        half_slope = top * means.value - means.correlation * down * up
        root = np.sqrt(np.maximum(half_slope**2 - (means.value**2 - up**2) * constant, 0))
        return np.asarray(constant / np.maximum(half_slope + root, _NEAR_ZERO))


def differences(means: Means, reference: int, comparisons: float = 1) -> list[Estimate]:
    """Return each group's mean minus that of the group at index `reference`."""
    lowest = lowest_differences(means, comparisons)
    values = means.value - means.value[reference]
    return _against(means, reference, lowest[:, reference], values, -lowest[reference])


def ratios(means: Means, reference: int, comparisons: float = 1) -> list[Estimate]:
    """Return each group's mean over that of the group at index `reference`.

    There are no ratios if any mean is negative, or if the reference group's is zero.
    """
    if means.value[reference] <= 0 or (means.value[means.measurable] < 0).any():
        return [Estimate(reason="A ratio needs means above zero.") for _ in means.value]
    lowest = lowest_ratios(means, comparisons)
    with np.errstate(divide="ignore"):
        highest = 1 / lowest[reference]
    values = means.value / means.value[reference]
    return _against(means, reference, lowest[:, reference], values, highest)


def _against(
    means: Means, reference: int, lows: Floats, values: Floats, highs: Floats
) -> list[Estimate]:
    """Build each group's comparison with the reference, or say why the two cannot be compared."""
    lows, highs = lows.copy(), highs.copy()
    lows[reference] = highs[reference] = values[reference]  # A group is exactly like itself.
    comparable = means.measurable & means.measurable[reference]
    return [
        Estimate.of_number(*ends)
        if measurable
        else Estimate(reason="The group or the reference is too small to measure.")
        for measurable, *ends in zip(comparable, lows, values, highs, strict=True)
    ]

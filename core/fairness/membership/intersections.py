"""Membership of the intersections of several attributes (statistics.md, "Intersections")."""

import numpy as np

from core.arrays import Floats
from core.fairness.membership.interface import Membership


def intersect(first: Membership, second: Membership) -> Membership:
    """A group for each pair, with the second attribute's changing fastest.

    The attributes are randomized independently, so a pair's weight is the product of its two.
    """
    pairs = first.pattern * np.int32(len(second.weights)) + second.pattern
    occurs = np.bincount(pairs) > 0
    of_first, of_second = np.divmod(np.flatnonzero(occurs), len(second.weights))
    classes = int(second.noise_class.max(initial=0)) + 1
    return Membership(
        pattern=(np.cumsum(occurs, dtype=np.int32) - 1)[pairs],
        weights=_every_product(first.weights[of_first], second.weights[of_second]),
        likelihood=_every_product(first.likelihood[of_first], second.likelihood[of_second]),
        noise_class=first.noise_class[of_first] * classes + second.noise_class[of_second],
    )


def _every_product(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])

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
    pattern = (np.cumsum(occurs, dtype=np.int32) - 1)[pairs]
    classes = int(second.noise_class.max(initial=0)) + 1
    first, second = first.with_patterns(of_first, pattern), second.with_patterns(of_second, pattern)
    weights = every_product(first.weights, second.weights)
    # A row may be in an intersection if, in each attribute, it is a member or has no answer.
    possible = every_product(*(own.weights + own.unknown_weights for own in (first, second)))
    return Membership(
        pattern,
        weights,
        likelihood=every_product(first.likelihood, second.likelihood),
        noise_class=first.noise_class * classes + second.noise_class,
        unknown_weights=possible - weights,
    )


def every_product(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])

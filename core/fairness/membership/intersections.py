"""Membership of the intersections of several attributes (statistics.md, "Intersections").

An *attribute* is what people are compared by, such as sex or race, and an *intersection* is one
combination of their values. People may report each with random noise added for privacy. A row's
*membership weight* for a group has expectation 1 if it is a member and 0 if not, and rows that
share a *pattern* have the same weights.
"""

import numpy as np

from core.arrays import Floats
from core.fairness.membership.interface import Membership


def intersect(first: Membership, second: Membership) -> Membership:
    """Return the membership of every pair of groups, with the second attribute's changing fastest.

    The attributes are randomized independently, so a pair's weight is the product of its two
    groups' weights.
    """
    pattern_pairs = first.pattern * np.int32(len(second.weights)) + second.pattern
    occurs = np.bincount(pattern_pairs) > 0
    of_first, of_second = np.divmod(np.flatnonzero(occurs), len(second.weights))
    pattern = (np.cumsum(occurs, dtype=np.int32) - 1)[pattern_pairs]
    classes = int(second.noise_class.max(initial=0)) + 1
    first, second = first.with_patterns(of_first, pattern), second.with_patterns(of_second, pattern)
    weights = every_product(first.weights, second.weights)
    # A row may be in an intersection if, in each attribute, it is a member or has no answer.
    possible = every_product(
        *(attribute.weights + attribute.unknown_weights for attribute in (first, second))
    )
    return Membership(
        pattern,
        weights,
        likelihood=every_product(first.likelihood, second.likelihood),
        noise_class=first.noise_class * classes + second.noise_class,
        unknown_weights=possible - weights,
    )


def every_product(left: Floats, right: Floats) -> Floats:
    """Return, row by row, the product of each column of `left` with each column of `right`.

    The columns of `right` change fastest, as in a Kronecker product.
    """
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])

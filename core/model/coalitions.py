"""Shapley values as a fixed linear function of a model's scores (statistics.md, "Reasons").

A feature's *Shapley value* is its part in a row's score. A row is explained against a *reference
row* of typical values. A *coalition* is a set of features that take the row's values, while the
others take the reference's. This is Kernel SHAP, with the same coalitions for every row, so that a
row's Shapley values do not depend on its batch.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np

from core.arrays import Bools, Floats

_MAX_SMALL_FEATURES = 12
"""The most features of a small model. A wider one scores slowly, so it gets fewer coalitions."""
_PAIRS_IF_SMALL = 128
"""How many pairs of a coalition and its complement a small model is scored on. With up to 8
features those are all that there are, and the Shapley values are exact."""
_MIN_PAIRS_IF_WIDE = 80
"""How many pairs a wider model is scored on, or one for each feature if that is more. One pair for
each feature is enough for exact values, if no more than two features interact at a time."""


@dataclass(frozen=True)
class Coalitions:
    """The coalitions to score a row on, and the weights that turn scores into Shapley values."""

    members: Bools
    """Whether each feature is in each coalition, with a row for each coalition. The first coalition
    is empty, and the last is full."""
    weights: Floats
    """A matrix of the same shape, such that `scores @ weights` gives the Shapley values."""


@lru_cache(maxsize=16)
def coalitions_of(features: int) -> Coalitions:
    """Return the coalitions and weights for a model with this many features.

    The Shapley values solve a weighted regression of the scores on the members, and must add up to
    the full coalition's score less the empty one's (Lundberg and Lee, 2017).
    """
    half, kernel = _half_of_coalitions(features)
    partial = np.vstack([half, ~half])
    kernel = np.tile(kernel, 2)
    members = np.vstack([np.zeros(features, bool), partial, np.ones(features, bool)])
    # The matrix that turns the scores into each coalition's gain over the empty one.
    gains = np.eye(len(members))[1:] - np.eye(len(members))[0]

    # The normal equations, with a Lagrange multiplier for the constraint on the values' sum.
    ones = np.ones((1, features))
    system = np.block([[(partial.T * kernel) @ partial, ones.T], [ones, np.zeros((1, 1))]])
    right_sides = np.vstack([(partial.T * kernel) @ gains[:-1], gains[-1]])
    return Coalitions(members, np.linalg.solve(system, right_sides)[:-1].T)


def _half_of_coalitions(features: int) -> tuple[Bools, Floats]:
    """Choose one coalition of each complementary pair, and return them with their kernel weights.

    Small coalitions weigh most, so all those of each size are taken while the budget lasts. The
    remaining sizes are sampled.
    """
    is_small = features <= _MAX_SMALL_FEATURES
    budget = _PAIRS_IF_SMALL if is_small else max(_MIN_PAIRS_IF_WIDE, features)
    sizes = list(range(1, features // 2 + 1))
    generator = np.random.default_rng(0)
    chosen: list[tuple[int, ...]] = []
    kernel: list[float] = []

    def coalitions_per_pair(size: int) -> int:
        """Return how many of a pair have this size: both, if it is half of the features."""
        return 2 if 2 * size == features else 1

    def weight_of(size: int) -> float:
        """Return the Shapley kernel's total weight on the chosen coalitions of this size."""
        return 1 / (size * (features - size)) / coalitions_per_pair(size)

    while sizes and comb(features, sizes[0]) // coalitions_per_pair(sizes[0]) <= budget:
        size = sizes.pop(0)
        # At half of the features, those without the first feature are the others' complements.
        all_of_size = [
            coalition
            for coalition in combinations(range(features), size)
            if 2 * size < features or 0 in coalition
        ]
        chosen += all_of_size
        kernel += [weight_of(size) / len(all_of_size)] * len(all_of_size)
        budget -= len(all_of_size)
    if sizes and budget:
        # A systematic sample of the remaining sizes, in proportion to their weights.
        weights = np.array([weight_of(size) for size in sizes])
        quantiles = (np.arange(budget) + 0.5) / budget
        drawn_sizes = np.array(sizes)[(weights.cumsum() / weights.sum()).searchsorted(quantiles)]
        chosen += [tuple(generator.permutation(features)[:size]) for size in drawn_sizes]
        kernel += [weights.sum() / budget] * len(drawn_sizes)
    members = np.zeros((len(chosen), features), dtype=bool)
    for row, coalition in zip(members, chosen, strict=True):
        row[list(coalition)] = True
    return members, np.array(kernel)

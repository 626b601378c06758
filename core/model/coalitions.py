"""Shapley values as a fixed linear function of a model's scores (statistics.md, "Reasons").

A *coalition* is a set of features that take a row's own values. The rest take the reference's.
Every row uses the same coalitions, so its values do not depend on its batch.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from math import comb

import numpy as np

from core.arrays import Bools, Floats

_SMALL_MODEL, _PAIRS_IF_SMALL, _PAIRS = 12, 128, 80
"""A model with up to 12 features is scored on 128 coalitions and their complements. Up to 8, those
are all, and the values are exact. A wider model is slower to score, so it gets 80, or one for each
feature. Those alone are exact for features that act alone or in twos."""


@dataclass(frozen=True)
class Coalitions:
    members: Bools
    """By coalition and feature. The first is empty, and the last is full."""
    weights: Floats
    """By coalition and feature: scores · weights are the Shapley values."""


@lru_cache(maxsize=16)
def coalitions_of(features: int) -> Coalitions:
    """The values solve a weighted regression of the scores on the members, and add up to the full
    coalition's score less the empty one's (Lundberg and Lee, 2017)."""
    half, kernel = _half_of_coalitions(features)
    inner, kernel = np.vstack([half, ~half]), np.tile(kernel, 2)
    members = np.vstack([np.zeros(features, bool), inner, np.ones(features, bool)])
    gains = np.eye(len(members))[1:] - np.eye(len(members))[0]  # Over the empty coalition.

    ones = np.ones((1, features))
    system = np.block([[(inner.T * kernel) @ inner, ones.T], [ones, np.zeros((1, 1))]])
    sides = np.vstack([(inner.T * kernel) @ gains[:-1], gains[-1]])
    return Coalitions(members, np.linalg.solve(system, sides)[:-1].T)


def _half_of_coalitions(features: int) -> tuple[Bools, Floats]:
    """One of each pair of complements, and its weight. Small coalitions count for most, so each
    size is taken whole while the budget lasts, and the others are sampled."""
    left = _PAIRS_IF_SMALL if features <= _SMALL_MODEL else max(_PAIRS, features)
    sizes, generator = list(range(1, features // 2 + 1)), np.random.default_rng(0)
    chosen: list[tuple[int, ...]] = []
    kernel: list[float] = []

    def share(size: int) -> float:
        """Of the kernel's weight. A half is its own complement's size."""
        return 1 / (size * (features - size)) / (1 + (2 * size == features))

    while sizes and comb(features, sizes[0]) // (1 + (2 * sizes[0] == features)) <= left:
        size = sizes.pop(0)
        # Of the halves, those without the first feature are the others' complements.
        whole = [
            own for own in combinations(range(features), size) if 2 * size < features or 0 in own
        ]
        chosen += whole
        kernel += [share(size) / len(whole)] * len(whole)
        left -= len(whole)
    if sizes and left:
        shares = np.array([share(size) for size in sizes])
        drawn = np.array(sizes)[
            (shares.cumsum() / shares.sum()).searchsorted((np.arange(left) + 0.5) / left)
        ]
        chosen += [tuple(generator.permutation(features)[:size]) for size in drawn]
        kernel += [shares.sum() / left] * left
    members = np.zeros((len(chosen), features), dtype=bool)
    for row, own_members in zip(members, chosen, strict=True):
        row[list(own_members)] = True
    return members, np.array(kernel)

"""Subset selection (Ye and Barg, 2018): answer with a set of values that likely holds the truth.

A set is a number of 64 bits, one for each value. So it has no order that could show the truth.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from core.arrays import Array, Bools, Ints
from core.privacy.noise import Uniform

Mechanism = Literal["per_column", "joint"]
"""Randomized response for each sensitive column, or subset selection for all of them."""
MOST_VALUES = 64
_ONE = np.uint64(1)


@dataclass(frozen=True)
class SubsetSelection:
    values: int
    """k."""
    epsilon: float

    @property
    def size(self) -> int:
        """d = k / (e^ε + 1), rounded, and at least 1. With 1, this is randomized response."""
        shrink = math.exp(-self.epsilon)
        return max(math.floor(self.values * shrink / (1 + shrink) + 0.5), 1)

    @property
    def truth_chance(self) -> float:
        """p. It makes every set that holds the truth e^ε times as likely as one that does not."""
        return self.size / (self.size + (self.values - self.size) * math.exp(-self.epsilon))

    @property
    def other_chance(self) -> float:
        """q: the chance that the set holds one given wrong value."""
        return (self.size - self.truth_chance) / max(self.values - 1, 1)

    def randomize(self, codes: Ints, uniform: Uniform) -> Array:
        """A set for each code."""
        holds_truth = uniform(len(codes)) < self.truth_chance
        # Floyd's algorithm draws from the k - 1 wrong values. Without its first step, one fewer.
        wrong, first = np.zeros(len(codes), dtype=np.uint64), self.values - 1 - self.size
        for last in range(first, self.values - 1):
            drawn = bit_of(np.minimum(uniform(len(codes)) * (last + 1), last))
            drawn = np.where(wrong & drawn, _ONE << np.uint64(last), drawn)
            wrong |= np.where(holds_truth & (last == first), np.uint64(0), drawn)
        # Make room for the truth's own bit.
        truth = bit_of(codes)
        below = wrong & (truth - _ONE)
        return below | ((wrong ^ below) << _ONE) | np.where(holds_truth, truth, np.uint64(0))

    def included(self, sets: Array) -> Bools:
        """By set and value."""
        octets = sets.astype("<u8").view(np.uint8).reshape(-1, 8)
        return np.unpackbits(octets, axis=1, count=self.values, bitorder="little").view(bool)

    def members(self, sets: Array) -> Ints:
        """By set: its values, in rising order."""
        return np.nonzero(self.included(sets))[1].reshape(-1, self.size)

    def epsilon_of_one_member(self, column_values: int) -> float:
        """The k values are the combinations of several columns. In one column, a random member of
        the set is a randomized response at this epsilon."""
        other = self.other_chance * self.values / column_values
        lead = self.truth_chance - self.other_chance
        return math.log1p(lead / other) if other else math.inf


def bit_of(codes: Array) -> Array:
    return _ONE << codes.astype(np.uint64)

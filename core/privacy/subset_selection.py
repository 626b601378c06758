"""Subset selection (Ye and Barg, 2018): each person answers with a random set of values.

The mechanism protects a sensitive value, such as a person's combination of sex and race. The set
holds d of the k possible values. A set that holds the person's true value is e^ε times as likely as
one that does not, which gives ε-local differential privacy. A *code* is a true value, as a number
from 0 to k - 1.

A set is stored as a 64-bit integer with a bit for each value, so it has no order that could show
the truth.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from core.arrays import Array, Bools, Ints
from core.privacy.noise import Uniform

Mechanism = Literal["per_column", "joint"]
"""How several sensitive columns are randomized: each by its own randomized response, or all
together by subset selection on the combinations of their values."""
MAX_VALUES = 64
"""The most values that a set can be drawn from, because each needs one bit of a 64-bit integer."""
_ONE = np.uint64(1)
"""The number 1 as an unsigned 64-bit integer, so that shifts and masks keep that type."""


@dataclass(frozen=True)
class SubsetSelection:
    """The subset selection mechanism for a number of possible values and a privacy level ε."""

    values: int
    """k, the number of possible values."""
    epsilon: float

    @property
    def size(self) -> int:
        """Return d, the number of values in a set: k / (e^ε + 1), rounded, and at least 1.

        With d = 1, the mechanism is *randomized response*: the answer is one value, which is either
        the truth or a random other.
        """
        shrink = math.exp(-self.epsilon)
        return max(math.floor(self.values * shrink / (1 + shrink) + 0.5), 1)

    @property
    def truth_chance(self) -> float:
        """Return p, the chance that the set holds the true value.

        It makes every set that holds the truth e^ε times as likely as one that does not.
        """
        return self.size / (self.size + (self.values - self.size) * math.exp(-self.epsilon))

    @property
    def other_chance(self) -> float:
        """Return q, the chance that the set holds one given wrong value."""
        return (self.size - self.truth_chance) / max(self.values - 1, 1)

    def randomize(self, codes: Ints, uniform: Uniform) -> Array:
        """Return a random set for each true code, as a 64-bit mask."""
        holds_truth = uniform(len(codes)) < self.truth_chance
        # Floyd's sampling algorithm draws d of the k - 1 wrong values, numbered from 0 to k - 2.
        # A set that holds the truth needs one fewer, and so skips the first step.
        wrong = np.zeros(len(codes), dtype=np.uint64)
        first = self.values - 1 - self.size
        for last in range(first, self.values - 1):
            drawn = bit_of(np.minimum(uniform(len(codes)) * (last + 1), last))
            drawn = np.where(wrong & drawn, _ONE << np.uint64(last), drawn)
            wrong |= np.where(holds_truth & (last == first), np.uint64(0), drawn)
        # Shift up the wrong values from the truth's bit onwards, to make room for that bit.
        truth = bit_of(codes)
        below = wrong & (truth - _ONE)
        return below | ((wrong ^ below) << _ONE) | np.where(holds_truth, truth, np.uint64(0))

    def included(self, sets: Array) -> Bools:
        """Return whether each set holds each value, with a row per set and a column per value."""
        octets = sets.astype("<u8").view(np.uint8).reshape(-1, 8)
        return np.unpackbits(octets, axis=1, count=self.values, bitorder="little").view(bool)

    def members(self, sets: Array) -> Ints:
        """Return the d values of each set in rising order, with a row per set."""
        return np.nonzero(self.included(sets))[1].reshape(-1, self.size)

    def epsilon_of_one_member(self, column_values: int) -> float:
        """Return the ε of the randomized response that one random member of the set amounts to.

        Code that needs a single answer for each person takes such a member, and this says how noisy
        it is. The k values are the combinations of several columns. The result is for the member's
        value in one of those columns, which has `column_values` values.
        """
        wrong_value_chance = self.other_chance * self.values / column_values
        truth_advantage = self.truth_chance - self.other_chance
        return math.log1p(truth_advantage / wrong_value_chance) if wrong_value_chance else math.inf


def bit_of(codes: Array) -> Array:
    """Return, for each code, the 64-bit mask of the set that holds only that value."""
    return _ONE << codes.astype(np.uint64)

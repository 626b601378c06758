"""What every source of membership gives the estimators (statistics.md, "Membership")."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Array, Bools, Floats, Ints

UNKNOWN = -1
"""In place of a group's number, for a row that gave no answer."""


@dataclass(frozen=True)
class Membership:
    """Each row's evidence of its group.

    Rows with the same evidence share a *pattern*. There are usually few patterns, so a sum over
    rows is one count of them. A source with a value for every row gives each row its own.
    """

    pattern: Ints
    """By row."""
    weights: Floats
    """By pattern and group: its expectation is 1 for a member and 0 for anyone else. An unknown
    row has zeros."""
    likelihood: Floats
    """By pattern and group: the chance of this evidence from a member."""
    noise_class: Ints
    """By pattern: equal for patterns that went through the same noise."""
    unknown_weights: Floats
    """By pattern and group: the weight for having no answer, while all else fits the group."""
    neighbourhood: Ints | None = None
    """By pattern, where each row has its own: equal for those whose weights nearly agree."""

    def __len__(self) -> int:
        return len(self.pattern)

    @cached_property
    def known_patterns(self) -> Bools:
        return np.asarray(self.weights.any(axis=1))

    @property
    def known(self) -> Bools:
        return self.known_patterns[self.pattern]

    @cached_property
    def is_exact(self) -> bool:
        """No row's weights have any noise."""
        return bool(np.isin(self.weights[self.by_pattern(None) > 0], (0, 1)).all())

    def row_weights(self) -> Floats:
        return self.weights[self.pattern]

    def row_likelihood(self) -> Floats:
        return self.likelihood[self.pattern]

    def by_pattern(self, values: Array | None) -> Array:
        """The sum of the rows' values in each pattern. With no values, the count of rows."""
        return np.bincount(self.pattern, values, minlength=len(self.weights))

    def total(self, values: Array | None, power: int = 1) -> Floats:
        """For each group: Σ value · wᵖᵒʷᵉʳ over the rows."""
        return np.asarray(self.by_pattern(values) @ self.powers(power))

    def powers(self, power: int) -> Floats:
        """Of the weights, from 1 to 3."""
        return self.weights if power == 1 else self._squares if power == 2 else self._cubes

    @cached_property
    def _squares(self) -> Floats:
        return self.weights * self.weights

    @cached_property
    def _cubes(self) -> Floats:
        return self._squares * self.weights

    def take(self, rows: Ints | Bools) -> "Membership":
        taken = replace(self, pattern=self.pattern[rows])
        return taken if self.neighbourhood is None else taken.one_pattern_a_row()

    def with_patterns(self, sources: Ints, pattern: Ints) -> "Membership":
        """With new patterns, each a copy of the one that `sources` gives for it."""
        return Membership(
            pattern,
            self.weights[sources],
            self.likelihood[sources],
            self.noise_class[sources],
            self.unknown_weights[sources],
            None if self.neighbourhood is None else self.neighbourhood[sources],
        )

    def one_pattern_a_row(self) -> "Membership":
        return self.with_patterns(self.pattern, np.arange(len(self)))

    def certain(self) -> Self:
        """With weights of 1 where only one group could have given the evidence, and 0 elsewhere."""
        possible = self.likelihood > 0
        return replace(self, weights=possible * (possible.sum(axis=1, keepdims=True) == 1) * 1.0)

    def of_unknown(self) -> Self:
        """With one group: those who are in none of these."""
        rest = 1 - self.weights.sum(axis=1, keepdims=True)
        return replace(self, weights=rest * self.unknown_weights.any(axis=1, keepdims=True))

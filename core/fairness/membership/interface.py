"""Each row's evidence of its group, as the estimators take it (statistics.md, "Membership").

A person's *answer* is the group that they report, such as their sex. They either *disclose* it
truthfully, or *randomize* it by adding noise for privacy. In place of its true group, a row has a
*membership weight* w for each group, whose expectation is 1 if the row is a member and 0 if not. So
Σ w · value is an unbiased estimate of a group's total. A disclosed row's weights are one-hot, and a
randomized row's may be negative or above 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from core.arrays import Array, Bools, Floats, Ints

UNKNOWN = -1
"""The code that stands in place of a group's index, for a row that gave no answer."""


@dataclass(frozen=True)
class Membership:
    """Each row's evidence of its group.

    Rows with the same evidence share a *pattern*, and each table here has a row for each pattern
    and a column for each group. There are usually few patterns, so sums are quick: the data rows
    are first added up by pattern. Where the evidence is an outside estimate of each group's
    probability, every data row has its own pattern.
    """

    pattern: Ints
    """For each row, the index of its pattern."""
    weights: Floats
    """The table of membership weights. The pattern for no answer has zeros."""
    likelihood: Floats
    """The table of chances that a member of each group would give each pattern's evidence."""
    noise_class: Ints
    """For each pattern, a number that is shared by patterns that went through the same noise."""
    unknown_weights: Floats
    """The table of weights for having an unknown group that could be this one.

    With several attributes, a row that left one blank could be only in the groups that fit its
    other answers. Adding this to `weights` puts every unknown row in each group that it could
    belong to.
    """
    neighbourhood: Ints | None = None
    """For each pattern, a number that is shared by patterns whose weights nearly agree, so that
    they can be merged for speed. It is given only where every row has its own pattern."""

    def __len__(self) -> int:
        return len(self.pattern)

    @cached_property
    def known_patterns(self) -> Bools:
        """Return, for each pattern, whether it says anything of the group."""
        return np.asarray(self.weights.any(axis=1))

    @property
    def known(self) -> Bools:
        """Return, for each row, whether anything is known of its group."""
        return self.known_patterns[self.pattern]

    @cached_property
    def is_exact(self) -> bool:
        """Return whether every row's weights are 0 or 1, and so have no noise."""
        return bool(np.isin(self.weights[self.by_pattern(None) > 0], (0, 1)).all())

    def row_weights(self) -> Floats:
        """Return the membership weights, with a row for each data row."""
        return self.weights[self.pattern]

    def row_likelihood(self) -> Floats:
        """Return the likelihoods, with a row for each data row."""
        return self.likelihood[self.pattern]

    def by_pattern(self, values: Array | None) -> Array:
        """Sum the rows' values within each pattern. With None, count the rows in each."""
        return np.bincount(self.pattern, values, minlength=len(self.weights))

    def total(self, values: Array | None, power: int = 1) -> Floats:
        """Return each group's Σ value · w^power over the rows. With None, every value is 1."""
        return np.asarray(self.by_pattern(values) @ self.powers(power))

    def powers(self, power: int) -> Floats:
        """Return the table of weights raised to the power 1, 2 or 3."""
        if power == 1:
            return self.weights
        return self._squares if power == 2 else self._cubes

    @cached_property
    def _squares(self) -> Floats:
        """Return the squared weights."""
        return self.weights * self.weights

    @cached_property
    def _cubes(self) -> Floats:
        """Return the cubed weights."""
        return self._squares * self.weights

    def take(self, rows: Ints | Bools) -> "Membership":
        """Return the membership of these rows alone."""
        taken = replace(self, pattern=self.pattern[rows])
        return taken if self.neighbourhood is None else taken.one_pattern_per_row()

    def with_patterns(self, sources: Ints, pattern: Ints) -> "Membership":
        """Return a membership whose pattern i is a copy of this one's pattern `sources[i]`.

        `pattern` has each row's index among the new patterns.
        """
        return Membership(
            pattern,
            self.weights[sources],
            self.likelihood[sources],
            self.noise_class[sources],
            self.unknown_weights[sources],
            None if self.neighbourhood is None else self.neighbourhood[sources],
        )

    def one_pattern_per_row(self) -> "Membership":
        """Return the same membership with a separate pattern for each row."""
        return self.with_patterns(self.pattern, np.arange(len(self)))

    def certain(self) -> Self:
        """Return the membership of those whose group is certain.

        The weight is 1 where only one group could have given the evidence, and 0 elsewhere.
        """
        possible = self.likelihood > 0
        has_one_group = possible.sum(axis=1, keepdims=True) == 1
        return replace(self, weights=(possible & has_one_group).astype(np.float64))

    def of_unknown(self) -> Self:
        """Return the membership of a single group: the people whose true group is unknown."""
        in_no_group = 1 - self.weights.sum(axis=1, keepdims=True)
        return replace(self, weights=in_no_group * self.unknown_weights.any(axis=1, keepdims=True))

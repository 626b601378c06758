"""Membership from answers that are sets of combinations (statistics.md, "Joint answers").

People report sensitive columns, such as sex and race. A *cell* is one person's value in one column.
It is *disclosed* (reported truthfully), blank, or *drawn* (randomized for privacy).

In subset selection (Ye and Barg, 2018), a person's drawn cells are randomized together. The answer
is a random set of the combinations of their values, which holds the true one with chance p, and any
given other with chance q.

The sets are turned into *membership weights*, whose expectation is 1 for a member of the group and
0 for anyone else. Rows that share a *pattern* have the same weights.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np

from core.arrays import Array, Bools, Floats, Ints
from core.fairness.membership.interface import Membership
from core.fairness.membership.intersections import every_product
from core.privacy.subset_selection import SubsetSelection

_DRAWN = -2
"""The code for a cell that is part of the row's set, in place of a group's index. A blank cell is
-1, so the two codes index the last two rows of a lookup table."""


@dataclass(frozen=True)
class Subsets:
    """Each row's drawn cells, randomized together as one value."""

    sets: Array
    """For each row, the bits of a set of combinations of its drawn columns' values. The last column
    changes fastest."""
    drawn: Bools
    """For each row and each sensitive column, whether that cell was randomized."""
    answer_of_value: list[Ints]
    """For each column, an array that maps each value that the randomization can give to its group's
    index. One past the last group means that the value stands for no answer."""
    groups: list[int]
    """The number of groups in each column."""
    epsilon: float
    """The privacy parameter of one row's whole set."""
    shown: list[int]
    """The indices of the columns whose intersections are the groups being measured."""

    def take(self, rows: Ints | Bools) -> Self:
        """Return the sets of these rows alone."""
        return replace(self, sets=self.sets[rows], drawn=self.drawn[rows])

    def shape(self, columns: Ints) -> list[int]:
        """Return how many values were randomized in each of these columns."""
        return [len(self.answer_of_value[column]) for column in columns]

    @property
    def kinds(self) -> Ints:
        """Return a number for each row, whose bits say which of its columns were drawn."""
        return np.packbits(self.drawn, axis=1, bitorder="little")[:, 0].astype(np.int64)

    def by_kind(self) -> Iterator[tuple[Ints, Ints, SubsetSelection]]:
        """Yield each set of rows with the same drawn columns, those columns, and the mechanism."""
        kinds = self.kinds
        for kind in np.flatnonzero(np.bincount(kinds)[1:]) + 1:
            rows = np.flatnonzero(kinds == kind)
            columns = np.flatnonzero(self.drawn[rows[0]])
            yield rows, columns, SubsetSelection(math.prod(self.shape(columns)), self.epsilon)


def from_subsets(subsets: Subsets, answers: Ints) -> Membership:
    """Return the membership of the intersections of the shown columns.

    A combination's weight is (included - q) / (p - q), whose mean is 1 if it is the truth and 0 if
    not. A group's is the sum over its combinations. `answers` has a group's index for each row and
    shown column, and is used for the cells that were not drawn.
    """
    cell_codes = np.where(subsets.drawn[:, subsets.shown], _DRAWN, answers)
    first_rows, pattern = _patterns(subsets, cell_codes)
    subsets, cell_codes = subsets.take(first_rows), cell_codes[first_rows]

    # What the cells that were disclosed or left blank say.
    weights, possible = (_from_plain_cells(subsets, cell_codes, if_blank) for if_blank in (0, 1))
    likelihood = possible.copy()
    for rows, columns, noise in subsets.by_kind():
        included = noise.included(subsets.sets[rows])
        inverse = (included - noise.other_chance) / (noise.truth_chance - noise.other_chance)
        to_groups = _to_groups(subsets, columns, or_no_answer=False)
        weights[rows] *= inverse @ to_groups
        possible[rows] *= inverse @ _to_groups(subsets, columns, or_no_answer=True)
        # The set's chance under each truth, relative to that under a truth that it includes.
        chances = np.where(included, 1, math.exp(-noise.epsilon))
        likelihood[rows] *= chances @ (to_groups / to_groups.sum(axis=0))
    has_noise = subsets.drawn[:, subsets.shown].any(axis=1)
    noise_class = np.where(has_noise, subsets.kinds, 0)
    return Membership(pattern, weights, likelihood, noise_class, possible - weights)


def _patterns(subsets: Subsets, cell_codes: Ints) -> tuple[Ints, Ints]:
    """Give one pattern to the rows that agree in their set and their cells.

    Return each pattern's first row, and each row's pattern.
    """
    sets, keys = np.unique(subsets.sets, return_inverse=True)
    keys = keys + len(sets) * subsets.kinds
    for answers, column in zip(cell_codes.T, subsets.shown, strict=True):
        keys = keys * (subsets.groups[column] + 2) + answers + 2
    _, first_rows, pattern = np.unique(keys, return_index=True, return_inverse=True)
    return first_rows, pattern.astype(np.int32)


def _from_plain_cells(subsets: Subsets, cell_codes: Ints, if_blank: int) -> Floats:
    """Return, for each row and group, 1 if the group fits all the row's disclosed cells, or else 0.

    A drawn cell fits every group. A blank one does so if `if_blank` is 1, and fits none if it is 0.
    """
    tables = (
        np.vstack([np.eye(groups), np.ones(groups), np.full(groups, if_blank)])
        for groups in (subsets.groups[column] for column in subsets.shown)
    )
    return reduce(
        every_product, (table[codes] for table, codes in zip(tables, cell_codes.T, strict=True))
    )


def _to_groups(subsets: Subsets, drawn: Ints, *, or_no_answer: bool) -> Floats:
    """Return, for each combination of the `drawn` columns and each group, 1 if they fit, or else 0.

    With `or_no_answer`, a value that means "no answer" fits every group of its column.
    """
    tables = []
    for column, (answers, groups) in enumerate(
        zip(subsets.answer_of_value, subsets.groups, strict=True)
    ):
        is_drawn, is_shown = column in drawn, column in subsets.shown
        if is_drawn and is_shown:
            tables.append(np.vstack([np.eye(groups), np.full(groups, or_no_answer)])[answers])
        else:
            tables.append(np.ones((len(answers) if is_drawn else 1, groups if is_shown else 1)))
    return reduce(np.kron, tables)

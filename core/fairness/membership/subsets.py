"""Membership from sets of combinations (statistics.md, "Joint answers")."""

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
"""In place of an answer, beside UNKNOWN's -1: the cell is part of the row's set."""


@dataclass(frozen=True)
class Subsets:
    """Each row's private cells, randomized together as one value."""

    sets: Array
    """By row: a set of the combinations of its drawn columns' values, the last column fastest."""
    drawn: Bools
    """By row and column: the cell is neither disclosed nor blank."""
    answer_of_value: list[Ints]
    """By column: the group of each value that was randomized. One past the last is no answer."""
    groups: list[int]
    """By column: how many it has."""
    epsilon: float
    shown: list[int]
    """The columns whose intersections are the groups."""

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, sets=self.sets[rows], drawn=self.drawn[rows])

    def shape(self, columns: Ints) -> list[int]:
        return [len(self.answer_of_value[column]) for column in columns]

    @property
    def kinds(self) -> Ints:
        """By row: a number that says which of its columns were drawn."""
        return np.packbits(self.drawn, axis=1, bitorder="little")[:, 0].astype(np.int64)

    def by_kind(self) -> Iterator[tuple[Ints, Ints, SubsetSelection]]:
        """For each choice of drawn columns that occurs: its rows, those columns, and the noise."""
        kinds = self.kinds
        for kind in np.flatnonzero(np.bincount(kinds)[1:]) + 1:
            rows = np.flatnonzero(kinds == kind)
            columns = np.flatnonzero(self.drawn[rows[0]])
            yield rows, columns, SubsetSelection(math.prod(self.shape(columns)), self.epsilon)


def from_subsets(subsets: Subsets, answers: Ints) -> Membership:
    """A combination's weight is (included - q) / (p - q), whose mean is 1 if it is the truth and 0
    if not. A group's is the sum over its combinations. `answers` is by row and shown column."""
    told = np.where(subsets.drawn[:, subsets.shown], _DRAWN, answers)
    first_rows, pattern = _patterns(subsets, told)
    subsets, told = subsets.take(first_rows), told[first_rows]

    # What the cells that were disclosed or left blank say.
    weights, possible = (_from_plain_cells(subsets, told, if_blank) for if_blank in (0, 1))
    likelihood = possible.copy()
    for rows, columns, noise in subsets.by_kind():
        included = noise.included(subsets.sets[rows])
        inverse = (included - noise.other_chance) / (noise.truth_chance - noise.other_chance)
        to_groups = _to_groups(subsets, columns, or_no_answer=False)
        weights[rows] *= inverse @ to_groups
        possible[rows] *= inverse @ _to_groups(subsets, columns, or_no_answer=True)
        chances = np.where(included, 1, math.exp(-noise.epsilon))  # Over those of a member's set.
        likelihood[rows] *= chances @ (to_groups / to_groups.sum(axis=0))
    has_noise = subsets.drawn[:, subsets.shown].any(axis=1)
    return Membership(pattern, weights, likelihood, subsets.kinds * has_noise, possible - weights)


def _patterns(subsets: Subsets, told: Ints) -> tuple[Ints, Ints]:
    """Each pattern's first row, and each row's pattern."""
    sets, keys = np.unique(subsets.sets, return_inverse=True)
    keys = keys + len(sets) * subsets.kinds
    for answers, column in zip(told.T, subsets.shown, strict=True):
        keys = keys * (subsets.groups[column] + 2) + answers + 2
    _, first_rows, pattern = np.unique(keys, return_index=True, return_inverse=True)
    return first_rows, pattern.astype(np.int32)


def _from_plain_cells(subsets: Subsets, told: Ints, if_blank: int) -> Floats:
    """By row and group: 1 if it fits every disclosed cell."""
    tables = (
        np.vstack([np.eye(groups), np.ones(groups), np.full(groups, if_blank)])
        for groups in (subsets.groups[column] for column in subsets.shown)
    )
    return reduce(every_product, (table[own] for table, own in zip(tables, told.T, strict=True)))


def _to_groups(subsets: Subsets, drawn: Ints, *, or_no_answer: bool) -> Floats:
    """By combination of the drawn columns and by group: 1 if they fit."""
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

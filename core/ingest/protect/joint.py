"""The joint mechanism: a row's private cells are randomized together, into a set of combinations.

In a file, each private cell lists its column's part of the set's combinations, in one order. So
`White|Black` beside `F|M` is the set of White women and Black men.
"""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from core.arrays import Array, Bools, Ints
from core.datasets.attribute import Attribute
from core.datasets.sensitive_column import SensitiveColumn
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.fairness.membership.subsets import Subsets
from core.privacy.noise import Uniform
from core.privacy.subset_selection import MOST_VALUES, bit_of
from core.tables.names import quote

SEPARATOR = "|"


def joined(columns: list[SensitiveColumn]) -> list[SensitiveColumn]:
    values = math.prod(len(column.answer_of_value) for column in columns)
    if values > MOST_VALUES:
        raise InputError(
            f"mechanism: the sensitive columns' values make {values:,} combinations, and joint "
            f"takes at most {MOST_VALUES}. Pool some with merge_groups before they are randomized."
        )
    return [replace(column, joint_values=values) for column in columns]


def subsets_of(attribute: Attribute) -> Subsets:
    """With empty sets, if the rows are not yet randomized."""
    return attribute.subsets or attribute.as_subsets(np.zeros(len(attribute), dtype=np.uint64))


def with_one_kind_a_person(attribute: Attribute, people: Ints) -> Attribute:
    """A set of other columns would be a second draw, and spend epsilon again. So each person keeps
    their fullest choice of private columns, and their other rows' private cells become unknown."""
    private = attribute.private_cells
    ranks = private.sum(axis=1) * 256 + subsets_of(attribute).kinds
    fullest = np.zeros(people.max(initial=0) + 1, dtype=ranks.dtype)
    np.maximum.at(fullest, people, ranks)
    dropped = private & (ranks < fullest[people])[:, None]
    return replace(attribute, answers=np.where(dropped, UNKNOWN, attribute.answers))


def randomize_jointly(attribute: Attribute, people: Ints | None, uniform: Uniform) -> Attribute:
    """Once for each person. A person with two true values gets a draw for each."""
    subsets, sets = subsets_of(attribute), np.zeros(len(attribute), dtype=np.uint64)
    for rows, columns, noise in subsets.by_kind():
        truth = np.ravel_multi_index(
            tuple(attribute.answers[np.ix_(rows, columns)].T), subsets.shape(columns)
        )
        if people is None:
            sets[rows] = noise.randomize(truth, uniform)
            continue
        pairs = people[rows].astype(np.int64) * noise.values + truth
        pairs, of_row = np.unique(pairs, return_inverse=True)
        sets[rows] = noise.randomize(pairs % noise.values, uniform)[of_row]
    return answering_with(attribute, sets, uniform)


def answering_with(attribute: Attribute, sets: Array, uniform: Uniform) -> Attribute:
    """With these sets, and a random member of each in place of the private cells' answers."""
    attribute, answers = attribute.with_sets(sets), attribute.answers.copy()
    subsets = subsets_of(attribute)
    for rows, columns, noise in subsets.by_kind():
        distinct, of_row = np.unique(sets[rows], return_inverse=True)
        choices = np.minimum(uniform(len(rows)) * noise.size, noise.size - 1).astype(np.intp)
        values = np.unravel_index(noise.members(distinct)[of_row, choices], subsets.shape(columns))
        for column, own in zip(columns, values, strict=True):
            answers[rows, column] = subsets.answer_of_value[column][own]
    return replace(attribute, answers=answers)


def write_sets(attribute: Attribute, place: int) -> pl.Series:
    """One column's cells. They are null where it was not drawn."""
    column, subsets = attribute.columns[place], subsets_of(attribute)
    if any(SEPARATOR in group for group in column.groups):
        raise InputError(
            f"mechanism: a value of {quote(column.name)} holds {quote(SEPARATOR)}, which parts the "
            "values of a set. Give it another name with merge_groups."
        )
    cells = pl.repeat(None, len(attribute), dtype=pl.String, eager=True)
    for rows, columns, noise in subsets.by_kind():
        if place in columns:
            distinct, of_row = np.unique(subsets.sets[rows], return_inverse=True)
            by_column = np.unravel_index(noise.members(distinct), subsets.shape(columns))
            values = by_column[columns.tolist().index(place)]
            names = pl.Series(column.groups).gather(values.ravel()).reshape(values.shape)
            cells = cells.scatter(rows, names.arr.join(SEPARATOR).gather(of_row))
    return cells


def split_sets(cells: pl.Series) -> tuple[pl.Series, Ints]:
    """Every listed value, and the row that it is from. A blank cell gives one blank."""
    lists = cells.cast(pl.String).fill_null("").str.split(SEPARATOR)
    return lists.explode(), np.repeat(np.arange(len(cells)), lists.list.len().to_numpy())


def read_sets(
    columns: list[SensitiveColumn], listed: list[tuple[Ints, Ints]], clean: Bools
) -> tuple[Ints, Array]:
    """Each cell's first answer, and each row's set. `listed` has, by column, each listed value's
    place among those that were randomized, and its row."""
    starts = [np.searchsorted(rows, np.arange(len(clean))) for _, rows in listed]
    lengths = np.column_stack([np.bincount(rows) for _, rows in listed])
    for column, (values, rows), length, is_clean in zip(
        columns, listed, lengths.T, clean.T, strict=True
    ):
        name, has_blank = quote(column.name), np.bincount(rows, values == UNKNOWN) > 0
        _refuse(has_blank & (length > 1), f"lists a blank among the values of {name}")
        _refuse(is_clean & (length > 1), f"is marked clean, and lists several values of {name}")
    answers = np.column_stack(
        [
            np.append(column.answer_of_value, UNKNOWN)[values[first]]
            for column, (values, _), first in zip(columns, listed, starts, strict=True)
        ]
    ).astype(np.int16)

    subsets = subsets_of(Attribute(columns, answers, clean))
    sets, faulty = np.zeros(len(clean), dtype=np.uint64), np.zeros(len(clean), dtype=bool)
    for rows, drawn, noise in subsets.by_kind():
        faulty[rows] = (lengths[np.ix_(rows, drawn)] != noise.size).any(axis=1)
        _refuse(
            faulty,
            f"does not list {noise.size} in each private cell, as a set of {noise.values} "
            f"combinations at epsilon {noise.epsilon:g} does. If the values are true, use raw "
            "mode. Otherwise check epsilon and groups",
        )
        parts = [listed[at][0][starts[at][rows, None] + np.arange(noise.size)] for at in drawn]
        members = np.asarray(np.ravel_multi_index(parts, subsets.shape(drawn)))
        sets[rows] = np.bitwise_or.reduce(bit_of(members), axis=1)
        faulty[rows] = np.bitwise_count(sets[rows]) < noise.size
        _refuse(faulty, "lists one combination twice")
    return answers, sets


def _refuse(rows: Bools, fault: str) -> None:
    if rows.any():
        raise InputError(f"mechanism: row {rows.argmax() + 1:,} under the header {fault}.")

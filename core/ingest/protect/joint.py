"""The joint mechanism: a row's private cells are randomized together, into a set of combinations.

People report their *attribute*, which is one or more sensitive columns such as race and sex. A cell
is *clean* if it is true and free to use. Any other cell that is not blank is *private*, and gets
random noise. In place of the true values of their private cells, a person *answers* with a random
*set* of combinations of values, which is likelier to hold the true one than any other
(statistics.md, "Joint answers").

A set is stored as an integer with a bit for each combination. A `Subsets` holds every row's set,
with what is needed to decode it. A row's *kind* says which of its cells are private.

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
from core.privacy.subset_selection import MAX_VALUES, bit_of
from core.tables.names import quote

SEPARATOR = "|"
"""The character between the values that a cell lists."""


def as_joint_columns(columns: list[SensitiveColumn]) -> list[SensitiveColumn]:
    """Return the columns, marked as randomized together. Refuse too many combinations."""
    combinations = math.prod(len(column.answer_of_value) for column in columns)
    if combinations > MAX_VALUES:
        raise InputError(
            f"mechanism: the sensitive columns' values make {combinations:,} combinations, and "
            f"joint takes at most {MAX_VALUES}. Pool some with merge_groups before they are "
            "randomized."
        )
    return [replace(column, joint_values=combinations) for column in columns]


def subsets_of(attribute: Attribute) -> Subsets:
    """Return the attribute's `Subsets`, through which its rows can be visited kind by kind.

    That is needed before the rows are randomized too, so until then each row has an empty set.
    """
    return attribute.subsets or attribute.as_subsets(np.zeros(len(attribute), dtype=np.uint64))


def with_one_draw_per_person(attribute: Attribute, people: Ints) -> Attribute:
    """Return the attribute with only one kind of row left answering for each person.

    A set for other columns would be a second draw, and spend epsilon again. So each person keeps
    the kind with the most private cells, and the private cells of their other rows become unknown.
    """
    private = attribute.private_cells
    # Rank by the number of private cells. The kind, which is under 256, breaks ties.
    ranks = private.sum(axis=1) * 256 + subsets_of(attribute).kinds
    best_rank = np.zeros(people.max(initial=0) + 1, dtype=ranks.dtype)
    np.maximum.at(best_rank, people, ranks)
    dropped = private & (ranks < best_rank[people])[:, None]
    return replace(attribute, answers=np.where(dropped, UNKNOWN, attribute.answers))


def randomize_jointly(attribute: Attribute, people: Ints | None, uniform: Uniform) -> Attribute:
    """Return the attribute with its private cells randomized into sets, once for each person.

    A person whose rows have two true values gets a draw for each.
    """
    subsets = subsets_of(attribute)
    sets = np.zeros(len(attribute), dtype=np.uint64)
    for rows, columns, noise in subsets.by_kind():
        truth = np.ravel_multi_index(
            tuple(attribute.answers[np.ix_(rows, columns)].T), subsets.shape(columns)
        )
        if people is None:
            sets[rows] = noise.randomize(truth, uniform)
            continue
        # One number stands for each pair of a person and a true combination.
        pairs = people[rows].astype(np.int64) * noise.values + truth
        pairs, index_by_row = np.unique(pairs, return_inverse=True)
        sets[rows] = noise.randomize(pairs % noise.values, uniform)[index_by_row]
    return answering_with(attribute, sets, uniform)


def answering_with(attribute: Attribute, sets: Array, uniform: Uniform) -> Attribute:
    """Return a copy of the attribute in which each row has answered with its set in `sets`.

    Some code needs a single value in each cell, and cannot use a set. So one member of each set is
    picked at random and stored in `answers`. The pick depends only on the set, so it gives nothing
    more away. `uniform` is the source of random numbers.
    """
    attribute = attribute.with_sets(sets)
    answers = attribute.answers.copy()
    subsets = subsets_of(attribute)
    for rows, columns, noise in subsets.by_kind():
        distinct, index_by_row = np.unique(sets[rows], return_inverse=True)
        choices = np.minimum(uniform(len(rows)) * noise.size, noise.size - 1).astype(np.intp)
        values = np.unravel_index(
            noise.members(distinct)[index_by_row, choices], subsets.shape(columns)
        )
        for column, column_values in zip(columns, values, strict=True):
            answers[rows, column] = subsets.answer_of_value[column][column_values]
    return replace(attribute, answers=answers)


def write_sets(attribute: Attribute, index: int) -> pl.Series:
    """Return the text that a file holds for the sensitive column at `index`.

    A cell is null if it is not part of its row's set.
    """
    column = attribute.columns[index]
    subsets = subsets_of(attribute)
    if any(SEPARATOR in group for group in column.groups):
        raise InputError(
            f"mechanism: a value of {quote(column.name)} holds {quote(SEPARATOR)}, which parts the "
            "values of a set. Give it another name with merge_groups."
        )
    cells = pl.repeat(None, len(attribute), dtype=pl.String, eager=True)
    for rows, columns, noise in subsets.by_kind():
        if index in columns:
            distinct, index_by_row = np.unique(subsets.sets[rows], return_inverse=True)
            by_column = np.unravel_index(noise.members(distinct), subsets.shape(columns))
            values = by_column[columns.tolist().index(index)]
            names = pl.Series(column.groups).gather(values.ravel()).reshape(values.shape)
            cells = cells.scatter(rows, names.arr.join(SEPARATOR).gather(index_by_row))
    return cells


def split_sets(cells: pl.Series) -> tuple[pl.Series, Ints]:
    """Return every value that the cells list, and the row of each. A blank cell gives one blank."""
    lists = cells.cast(pl.String).fill_null("").str.split(SEPARATOR)
    return lists.explode(), np.repeat(np.arange(len(cells)), lists.list.len().to_numpy())


def read_sets(
    columns: list[SensitiveColumn], listed: list[tuple[Ints, Ints]], clean: Bools
) -> tuple[Ints, Array]:
    """Rebuild the sets from a file that was randomized before its upload.

    `listed` has a pair of arrays for each sensitive column, with an entry for every value that its
    cells list. The first array has the value's index among the column's possible values, and the
    second has the row that it is from.

    Return two arrays. The first has the first answer that each cell lists, with a row for each row
    of data and a column for each sensitive column. The second has each row's set. Refuse a set that
    the mechanism cannot have produced.
    """
    starts = [np.searchsorted(rows, np.arange(len(clean))) for _, rows in listed]
    lengths = np.column_stack([np.bincount(rows) for _, rows in listed])
    for column, (values, rows), length, is_clean in zip(
        columns, listed, lengths.T, clean.T, strict=True
    ):
        name = quote(column.name)
        has_blank = np.bincount(rows, values == UNKNOWN) > 0
        _refuse(has_blank & (length > 1), f"lists a blank among the values of {name}")
        _refuse(is_clean & (length > 1), f"is marked clean, and lists several values of {name}")
    answers = np.column_stack(
        [
            np.append(column.answer_of_value, UNKNOWN)[values[first]]
            for column, (values, _), first in zip(columns, listed, starts, strict=True)
        ]
    ).astype(np.int16)

    subsets = subsets_of(Attribute(columns, answers, clean))
    sets = np.zeros(len(clean), dtype=np.uint64)
    faulty = np.zeros(len(clean), dtype=bool)
    for rows, private_columns, noise in subsets.by_kind():
        faulty[rows] = (lengths[np.ix_(rows, private_columns)] != noise.size).any(axis=1)
        _refuse(
            faulty,
            f"does not list {noise.size} in each private cell, as a set of {noise.values} "
            f"combinations at epsilon {noise.epsilon:g} does. If the values are true, use raw "
            "mode. Otherwise check epsilon and groups",
        )
        parts = []  # For each private column, an array with a row of listed values for each set.
        for index in private_columns:
            values, _ = listed[index]
            parts.append(values[starts[index][rows, None] + np.arange(noise.size)])
        members = np.asarray(np.ravel_multi_index(parts, subsets.shape(private_columns)))
        sets[rows] = np.bitwise_or.reduce(bit_of(members), axis=1)
        faulty[rows] = np.bitwise_count(sets[rows]) < noise.size
        _refuse(faulty, "lists one combination twice")
    return answers, sets


def _refuse(rows: Bools, fault: str) -> None:
    """Refuse the file if the mask `rows` marks any row, and name the first."""
    if rows.any():
        raise InputError(f"mechanism: row {rows.argmax() + 1:,} under the header {fault}.")

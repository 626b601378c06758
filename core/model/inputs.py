"""Read cells into the arrays that a model's graph takes, and count the odd ones.

An *oddity* is a cell that the model can make little of: an unseen category, a number far outside
the training range, an unreadable cell or a missing one. A column's `Rule` says how it is read.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from core.arrays import Array, Floats
from core.tables.cells import Cell, Rule, means_no_number, read_category, read_number
from core.tables.columns import Table, read_numbers, spellings
from core.tables.names import find_columns, quote

Oddity = Literal["unseen", "far", "unreadable", "missing"]
Oddities = Counter[tuple[Oddity, str]]
"""The number of odd cells, by kind of oddity and column name."""
_ODDITY_SENTENCES: dict[Oddity, str] = {
    "unseen": "Cells of {} with a category that is unseen or too rare for the model to know",
    "far": "Cells of {} that are far outside the range of the training rows",
    "unreadable": "Cells of {} that could not be read were taken as missing",
    "missing": "Cells of {} that are missing",
}
"""The warning for each kind of oddity. The kinds that are likeliest to be mistakes come first."""
_MAX_FLOAT32 = float(np.finfo(np.float32).max)
"""The largest finite number in single precision."""


def describe_oddities(oddities: Oddities) -> list[str]:
    """Return a warning for each kind of oddity in each column, likeliest mistakes first."""
    return [
        f"{sentence.format(quote(name))}: {count:,}."
        for wanted, sentence in _ODDITY_SENTENCES.items()
        for (kind, name), count in oddities.items()
        if kind == wanted and count
    ]


@dataclass(frozen=True)
class FamiliarValues:
    """The values that a model saw in training. A column that is not listed is not checked."""

    categories: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The categories that the model knows, by column."""
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """The bounds outside which a number is far from the training rows, by column."""

    def knows(self, name: str, key: str) -> bool:
        """Return whether the model knows the category `key` in the column `name`."""
        return name not in self.categories or key in self.categories[name]

    def range_of(self, name: str) -> tuple[float, float]:
        """Return a column's familiar range, which is unbounded if the column is not listed."""
        return self.ranges.get(name, (-math.inf, math.inf))


def read_table(
    table: Table, rules: dict[str, Rule], familiar: FamiliarValues
) -> tuple[dict[str, Array], Oddities]:
    """Return the graph's input array for each column in `rules`, and the counts of odd cells."""
    inputs: dict[str, Array] = {}
    oddities: Oddities = Counter()
    table_columns = find_columns(rules, table, "The model needs a feature")
    for (name, rule), column in zip(rules.items(), table_columns, strict=True):
        if rule.kind == "category":
            texts, codes = spellings(table[column])
            keys = [read_category(text, rule) for text in texts]
            inputs[name] = np.array(keys, dtype=object)[codes]
            odd = [
                index for index, key in enumerate(keys) if not (key and familiar.knows(name, key))
            ]
            if odd:
                counts = np.bincount(codes, minlength=len(keys)).tolist()
                for index in odd:
                    oddities["unseen" if keys[index] else "missing", name] += counts[index]
            continue
        numbers = read_numbers(table[column], rule)
        low, high = familiar.range_of(name)
        inputs[name] = single_precision(numbers.values)
        values = numbers.values
        oddities["far", name] = int(np.count_nonzero((values < low) | (values > high)))
        oddities["unreadable", name] = numbers.strays
        oddities["missing", name] = int(np.count_nonzero(np.isnan(values))) - numbers.strays
    return inputs, +oddities  # The plus drops the counts of zero.


def read_rows(
    rows: Sequence[Mapping[str, Cell]], rules: dict[str, Rule], familiar: FamiliarValues
) -> tuple[dict[str, Array], Oddities]:
    """Return what `read_table` does, for rows that are given as dicts.

    It works cell by cell, which is many times quicker for a few rows.
    """
    numbers: dict[str, list[float]] = {}
    texts: dict[str, list[str]] = {}
    odd: list[tuple[Oddity, str]] = []
    for name, rule in rules.items():
        if rule.kind == "category":
            keys = texts[name] = [read_category(row[name], rule) for row in rows]
            odd += [
                ("unseen" if key else "missing", name)
                for key in keys
                if not (key and familiar.knows(name, key))
            ]
            continue
        low, high = familiar.range_of(name)
        values = numbers[name] = [read_number(row[name], rule) for row in rows]
        odd += [
            (_why_odd(row[name], value, rule), name)
            for row, value in zip(rows, values, strict=True)
            if not low <= value <= high
        ]
    inputs: dict[str, Array] = {
        **dict(zip(numbers, single_precision(np.array([*numbers.values()])), strict=True)),
        **dict(zip(texts, np.array([*texts.values()], dtype=object), strict=True)),
    }
    return inputs, Counter(odd)


def _why_odd(cell: Cell, value: float, rule: Rule) -> Oddity:
    """Return the kind of oddity of a cell whose `value` is NaN or outside the familiar range."""
    if not math.isnan(value):
        return "far"
    return "missing" if means_no_number(str(cell), rule) else "unreadable"


def single_precision(numbers: Floats) -> Floats:
    """Convert numbers to single precision, clipping any that would become infinite."""
    return np.minimum(np.maximum(numbers, -_MAX_FLOAT32), _MAX_FLOAT32).astype(np.float32)

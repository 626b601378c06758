"""Read cells as a model's graph takes them, and note those that it cannot make much of."""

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
"""The number of cells, by kind and column."""
_SENTENCES: dict[Oddity, str] = {
    "unseen": "Cells of {} with a category that is unseen or too rare for the model to know",
    "far": "Cells of {} that are far outside the range of the training rows",
    "unreadable": "Cells of {} that could not be read were taken as missing",
    "missing": "Cells of {} that are missing",
}
_LARGEST = float(np.finfo(np.float32).max)


def describe_oddities(oddities: Oddities) -> list[str]:
    """The kinds that are likeliest to be mistakes come first."""
    return [
        f"{sentence.format(quote(name))}: {count:,}."
        for wanted, sentence in _SENTENCES.items()
        for (kind, name), count in oddities.items()
        if kind == wanted and count
    ]


@dataclass(frozen=True)
class Familiar:
    """What a model knows of its columns. One that is not listed is not checked."""

    categories: Mapping[str, frozenset[str]] = field(default_factory=dict)
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def knows(self, name: str, key: str) -> bool:
        return name not in self.categories or key in self.categories[name]

    def range_of(self, name: str) -> tuple[float, float]:
        return self.ranges.get(name, (-math.inf, math.inf))


def read_table(
    table: Table, rules: dict[str, Rule], familiar: Familiar
) -> tuple[dict[str, Array], Oddities]:
    inputs: dict[str, Array] = {}
    oddities: Oddities = Counter()
    found = find_columns(rules, table, "The model needs a feature")
    for (name, rule), column in zip(rules.items(), found, strict=True):
        if rule.kind == "category":
            texts, codes = spellings(table[column])
            keys = [read_category(text, rule) for text in texts]
            inputs[name] = np.array(keys, dtype=object)[codes]
            if odd := [
                at for at, key in enumerate(keys) if not (key and familiar.knows(name, key))
            ]:
                counts = np.bincount(codes, minlength=len(keys)).tolist()
                for place in odd:
                    oddities["unseen" if keys[place] else "missing", name] += counts[place]
            continue
        numbers, (low, high) = read_numbers(table[column], rule), familiar.range_of(name)
        values = inputs[name] = _single_precision(numbers.values)
        oddities["far", name] = int(np.count_nonzero((values < low) | (values > high)))
        oddities["unreadable", name] = numbers.strays
        oddities["missing", name] = int(np.count_nonzero(np.isnan(values))) - numbers.strays
    return inputs, +oddities


def read_rows(
    rows: Sequence[Mapping[str, Cell]], rules: dict[str, Rule], familiar: Familiar
) -> tuple[dict[str, Array], Oddities]:
    """`read_table` cell by cell, which is many times quicker for a few rows."""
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
            (_why_odd(row[name], value), name)
            for row, value in zip(rows, values, strict=True)
            if not low <= value <= high
        ]
    inputs: dict[str, Array] = {
        **dict(zip(numbers, _single_precision(np.array([*numbers.values()])), strict=True)),
        **dict(zip(texts, np.array([*texts.values()], dtype=object), strict=True)),
    }
    return inputs, Counter(odd)


def _why_odd(cell: Cell, value: float) -> Oddity:
    if not math.isnan(value):
        return "far"
    return "missing" if means_no_number(str(cell)) else "unreadable"


def _single_precision(numbers: Floats) -> Floats:
    return np.minimum(np.maximum(numbers, -_LARGEST), _LARGEST).astype(np.float32)

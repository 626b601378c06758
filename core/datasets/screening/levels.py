"""A column's distinct values, on the rows that are screened."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Bools, Ints
from core.tables.cells import category_key
from core.tables.columns import read_values
from core.tables.infer import TypedColumn

_RANGES, _COMMON_CATEGORIES = 10, 32
"""Subgroups must be large to show anything, and each one more makes every test stricter."""


@dataclass(frozen=True)
class Levels:
    codes: Ints
    """By row: the number of its value. A blank is a value too."""
    filled: Bools
    ordered: bool

    @classmethod
    def of(cls, column: TypedColumn, rows: Ints) -> Self:
        cells = column.cells.gather(rows)
        if column.rule.kind == "category":
            values = read_values(cells)
            filled = np.array([bool(category_key(key)) for key in values.keys])
            return cls(values.codes, filled[values.codes], ordered=False)
        numbers = cells.to_numpy()
        return cls(np.unique(numbers, return_inverse=True)[1], ~np.isnan(numbers), ordered=True)

    def subgroups(self) -> Ints:
        """A few large sets of rows: ranges of a number, or the most common categories."""
        counts = np.bincount(self.codes)
        if self.ordered:
            return ((np.cumsum(counts) - counts) * _RANGES // len(self.codes))[self.codes]
        return np.minimum(np.argsort(np.argsort(-counts)), _COMMON_CATEGORIES)[self.codes]

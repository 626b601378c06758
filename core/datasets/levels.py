"""The rows that are screened, and a column's distinct values on them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from core.arrays import Bools, Floats, Ints, sample_rows
from core.fairness.sampling import Sampling
from core.tables.cells import Rule, category_key
from core.tables.columns import read_values, spellings

_FEWEST_SCREENED_ROWS, _SCREENED_CELLS, _SCREENED_NOISY_CELLS = 20_000, 200_000, 700_000
"""20,000 rows give a group of 1% two hundred people. A narrow table can afford more, and answers
that are already randomized need more."""
_RANGES, _COMMON_CATEGORIES = 10, 32
"""Subgroups must be large to show anything, and each one more makes every test stricter."""


def screened_rows(sampling: Sampling, columns: int, *, noisy: bool) -> Ints:
    """Rows of different people, since the tests count each as a witness of its own."""
    cells = _SCREENED_NOISY_CELLS if noisy else _SCREENED_CELLS
    most = max(_FEWEST_SCREENED_ROWS, cells // max(columns, 1))
    if sampling.people is None:
        return sampling.expand(most)
    rows = sampling.one_row_a_person()
    return rows[sample_rows(len(rows), most)]


@dataclass(frozen=True)
class Levels:
    codes: Ints
    """By row: the number of its value, from 0. Numbers are in rising order."""
    blank: int | None
    """The code of a blank, which is a value too."""
    ordered: bool

    @classmethod
    def of(cls, cells: pl.Series, rule: Rule) -> Self:
        if rule.kind == "category":
            values = read_values(cells)
            keys = [category_key(key, rule.na_is_value) for key in values.keys]
            distinct, recode = np.unique(np.array(keys, dtype=object), return_inverse=True)
            return cls(recode[values.codes], None if distinct[0] else 0, ordered=False)
        distinct, codes = np.unique(cells.to_numpy(), return_inverse=True)
        return cls(codes, len(distinct) - 1 if np.isnan(distinct[-1]) else None, ordered=True)

    @classmethod
    def of_spellings(cls, cells: pl.Series) -> Self:
        texts, codes = spellings(cells)
        return cls(codes, texts.index("") if "" in texts else None, ordered=False)

    @property
    def filled(self) -> Bools:
        return np.asarray(self.codes != self.blank if self.blank is not None else self.codes >= 0)

    @cached_property
    def people(self) -> Ints:
        """By level."""
        return np.bincount(self.codes)

    def sums(self, values: Floats) -> Floats:
        """Each column of `values`, added up by level."""
        return np.column_stack([np.bincount(self.codes, own) for own in values.T])

    def take(self, places: Ints) -> "Levels":
        """Without the levels that these rows lack."""
        codes = self.codes[places]
        occurs = np.bincount(codes, minlength=len(self.people)) > 0
        recode = np.cumsum(occurs) - 1
        blank = int(recode[self.blank]) if self.blank is not None and occurs[self.blank] else None
        return Levels(recode[codes], blank, self.ordered)

    def subgroups(self) -> Ints:
        """A few large sets of rows: ranges of a number, or the most common categories."""
        counts = self.people
        if self.ordered:
            return ((np.cumsum(counts) - counts) * _RANGES // len(self.codes))[self.codes]
        return np.minimum(np.argsort(np.argsort(-counts)), _COMMON_CATEGORIES)[self.codes]

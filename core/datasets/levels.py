"""Prepare columns for screening: sample the rows, and number each column's distinct values.

*Screening* is the set of statistical tests that look for columns that copy or give away the
sensitive attribute or the label, and for answers that cannot have been randomized (statistics.md,
"Screening"). A *level* is one distinct value of a column.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from core.arrays import Bools, Floats, Ints, sample_rows
from core.fairness.sampling import Sampling
from core.tables.cells import Rule, category_key
from core.tables.columns import read_values, spellings

_MIN_SCREENED_ROWS = 20_000
"""The smallest sample that is taken of a large table. It gives a group of 1% two hundred people."""
_SCREENED_CELLS = 200_000
"""The budget of cells (rows times columns) to screen. It lets a narrow table have a larger
sample."""
_SCREENED_NOISY_CELLS = 700_000
"""The budget of cells when the answers are already randomized, since noisy answers need more
rows."""
_RANGES = 10
"""How many subgroups a numeric column is cut into. They are few because a subgroup must be large to
show anything, and each extra one makes every test stricter."""
_COMMON_CATEGORIES = 32
"""How many of a column's commonest categories get a subgroup each. The trade-off is as for
ranges."""


def screened_rows(sampling: Sampling, columns: int, *, noisy: bool) -> Ints:
    """Return the indices of the rows to screen, in a table with this many columns.

    Each stands for a different person, because the tests treat rows as independent. A row that
    counts several people may be repeated. `noisy` says that the answers are already randomized.
    """
    cells = _SCREENED_NOISY_CELLS if noisy else _SCREENED_CELLS
    max_rows = max(_MIN_SCREENED_ROWS, cells // max(columns, 1))
    if sampling.people is None:
        return sampling.expand(max_rows)
    rows = sampling.one_row_per_person()
    return rows[sample_rows(len(rows), max_rows)]


@dataclass(frozen=True)
class Levels:
    """A column in which each distinct value is replaced by an integer code."""

    codes: Ints
    """The code of each row's value, from 0. In a numeric column the codes rise with the numbers."""
    blank: int | None
    """The code of the blank cells, which are a level too, or None if there are none."""
    ordered: bool
    """Whether the column holds numbers or dates, so that neighbouring codes are similar values."""

    @classmethod
    def of(cls, cells: pl.Series, rule: Rule) -> Self:
        """Code a column that is read by `rule`. Different spellings of a category share a code."""
        if rule.kind == "category":
            values = read_values(cells)
            keys = [category_key(key, rule.na_is_value) for key in values.keys]
            distinct, recode = np.unique(np.array(keys, dtype=object), return_inverse=True)
            return cls(recode[values.codes], None if distinct[0] else 0, ordered=False)
        distinct, codes = np.unique(cells.to_numpy(), return_inverse=True)
        return cls(codes, len(distinct) - 1 if np.isnan(distinct[-1]) else None, ordered=True)

    @classmethod
    def of_spellings(cls, cells: pl.Series) -> Self:
        """Code a column by its exact text, so that each spelling is a different level."""
        texts, codes = spellings(cells)
        return cls(codes, texts.index("") if "" in texts else None, ordered=False)

    @property
    def filled(self) -> Bools:
        """A mask of the rows that are not blank."""
        return np.asarray(self.codes != self.blank if self.blank is not None else self.codes >= 0)

    @cached_property
    def people(self) -> Ints:
        """The number of rows at each level. Each screened row is one person."""
        return np.bincount(self.codes)

    def sums(self, values: Floats) -> Floats:
        """Add up `values`, a table by row and column, into a table by level and column."""
        return np.column_stack([np.bincount(self.codes, column) for column in values.T])

    def take(self, rows: Ints) -> "Levels":
        """Return the levels of these rows only, renumbered to leave out those that do not occur."""
        codes = self.codes[rows]
        occurs = np.bincount(codes, minlength=len(self.people)) > 0
        recode = np.cumsum(occurs) - 1
        blank = int(recode[self.blank]) if self.blank is not None and occurs[self.blank] else None
        return Levels(recode[codes], blank, self.ordered)

    def subgroups(self) -> Ints:
        """Divide the rows into a few large subgroups, and return each row's subgroup.

        A number is cut into ranges of about equal size. A category gives a subgroup for each of its
        commonest values, and one for all the others.
        """
        counts = self.people
        if self.ordered:
            return ((np.cumsum(counts) - counts) * _RANGES // len(self.codes))[self.codes]
        return np.minimum(np.argsort(np.argsort(-counts)), _COMMON_CATEGORIES)[self.codes]

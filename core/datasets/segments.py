"""Split a dataset into *segments*, such as jobs or regions, within which a report is repeated."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from core.arrays import Ints
from core.datasets.dataset import Dataset
from core.datasets.values import filled_indices
from core.errors import InputError
from core.tables.columns import read_values, roughly_distinct
from core.tables.names import quote

_MAX_SEGMENTS = 200
"""The most segments that a column may have. Each gets a separate table on the report's page."""
_BLANK_SEGMENT = "(blank)"
"""The name of the segment of the rows that have no value."""


@dataclass(frozen=True)
class Segments:
    """The division of a dataset's rows by the values of one column."""

    names: list[str]
    """The segments' names. The last is always the blank segment, which may have no rows."""
    codes: Ints
    """Each row's segment, as an index into `names`."""

    @classmethod
    def of(cls, dataset: Dataset, name: str) -> Self:
        """Divide a dataset by the named column. Refuse a column with too many values."""
        cells = dataset.table[name]
        # This cheap check comes first, because reading the values visits every spelling.
        if roughly_distinct(cells) > 100 * _MAX_SEGMENTS:
            raise _too_many(name)
        values = read_values(_as_text(cells, dataset.summary.rules[name].kind))
        filled = filled_indices(values)
        if len(filled) > _MAX_SEGMENTS:
            raise _too_many(name)
        recode = np.full(len(values.keys), len(filled))
        recode[filled] = np.arange(len(filled))
        return cls(
            [*(values.names[index] for index in filled), _BLANK_SEGMENT], recode[values.codes]
        )

    def take(self, rows: Ints) -> Self:
        """Return the segments of these rows only."""
        return replace(self, codes=self.codes[rows])


def _as_text(cells: pl.Series, kind: str) -> pl.Series:
    """Return a stored column as text, with dates as YYYY-MM-DD and whole numbers without `.0`."""
    if kind == "category":
        return cells
    numbers = cells.fill_nan(None)
    if kind == "date":
        return numbers.floor().cast(pl.Int32).cast(pl.Date).cast(pl.String)
    return numbers.cast(pl.String).str.strip_suffix(".0")


def _too_many(name: str) -> InputError:
    """Return the error for a column that has too many values to be a segment column."""
    return InputError(
        f"segment_column: {quote(name)} has more than {_MAX_SEGMENTS} values. Choose a coarser "
        "column, or give this one in controls."
    )

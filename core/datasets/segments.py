"""The parts of a dataset that a report is repeated within, such as jobs or regions."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from core.arrays import Ints
from core.datasets.dataset import Dataset
from core.datasets.values import filled_places
from core.errors import InputError
from core.tables.columns import read_values, roughly_distinct
from core.tables.names import quote

_MOST_SEGMENTS = 200
"""Each has a table of its own on the page."""
_BLANK = "(blank)"


@dataclass(frozen=True)
class Segments:
    names: list[str]
    codes: Ints
    """By row: its place in `names`."""

    @classmethod
    def of(cls, dataset: Dataset, name: str) -> Self:
        cells = dataset.table[name]
        if roughly_distinct(cells) > 100 * _MOST_SEGMENTS:  # Before every spelling is looked at.
            raise _too_many(name)
        values = read_values(_as_text(cells, dataset.summary.rules[name].kind))
        filled = filled_places(values)
        if len(filled) > _MOST_SEGMENTS:
            raise _too_many(name)
        recode = np.full(len(values.keys), len(filled))
        recode[filled] = np.arange(len(filled))
        return cls([*(values.names[place] for place in filled), _BLANK], recode[values.codes])

    def take(self, places: Ints) -> Self:
        return replace(self, codes=self.codes[places])


def _as_text(cells: pl.Series, kind: str) -> pl.Series:
    if kind == "category":
        return cells
    numbers = cells.fill_nan(None)
    if kind == "date":
        return numbers.floor().cast(pl.Int32).cast(pl.Date).cast(pl.String)
    return numbers.cast(pl.String).str.strip_suffix(".0")


def _too_many(name: str) -> InputError:
    return InputError(
        f"segment_column: {quote(name)} has more than {_MOST_SEGMENTS} values. Choose a coarser "
        "column, or give this one in controls."
    )

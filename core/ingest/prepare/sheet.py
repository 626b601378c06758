"""An uploaded table, which remembers each column that it has parsed.

Inspecting and preparing read the same columns, and parsing is most of the time that either takes.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeVar, cast

import numpy as np
import polars as pl

from core.arrays import Ints
from core.datasets.spec import DatasetSpec
from core.fairness.sampling import Sampling
from core.tables.cells import fold
from core.tables.columns import Table, height, take
from core.tables.infer import ColumnType, Conventions, TypedColumn, read_column
from core.tables.names import rekey_by_column
from core.tables.reader import TableFile

T = TypeVar("T")


@dataclass(frozen=True)
class Sheet:
    """The cells of a file, and how many people each row stands for."""

    table: Table
    conventions: Conventions
    """How the file writes its numbers and dates, as far as that is known."""
    file_rows: Ints
    """For each row, its index among the file's rows."""
    first_line: int
    """The line of the file that holds its first row."""
    sampling: Sampling
    """The rows' weights and counts. Who is one person is not known yet."""
    warnings: list[str]
    _parsed: dict[Hashable, Any] = field(default_factory=dict, init=False)

    @classmethod
    def of(cls, source: TableFile, table: Table, spec: DatasetSpec) -> Self:
        """Return the table that was read from `source`, with `missing_values` as blanks."""
        missing = rekey_by_column(spec.missing_values, table, "missing_values")
        blanked = {name: _without(table[name], values) for name, values in missing.items()}
        rows = height(table)
        return cls(
            table | blanked,
            Conventions(source.separator, spec.decimal, spec.day_first),
            np.arange(rows),
            source.first_line,
            Sampling(rows),
            source.notes,
        )

    @property
    def lines(self) -> Ints:
        """Each row's line in the file, for error messages."""
        return self.first_line + self.file_rows

    def take(self, rows: Ints) -> Self:
        """Return the sheet with only the rows at these indices."""
        return replace(
            self,
            table=take(self.table, rows),
            file_rows=self.file_rows[rows],
            sampling=self.sampling.take(rows),
        )

    def once(self, key: Hashable, parse: Callable[[], T]) -> T:
        """Return `parse()`, which is called only the first time that this key is asked for."""
        if key not in self._parsed:
            self._parsed[key] = parse()
        return cast(T, self._parsed[key])

    def read(self, name: str, column_type: ColumnType) -> TypedColumn:
        """Return a column, read as that type."""
        return self.once((name, column_type), lambda: read_column(self.table[name], column_type))


def _without(cells: pl.Series, values: list[str]) -> pl.Series:
    """Blank the cells that have one of these texts, whatever their case, padding or final `.0`."""
    text = cells.cast(pl.String).str.strip_chars().str.to_lowercase().str.strip_suffix(".0")
    unwanted = [fold(value).removesuffix(".0") for value in values]
    return cells.set(text.is_in(unwanted).fill_null(False), None)

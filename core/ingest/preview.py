"""List a file's columns, so that a user can choose their roles before uploading it.

Nothing of the file is stored.
"""

from collections import Counter
from typing import IO

from pydantic import BaseModel

from core.datasets.spec import split_names
from core.datasets.values import filled_indices
from core.errors import InputError
from core.fairness.estimate import MIN_PEOPLE
from core.limits import Limits
from core.tables.columns import read_values
from core.tables.reader import TableFile

_MAX_LISTED_VALUES = 12
"""The most distinct values that are listed for a column. One with more is unlikely to be an
outcome."""


class Preview(BaseModel):
    """A file's number of rows, and its columns."""

    rows: int
    columns: dict[str, list[str]]
    """Each column's name, with its values if it has few. A value in fewer than 5 rows is left
    out."""


def preview(file: IO[bytes], column_names: str | None, limits: Limits) -> Preview:
    """Read a whole file, and return its size, its columns and their common values."""
    source = TableFile(file, [], column_names=split_names(column_names), limits=limits)
    if source.header_may_be_data and not column_names:
        raise InputError(
            "The first row looks like data. If the file has no header, list its columns in "
            "column_names. If that row is its header, list them there all the same."
        )
    rows = 0
    spellings: dict[tuple[str, str], str] = {}
    # The rows with each value, by column. A column is removed once it has too many values.
    counts: dict[str, Counter[str]] = {name: Counter() for name in source.names}
    for batch in source.batches():
        rows += len(next(iter(batch.values())))
        for name, cells in batch.items():
            if name in counts and cells.head(1_000).n_unique() <= 4 * _MAX_LISTED_VALUES:
                values = read_values(cells)
                for index in filled_indices(values):
                    counts[name][values.keys[index]] += values.counts[index]
                    spellings.setdefault((name, values.keys[index]), values.names[index])
                if len(counts[name]) <= _MAX_LISTED_VALUES:
                    continue
            counts.pop(name, None)
    listed = {
        name: [
            spellings[name, key] for key in sorted(rows_by_key) if rows_by_key[key] >= MIN_PEOPLE
        ]
        for name, rows_by_key in counts.items()
    }
    return Preview(rows=rows, columns={name: listed.get(name, []) for name in source.names})

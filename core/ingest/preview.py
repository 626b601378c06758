"""A file's columns, for a person to choose from. Nothing of it is kept."""

from collections import Counter
from typing import IO

from pydantic import BaseModel

from core.datasets.spec import split_names
from core.datasets.values import filled_places
from core.errors import InputError
from core.fairness.estimate import FEWEST_PEOPLE
from core.limits import Limits
from core.tables.columns import read_values
from core.tables.reader import TableFile

_MOST_VALUES = 12
"""A column with more is no outcome, so its values are not listed."""


class Preview(BaseModel):
    rows: int
    columns: dict[str, list[str]]
    """With each column's values, if it has few. Those of fewer than 5 rows are left out."""


def preview(file: IO[bytes], column_names: str | None, limits: Limits) -> Preview:
    source = TableFile(file, [], column_names=split_names(column_names), limits=limits)
    if source.header_may_be_data and not column_names:
        raise InputError(
            "The first row looks like data. If the file has no header, list its columns in "
            "column_names. If that row is its header, list them there all the same."
        )
    rows, spellings = 0, dict[tuple[str, str], str]()
    counts: dict[str, Counter[str]] = {name: Counter() for name in source.names}
    for batch in source.batches():
        rows += len(next(iter(batch.values())))
        for name, cells in batch.items():
            if name in counts and cells.head(1_000).n_unique() <= 4 * _MOST_VALUES:
                values = read_values(cells)
                for place in filled_places(values):
                    counts[name][values.keys[place]] += values.counts[place]
                    spellings.setdefault((name, values.keys[place]), values.names[place])
                if len(counts[name]) <= _MOST_VALUES:
                    continue
            counts.pop(name, None)
    listed = {
        name: [spellings[name, key] for key in sorted(own) if own[key] >= FEWEST_PEOPLE]
        for name, own in counts.items()
    }
    return Preview(rows=rows, columns={name: listed.get(name, []) for name in source.names})

"""Notice a table of counts, where the upload does not say so (statistics.md, "Guessing counts").

Read as people, such a table has one row for every group and decision, and so shows no gap.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from core.arrays import Floats, sample_rows
from core.errors import InputError
from core.tables.columns import Table, height
from core.tables.headings import names_count, names_key, names_person
from core.tables.names import quote

_EXPECTED_REPEATS = 7
"""People's rows would repeat this often by chance. They never do in one table of e⁷ = 1,100."""
_MOST_NUMERIC_CATEGORIES = 120
"""Such as ages or years."""
_SAMPLED_ROWS = 2_000


@dataclass(frozen=True)
class _Column:
    match_chance: float
    """That two rows have the same value."""
    recurs: bool
    """Its values do, as a category's would."""
    may_count: bool


def ask_for_counts(table: Table, settled: Collection[str]) -> None:
    """Refuse a table of categories whose combinations never repeat, beside one column of whole
    numbers. `settled` has the columns that the upload has said something of."""
    amounts: dict[str, bool] = {}
    for name, cells in table.items():
        numbers = _numbers(cells)
        if (
            numbers is not None
            and len(np.unique(numbers)) > _MOST_NUMERIC_CATEGORIES
            and not names_key(name)
        ):
            amounts[name] = _may_count(numbers)
            if len(amounts) > 1 or not amounts[name]:
                return  # As nearly every table of people does, and cheaply.
    columns = {name: _describe(name, cells, name in amounts) for name, cells in table.items()}
    others = [name for name, own in columns.items() if name in amounts or not own.recurs]
    if len(others) > 1:
        return
    pairs = height(table) * (height(table) - 1) / 2
    chance_of_all = float(np.prod([column.match_chance for column in columns.values()]))
    for name in sorted(others or columns, key=names_count, reverse=True):
        if name in settled or not columns[name].may_count:
            continue
        expected_repeats = pairs * chance_of_all / columns[name].match_chance
        if (names_count(name) or expected_repeats >= _EXPECTED_REPEATS) and _never_repeat(
            table, name
        ):
            raise InputError(
                f"count_column: each row seems to stand for the number of people in {quote(name)}, "
                f"since no combination of the other columns repeats. If so, give "
                f"count_column={json.dumps(name, ensure_ascii=False)[1:-1]}. If each row is one "
                "person, name that column in include."
            )


def _numbers(cells: pl.Series) -> Floats | None:
    """Those of a sample, if the column is mostly numbers."""
    cells = cells.gather(sample_rows(len(cells), _SAMPLED_ROWS))
    numbers = cells.cast(pl.String).str.replace_all(r"[,'\s]", "").cast(pl.Float64, strict=False)
    return numbers.drop_nulls().to_numpy() if 2 * numbers.count() > len(cells) else None


def _may_count(numbers: Floats | None) -> bool:
    return numbers is not None and bool(
        (numbers >= 0).all() and (numbers == numbers.round()).all() and numbers.max() > 1
    )


def _describe(name: str, cells: pl.Series, is_amount: bool) -> _Column:
    """A sample will do for a few values, and for an amount, which is never taken as a category."""
    sample = cells.gather(sample_rows(len(cells), _SAMPLED_ROWS))
    is_enough = is_amount or 4 * sample.n_unique() < len(sample)
    sizes = (sample if is_enough else cells).unique_counts().to_numpy() * 1.0
    rows = sizes.sum()
    return _Column(
        max(sizes @ (sizes - 1), 1) / max(rows * (rows - 1), 1),
        recurs=2 * len(sizes) <= rows and not names_person(name),
        may_count=len(sizes) > 1 and _may_count(_numbers(cells)),
    )


def _never_repeat(table: Table, without: str) -> bool:
    frame = pl.DataFrame(
        {str(at): cells for at, (n, cells) in enumerate(table.items()) if n != without}
    )
    return all(part.n_unique() == part.height for part in (frame.head(_SAMPLED_ROWS), frame))

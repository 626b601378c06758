"""Detect a table of counts that was uploaded as if each row were one person.

Such a table has a row for each combination of categories, and a column that says how many people
have it. Read as people, it has one row for every group and decision, and so shows no gap
(statistics.md, "Guessing counts").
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

_MIN_EXPECTED_REPEATS = 7
"""How many pairs of identical rows chance must predict before having none is evidence of counts. A
table of people then has none only once in e⁷ ≈ 1,100 times."""
_MAX_NUMERIC_CATEGORIES = 120
"""The most distinct numbers that a column may have and still be a category, such as ages or years.
A column with more is an *amount*."""
_SAMPLED_ROWS = 2_000
"""The size of the sample that a column is first judged on, which trades accuracy for speed."""


@dataclass(frozen=True)
class _ColumnProfile:
    """What the test needs to know about one column."""

    match_chance: float
    """The chance that two random rows have the same value."""
    recurs: bool
    """Whether its values recur, as a category's do."""
    may_be_counts: bool
    """Whether its values vary and could be numbers of people."""


def refuse_undeclared_counts(table: Table, declared: Collection[str]) -> None:
    """Refuse a table that seems to hold counts, and ask for `count_column`.

    That is a table of categories whose combinations never repeat, beside one column of whole
    numbers. The `declared` columns, which the upload's fields mention, are never taken for counts.
    """
    amount_may_be_counts: dict[str, bool] = {}
    for name, cells in table.items():
        numbers = _sampled_numbers(cells)
        if (
            numbers is not None
            and len(np.unique(numbers)) > _MAX_NUMERIC_CATEGORIES
            and not names_key(name)
        ):
            amount_may_be_counts[name] = _may_be_counts(numbers)
            if len(amount_may_be_counts) > 1 or not amount_may_be_counts[name]:
                return  # Nearly every table of people leaves here, at little cost.
    columns = {
        name: _profile(name, cells, name in amount_may_be_counts) for name, cells in table.items()
    }
    non_categories = [
        name
        for name, column in columns.items()
        if name in amount_may_be_counts or not column.recurs
    ]
    if len(non_categories) > 1:
        return
    pairs = height(table) * (height(table) - 1) / 2
    chance_of_all = float(np.prod([column.match_chance for column in columns.values()]))
    for name in sorted(non_categories or columns, key=names_count, reverse=True):
        if name in declared or not columns[name].may_be_counts:
            continue
        expected_repeats = pairs * chance_of_all / columns[name].match_chance
        is_suspect = names_count(name) or expected_repeats >= _MIN_EXPECTED_REPEATS
        if is_suspect and _never_repeat(table, name):
            raise InputError(
                f"count_column: each row seems to stand for the number of people in {quote(name)}, "
                f"since no combination of the other columns repeats. If so, give "
                f"count_column={json.dumps(name, ensure_ascii=False)[1:-1]}. If each row is one "
                "person, name that column in include."
            )


def _sampled_numbers(cells: pl.Series) -> Floats | None:
    """Return the numbers in a sample of the column, or None unless most cells are numbers."""
    cells = cells.gather(sample_rows(len(cells), _SAMPLED_ROWS))
    numbers = cells.cast(pl.String).str.replace_all(r"[,'\s]", "").cast(pl.Float64, strict=False)
    return numbers.drop_nulls().to_numpy() if 2 * numbers.count() > len(cells) else None


def _may_be_counts(numbers: Floats | None) -> bool:
    """Return whether these are whole, non-negative numbers, and not just 0 and 1."""
    return numbers is not None and bool(
        (numbers >= 0).all() and (numbers == numbers.round()).all() and numbers.max() > 1
    )


def _profile(name: str, cells: pl.Series, is_amount: bool) -> _ColumnProfile:
    """Measure how often a column's values repeat, and whether they could be counts.

    A sample is enough for a column of few values, and for an amount, which is never a category.
    """
    sample = cells.gather(sample_rows(len(cells), _SAMPLED_ROWS))
    sample_is_enough = is_amount or 4 * sample.n_unique() < len(sample)
    sizes = (sample if sample_is_enough else cells).unique_counts().to_numpy().astype(float)
    rows = sizes.sum()
    return _ColumnProfile(
        max(sizes @ (sizes - 1), 1) / max(rows * (rows - 1), 1),
        recurs=2 * len(sizes) <= rows and not names_person(name),
        may_be_counts=len(sizes) > 1 and _may_be_counts(_sampled_numbers(cells)),
    )


def _never_repeat(table: Table, without: str) -> bool:
    """Return whether all the rows differ, even with the column `without` left out."""
    frame = pl.DataFrame(
        {str(index): cells for index, (name, cells) in enumerate(table.items()) if name != without}
    )
    # The top rows are tried first, because they usually show a repeat at little cost.
    return all(part.n_unique() == part.height for part in (frame.head(_SAMPLED_ROWS), frame))

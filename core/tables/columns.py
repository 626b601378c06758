"""Read whole columns by the rules that `core.tables.cells` has for one cell.

A *spelling* is the exact text of a cell. Each distinct spelling is parsed only once, for speed. A
*key* is a spelling's normal form, so `Yes` and ` yes` are two spellings with one key.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
import polars as pl

from core.arrays import Floats, Ints
from core.tables.cells import (
    LARGEST,
    Rule,
    category_key,
    is_stated_missing,
    means_no_number,
    missing_numbers,
    read_number,
    value_key,
)

Table = dict[str, pl.Series]
"""A table, as its columns by name. The names of the series themselves are not used, because polars
reads some names as patterns."""
T = TypeVar("T")
U = TypeVar("U")
_MANY_ROWS = 100_000
"""The number of rows from which threads and approximate counts are worth their overhead."""
_MAX_THREADS = 4
"""The most columns that are worked on at once. Each thread holds a few copies of its column, and
more threads than this mostly wait for the interpreter."""


def height(table: Table) -> int:
    """Return the number of rows in a table."""
    return len(next(iter(table.values()), ()))


def take(table: Table, rows: Ints) -> Table:
    """Return the rows of a table that have these indices."""
    index = pl.Series(rows)
    if len(rows) < _MANY_ROWS:
        return {name: column.gather(index) for name, column in table.items()}
    # Gathering from a column that is in pieces takes ten times as long.
    return map_columns(lambda _, column: column.rechunk().gather(index), table)


def map_columns(work: Callable[[str, T], U], columns: Mapping[str, T]) -> dict[str, U]:
    """Return `work(name, column)` for each column, by name.

    It runs on several threads, since polars uses only one for a single column. If several columns
    fail, the first one's error is raised.
    """
    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MAX_THREADS)) as threads:
        return dict(zip(columns, threads.map(work, columns, columns.values()), strict=True))


def roughly_distinct(column: pl.Series) -> int:
    """Return the number of distinct values in a column: to within about 1% if it is long."""
    return column.n_unique() if len(column) < _MANY_ROWS else cast(int, column.approx_n_unique())


def spellings(column: pl.Series) -> tuple[list[str], Ints]:
    """Return a column's distinct cells as text, and each row's index among them.

    A null cell is given as the empty string.
    """
    if not isinstance(column.dtype, pl.Categorical):
        column = column.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    codes = column.to_physical()
    present = column.unique().drop_nulls()
    present_codes = present.to_physical().to_numpy()
    null_code = int(present_codes.max(initial=0)) + 1
    index_of_code = np.full(null_code + 1, len(present), dtype=np.int32)
    index_of_code[present_codes] = np.arange(len(present))
    texts: list[str] = present.to_list()
    if column.has_nulls():
        return [*texts, ""], index_of_code[codes.fill_null(null_code).to_numpy()]
    return texts, index_of_code[codes.to_numpy()]


@dataclass(frozen=True)
class Values:
    """A column of a few values, such as a label, with the spellings of each value united."""

    keys: list[str]
    """Each distinct value's key, in sorted order. `names` and `counts` follow this order."""
    names: list[str]
    """Each value's most common spelling."""
    counts: list[int]
    """The number of rows with each value."""
    codes: Ints
    """Each row's index in `keys`."""


def read_values(column: pl.Series) -> Values:
    """Find a column's distinct values, counting spellings with the same key as one value."""
    texts, codes = spellings(column)
    counts = np.bincount(codes, minlength=len(texts))
    text_keys = [value_key(text) for text in texts]
    names: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for index in sorted(range(len(texts)), key=lambda index: (-counts[index], texts[index])):
        names.setdefault(text_keys[index], texts[index].strip())
        totals[text_keys[index]] += int(counts[index])
    keys = sorted(names)
    index_of_key = {key: index for index, key in enumerate(keys)}
    recode = np.array([index_of_key[key] for key in text_keys], dtype=np.int32)
    return Values(keys, [names[key] for key in keys], [totals[key] for key in keys], recode[codes])


@dataclass(frozen=True)
class Numbers:
    """A column read as numbers, with a record of the cells that were not plain numbers."""

    values: Floats
    """Each row's number, or NaN if it is missing or unreadable."""
    strays: int = 0
    """How many cells held a stray word: text that is neither a number nor a word for missing."""
    unusual: Ints | None = None
    """The indices of rows whose text says more than their value, such as `$5` or a stray word."""


def read_numbers(column: pl.Series, rule: Rule) -> Numbers:
    """Read a column as numbers, or its dates as days since 1970.

    Polars reads the plain cells quickly, and the others are parsed in Python.
    """
    if column.dtype.is_numeric():
        return Numbers(_plain_values(column, rule))
    column = column.cast(pl.String)
    plain = _read_plain(column, rule)
    values = _plain_values(plain, rule)
    if plain.null_count() == column.null_count():
        return Numbers(values)
    other_rows = (plain.is_null() & column.is_not_null()).arg_true().to_numpy()
    texts, codes = spellings(column.gather(other_rows))
    parsed = np.array([read_number(text, rule) for text in texts])
    values[other_rows] = parsed[codes]
    unread = np.flatnonzero(np.isnan(parsed))
    stray = [index for index in unread if not means_no_number(texts[index], rule)]
    blank = [index for index in unread if not category_key(texts[index])]
    return Numbers(values, int(np.isin(codes, stray).sum()), other_rows[~np.isin(codes, blank)])


def _plain_values(numbers: pl.Series, rule: Rule) -> Floats:
    """Return a numeric column within `LARGEST`, with NaN for nulls and the rule's `missing`."""
    values: Floats = np.clip(numbers.cast(pl.Float64).to_numpy(), -LARGEST, LARGEST)
    if rule.missing:
        # A code such as -99.9 is rounded in a column of single precision.
        precision = pl.Float32 if numbers.dtype == pl.Float32 else pl.Float64
        codes = pl.Series(missing_numbers(rule), dtype=precision).to_numpy()
        values[np.isin(values, codes)] = np.nan
    return values


def without_missing(column: pl.Series, rule: Rule) -> pl.Series:
    """Return a column of text with null in place of each of the rule's `missing` values."""
    if not rule.missing:
        return column
    texts, codes = spellings(column)
    is_missing = np.array([is_stated_missing(text, rule) for text in texts], dtype=bool)
    return column.set(pl.Series(is_missing[codes]), None)


def _read_plain(column: pl.Series, rule: Rule) -> pl.Series:
    """Parse the cells that polars reads just as `read_number` would, and leave the others null."""
    if rule.kind == "date":
        # Such as `2024-12-31 14:30:00`.
        iso = column.str.contains(r"^[12]\d{3}-\d\d-\d\d \d\d:\d\d:[0-5]\d$")
        moments = column.set(~iso.fill_null(False), None).str.to_datetime(
            "%Y-%m-%d %H:%M:%S", strict=False, cache=False
        )
        return moments.dt.epoch("s") / 86_400
    if rule.decimal == ",":
        # A point becomes `_` so that its cell fails to parse here: it may separate thousands.
        column = column.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    return column.cast(pl.Float64, strict=False)

"""Read whole columns as `cells` reads one cell, visiting each distinct spelling once."""

from collections import Counter
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
import polars as pl

from core.arrays import Floats, Ints
from core.tables.cells import (
    Rule,
    category_key,
    means_no_number,
    read_number,
    value_key,
)

Table = dict[str, pl.Series]
"""Columns by name. The series' own names are not used: polars reads some names as patterns."""
T = TypeVar("T")
U = TypeVar("U")
_MANY_ROWS = 100_000
_MOST_THREADS = 4
"""Each holds a few copies of its column, and more than this mostly wait for the interpreter."""


def height(table: Table) -> int:
    return len(next(iter(table.values()), ()))


def take(table: Table, rows: Ints) -> Table:
    index = pl.Series(rows)
    if len(rows) < _MANY_ROWS:
        return {name: column.gather(index) for name, column in table.items()}
    # Gathering from a column that is in pieces takes ten times as long.
    return map_columns(lambda _, column: column.rechunk().gather(index), table)


def map_columns(work: Callable[[str, T], U], columns: Mapping[str, T]) -> dict[str, U]:
    """On several threads, since polars works on one column with one. Errors come in order."""
    with ThreadPoolExecutor(min(pl.thread_pool_size(), _MOST_THREADS)) as threads:
        return dict(zip(columns, threads.map(work, columns, columns.values()), strict=True))


def roughly_distinct(column: pl.Series) -> int:
    """How many values it has. In a long column, to within about 1%."""
    return column.n_unique() if len(column) < _MANY_ROWS else cast(int, column.approx_n_unique())


def spellings(column: pl.Series) -> tuple[list[str], Ints]:
    """The distinct cells as text, and each row's place among them. Null is the empty string."""
    if not isinstance(column.dtype, pl.Categorical):
        column = column.cast(pl.String).cast(pl.Categorical(pl.Categories.random()))
    codes = column.to_physical()
    present = column.unique().drop_nulls()
    places = present.to_physical().to_numpy()
    null = int(places.max(initial=0)) + 1
    position = np.full(null + 1, len(present), dtype=np.int32)
    position[places] = np.arange(len(present))
    texts: list[str] = present.to_list()
    if column.has_nulls():
        return [*texts, ""], position[codes.fill_null(null).to_numpy()]
    return texts, position[codes.to_numpy()]


@dataclass(frozen=True)
class Values:
    """A column of a few values, such as a label, with the spellings of each value united."""

    keys: list[str]
    names: list[str]
    """Each value's most common spelling."""
    counts: list[int]
    codes: Ints
    """Each row's place in `keys`."""


def read_values(column: pl.Series) -> Values:
    texts, codes = spellings(column)
    counts = np.bincount(codes, minlength=len(texts))
    text_keys = [value_key(text) for text in texts]
    names: dict[str, str] = {}
    totals: Counter[str] = Counter()
    for place in sorted(range(len(texts)), key=lambda place: (-counts[place], texts[place])):
        names.setdefault(text_keys[place], texts[place].strip())
        totals[text_keys[place]] += int(counts[place])
    keys = sorted(names)
    position = {key: place for place, key in enumerate(keys)}
    recode = np.array([position[key] for key in text_keys], dtype=np.int32)
    return Values(keys, [names[key] for key in keys], [totals[key] for key in keys], recode[codes])


@dataclass(frozen=True)
class Numbers:
    values: Floats
    """NaN where missing."""
    strays: int = 0
    """The cells that held a stray word."""
    unusual: Ints | None = None
    """The rows whose text says more than their value does, such as `$5` or a stray word."""


def read_numbers(column: pl.Series, rule: Rule) -> Numbers:
    if column.dtype.is_numeric():
        values = column.cast(pl.Float64).to_numpy()
        return Numbers(np.where(np.isinf(values), np.nan, values))
    column = column.cast(pl.String)
    quick = _read_plain(column, rule)
    values = quick.to_numpy()
    values = np.where(np.isinf(values), np.nan, values)
    if quick.null_count() == column.null_count():
        return Numbers(values)
    rest = (quick.is_null() & column.is_not_null()).arg_true().to_numpy()
    texts, codes = spellings(column.gather(rest))
    read = np.array([read_number(text, rule) for text in texts])
    values[rest] = read[codes]
    unread = np.flatnonzero(np.isnan(read))
    stray = [place for place in unread if not means_no_number(texts[place])]
    blank = [place for place in unread if not category_key(texts[place])]
    return Numbers(values, int(np.isin(codes, stray).sum()), rest[~np.isin(codes, blank)])


def _read_plain(column: pl.Series, rule: Rule) -> pl.Series:
    """The cells that polars reads just as `read_number` would, and null for the others."""
    if rule.kind == "date":
        iso = column.str.contains(r"^[12]\d{3}-\d\d-\d\d \d\d:\d\d:[0-5]\d$")
        moments = column.set(~iso.fill_null(False), None).str.to_datetime(
            "%Y-%m-%d %H:%M:%S", strict=False, cache=False
        )
        return moments.dt.epoch("s") / 86_400
    if rule.decimal == ",":
        column = column.str.replace(".", "_", literal=True).str.replace(",", ".", literal=True)
    return column.cast(pl.Float64, strict=False)

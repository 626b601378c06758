"""Guess from a sample of one column whether it holds numbers, dates or categories.

The guess is a `Rule`, which says how to read each cell. That includes the column's *convention*:
its decimal mark, or its order of day and month. A *reading* is one possible value of a cell, and a
cell such as `1,234` or `01/02/2024` is *ambiguous* because it has two. A `sample` maps the text of
each sampled cell to the number of times that it was drawn.
"""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

import numpy as np
import polars as pl

from core.arrays import sample_rows
from core.tables.cells import (
    Rule,
    category_key,
    date_readings,
    fold,
    means_no_number,
    number_readings,
    split_bound,
)
from core.tables.workbook import LEADING_ZERO

SAMPLE_SIZE = 2_000
"""How many cells of a column are sampled. More would show rarer kinds of cell, and take longer."""
AMBIGUOUS_NUMBER = r"^\D*[1-9]\d?\d?[.,]\d{3}\D*$"
"""Matches `1,234` and `$12.500`, whose mark may be a decimal mark or separate thousands."""
_UNIT = re.compile(r".*\d( ?[a-z/°]+)")
"""Matches a number with a unit, such as `70 kg`, `30km/h` or `21°c`, and captures the unit."""
_LETTERED_CODE = re.compile(r"\s*[A-Za-z]\d+(\.\d+)?\s*")
"""Matches a code of one letter and a number, such as the diagnoses `V57` and `E11.9`."""
_MAX_NUMERIC_CLASSES = 10
"""The most distinct numbers that may be a few classes. A column with more holds amounts."""


@dataclass(frozen=True)
class Guess:
    """How a column should be read, judged by that column alone."""

    rule: Rule
    sample: dict[str, int]
    """Some of the column's filled cells, and how often each was drawn. It is empty for a column of
    numbers that the file itself types as numbers."""
    settled: bool = True
    """Whether the sample is free of ambiguous cells, so that the convention does not matter."""
    shows_convention: bool = False
    """Whether some cells reveal the convention, as `0,5` and `31/01/2024` do."""


def na_is_code(spellings: Iterable[str]) -> bool:
    """Return whether `NA` stands among other short codes in capitals, as in EU, NA, APAC.

    It is then a value, and not a word for missing.
    """
    texts = {text.strip() for text in spellings}
    others = [text for text in texts if category_key(text)]
    return (
        "NA" in texts
        and all(re.fullmatch("[A-Z]{2,5}", text) for text in others)
        and (not {text.casefold() for text in others} <= {"yes", "no", "true", "false"})
        and any(len(text) == 2 for text in others)
    )


def _sample_cells(cells: pl.Series) -> pl.Series:
    """Return a repeatable sample of the column's cells that are not null."""
    cells = cells.drop_nulls()
    return cells.gather(sample_rows(len(cells), SAMPLE_SIZE))


def guess_column(cells: pl.Series, *, categorical: bool = False, numeric: bool = False) -> Guess:
    """Guess how to read a column. `categorical` or `numeric` says what kind it must be."""
    drawn = _sample_cells(cells)
    if cells.dtype.is_numeric() and not categorical:
        return Guess(Rule("number", bounds=True), {})
    drawn = drawn.cast(pl.String)
    sample = Counter(drawn.to_list())
    as_category = Guess(Rule("category", na_is_value="NA" in sample and na_is_code(sample)), sample)
    if categorical:
        return as_category
    if numeric:
        return _guess_numbers(cells, drawn, sample, _common_unit(sample))
    unit = ""
    if drawn.cast(pl.Float64, strict=False).has_nulls():  # Not all are plain numbers.
        filled = {text: count for text, count in sample.items() if not means_no_number(text)}
        numbers = {text for text in filled if number_readings(text)}
        if len(numbers) > _MAX_NUMERIC_CLASSES:
            numbers |= {text for text in filled.keys() - numbers if _is_bound(text)}
        if _has_lettered_codes(filled):
            return as_category
        if not _is_mostly_readable(filled, numbers):
            if _is_mostly_readable(filled, {text for text in filled if date_readings(text)}):
                return _guess_dates(cells, sample)
            unit = _common_unit(filled)
            if not unit:
                return as_category
    if _has_leading_zero(cells):
        return as_category
    return _guess_numbers(cells, drawn, sample, unit)


def _is_bound(text: str) -> bool:
    """Return whether a cell is a bound on a number, such as `<400` or `90+`."""
    return bool((bound := split_bound(text)) and number_readings(bound[1]))


def _has_lettered_codes(sample: dict[str, int]) -> bool:
    """Return whether the sample has recurring codes, such as the diagnosis V57 among 250 and 428.

    A code must recur to count, since a typing mistake does not.
    """
    recurs = 2 * len(sample) <= sum(sample.values())
    return recurs and any(n > 1 and _LETTERED_CODE.fullmatch(text) for text, n in sample.items())


def _is_mostly_readable(sample: dict[str, int], readable: set[str]) -> bool:
    """Return whether the cells outside `readable` are few enough to be stray words.

    Otherwise they are categories in their own right.
    """
    total = sum(sample.values())
    readable_cells = sum(sample[text] for text in readable)
    few_strays = total - readable_cells <= max(1, 0.05 * total) and readable_cells > 2
    few_words = len(sample) - len(readable) <= 3 and len(readable) > 30
    return total == readable_cells or few_strays or few_words


def _common_unit(sample: dict[str, int]) -> str:
    """Return the unit, such as `kg`, that follows the sample's numbers, or "" if there is none."""
    units = Counter(match[1] for text in sample if (match := _UNIT.fullmatch(fold(text))))
    unit = max(units, key=units.__getitem__, default="")
    numbers = {text for text in sample if unit and number_readings(text, unit)}
    return (
        unit if len(numbers) > _MAX_NUMERIC_CLASSES and _is_mostly_readable(sample, numbers) else ""
    )


def _has_leading_zero(cells: pl.Series) -> bool:
    """Return whether any cell is like `007`, which makes the column one of codes."""
    # Only cells that start with a zero and a digit, or with padding, need the slower pattern.
    # In ASCII, ":" comes just after "9", and "!" just after the space.
    suspects = cells.filter((cells >= "00") & (cells < "0:") | (cells < "!"))
    return bool(suspects.str.contains(LEADING_ZERO).any())


def _guess_numbers(cells: pl.Series, drawn: pl.Series, sample: dict[str, int], unit: str) -> Guess:
    """Guess the decimal mark of a column of numbers, by a vote of the cells with one reading.

    `cells` is the whole column, which is searched if the `drawn` cells do not show the mark.
    """

    def with_unambiguous_mark(column: pl.Series) -> pl.Series:
        return column.filter(column.str.contains("[.,]") & ~column.str.contains(AMBIGUOUS_NUMBER))

    ambiguous = bool(drawn.str.contains(AMBIGUOUS_NUMBER).any())
    evidence = with_unambiguous_mark(drawn)
    if ambiguous and evidence.is_empty():
        evidence = with_unambiguous_mark(cells)
    readings = (number_readings(text, unit) for text in evidence.head(50))
    votes = Counter(next(iter(marks)) for marks in readings if len(marks) == 1)
    rule = Rule("number", decimal="," if votes[","] > votes["."] else ".", unit=unit, bounds=True)
    return Guess(rule, sample, settled=not ambiguous, shows_convention=bool(votes))


def _guess_dates(cells: pl.Series, sample: dict[str, int]) -> Guess:
    """Guess the order of day and month in a column of dates, by a vote of those
    with one reading."""
    readings = [date_readings(text) for text in sample]
    ambiguous = [by_order for by_order in readings if len(set(by_order.values())) == 2]
    if ambiguous and all(len(by_order) != 1 for by_order in readings):
        readings = [date_readings(text) for text in cells.drop_nulls().unique().head(100_000)]
    votes = Counter(next(iter(by_order)) for by_order in readings if len(by_order) == 1)
    if not votes and len(ambiguous) > 2:  # Monthly dates: the part that is always 1 is the day.
        for day_first in (True, False):
            days = np.array(
                [int(by_order[day_first]) for by_order in ambiguous], dtype="datetime64[D]"
            )
            if (days == days.astype("datetime64[M]")).all():
                votes[day_first] = 1
    rule = Rule("date", day_first=votes[True] > votes[False], last_year=_last_year(sample))
    return Guess(rule, sample, settled=not ambiguous, shows_convention=len(votes) == 1)


def _last_year(sample: dict[str, int]) -> int:
    """Return the latest year that a two-digit year in this column can mean.

    The dates should form one run that does not start in the future, so the century turns in the
    middle of the widest gap between their two-digit years.
    """
    this_year = date.today().year
    # A date has a two-digit year if its reading depends on the century.
    days = [
        next(iter(in_1900s.values()))
        for text in sample
        if (in_1900s := date_readings(text, 1999)) != date_readings(text, 2099) and in_1900s
    ]
    if not days:
        return Rule.last_year
    years_since_1970 = np.array(days).astype("datetime64[D]").astype("datetime64[Y]").astype(int)
    two_digit_years = np.unique(years_since_1970) + 70
    gaps = np.diff(two_digit_years, prepend=two_digit_years[-1] - 100)
    first_year = this_year - (this_year - int(two_digit_years[gaps.argmax()])) % 100
    return first_year + 99 - int(gaps.max()) // 2

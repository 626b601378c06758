"""What a column's own cells say of its type, its decimal mark and its order of day and month."""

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
from core.tables.columns import roughly_distinct
from core.tables.headings import names_birth, names_code, names_postcode
from core.tables.workbook import LEADING_ZERO

SAMPLE = 2_000
EITHER_MARK = r"^\D*[1-9]\d?\d?[.,]\d{3}\D*$"
_UNIT = re.compile(r".*\d( ?[a-z/°]+)")
_LETTERED_CODE = re.compile(r"\s*[A-Za-z]\d+(\.\d+)?\s*")
_FEWEST_AMOUNTS = 10
"""A column with more distinct numbers than this holds amounts, and not a few classes."""


@dataclass(frozen=True)
class Guess:
    rule: Rule
    sample: dict[str, int]
    """Some of the column's filled cells, and how often each was drawn."""
    settled: bool = True
    """False while the decimal mark or the order of day and month is open."""
    shows_convention: bool = False


def na_is_code(spellings: Iterable[str]) -> bool:
    """Whether `NA` stands among other short codes in capitals, as in EU, NA, APAC."""
    texts = {text.strip() for text in spellings}
    others = [text for text in texts if category_key(text)]
    return (
        "NA" in texts
        and all(re.fullmatch("[A-Z]{2,5}", text) for text in others)
        and (not {text.casefold() for text in others} <= {"yes", "no", "true", "false"})
        and any(len(text) == 2 for text in others)
    )


def _draw(cells: pl.Series) -> pl.Series:
    cells = cells.drop_nulls()
    return cells.gather(sample_rows(len(cells), SAMPLE))


def guess_column(name: str, cells: pl.Series, categorical: bool) -> Guess:
    drawn = _draw(cells)
    categorical = categorical or names_postcode(name)
    # A code that nearly every row has to itself is an identifier, and is found later.
    categorical = categorical or (names_code(name) and 2 * roughly_distinct(cells) <= len(cells))
    if cells.dtype.is_numeric() and not categorical:
        return Guess(Rule("number", bounds=True), {})
    drawn = drawn.cast(pl.String)
    sample = Counter(drawn.to_list())
    category = Guess(Rule("category", na_is_value="NA" in sample and na_is_code(sample)), sample)
    if categorical:
        return category
    unit = ""
    if drawn.cast(pl.Float64, strict=False).has_nulls():
        filled = {text: count for text, count in sample.items() if not means_no_number(text)}
        numbers = {text for text in filled if number_readings(text)}
        if len(numbers) > _FEWEST_AMOUNTS:
            numbers |= {text for text in filled.keys() - numbers if _is_bound(text)}
        if _has_lettered_codes(filled):
            return category
        if not _mostly(filled, numbers):
            if _mostly(filled, {text for text in filled if date_readings(text)}):
                return _guess_dates(name, cells, sample)
            unit = _common_unit(filled)
            if not unit:
                return category
    if _has_leading_zero(cells):
        return category
    return _guess_numbers(cells, drawn, sample, unit)


def _is_bound(text: str) -> bool:
    return bool((bound := split_bound(text)) and number_readings(bound[1]))


def _has_lettered_codes(sample: dict[str, int]) -> bool:
    """Such as the diagnosis V57 among 250 and 428. A slip of the finger does not recur."""
    recurs = 2 * len(sample) <= sum(sample.values())
    return recurs and any(n > 1 and _LETTERED_CODE.fullmatch(text) for text, n in sample.items())


def _mostly(sample: dict[str, int], readable: set[str]) -> bool:
    """Whether the cells outside `readable` are strays, and not categories in their own right."""
    total, good = sum(sample.values()), sum(sample[text] for text in readable)
    few_strays = total - good <= max(1, 0.05 * total) and good > 2
    few_words = len(sample) - len(readable) <= 3 and len(readable) > 30
    return total == good or few_strays or few_words


def _common_unit(sample: dict[str, int]) -> str:
    units = Counter(found[1] for text in sample if (found := _UNIT.fullmatch(fold(text))))
    unit = max(units, key=units.__getitem__, default="")
    numbers = {text for text in sample if unit and number_readings(text, unit)}
    return unit if len(numbers) > _FEWEST_AMOUNTS and _mostly(sample, numbers) else ""


def _has_leading_zero(cells: pl.Series) -> bool:
    """Only cells that start with a zero and a digit, or with padding, need the slower pattern."""
    suspects = cells.filter((cells >= "00") & (cells < "0:") | (cells < "!"))
    return bool(suspects.str.contains(LEADING_ZERO).any())


def _guess_numbers(cells: pl.Series, drawn: pl.Series, sample: dict[str, int], unit: str) -> Guess:
    def telling(column: pl.Series) -> pl.Series:
        return column.filter(column.str.contains("[.,]") & ~column.str.contains(EITHER_MARK))

    ambiguous = bool(drawn.str.contains(EITHER_MARK).any())
    evidence = telling(drawn)
    if ambiguous and evidence.is_empty():
        evidence = telling(cells)
    readings = (number_readings(text, unit) for text in evidence.head(50))
    votes = Counter(next(iter(marks)) for marks in readings if len(marks) == 1)
    rule = Rule("number", decimal="," if votes[","] > votes["."] else ".", unit=unit, bounds=True)
    return Guess(rule, sample, settled=not ambiguous, shows_convention=bool(votes))


def _guess_dates(name: str, cells: pl.Series, sample: dict[str, int]) -> Guess:
    readings = [date_readings(text) for text in sample]
    ambiguous = [both for both in readings if len(set(both.values())) == 2]
    if ambiguous and all(len(both) != 1 for both in readings):
        readings = [date_readings(text) for text in cells.drop_nulls().unique().head(100_000)]
    votes = Counter(next(iter(one)) for one in readings if len(one) == 1)
    if not votes and len(ambiguous) > 2:  # Monthly dates: the part that is always 1 is the day.
        for day_first in (True, False):
            days = np.array([int(both[day_first]) for both in ambiguous], dtype="datetime64[D]")
            if (days == days.astype("datetime64[M]")).all():
                votes[day_first] = 1
    rule = Rule("date", day_first=votes[True] > votes[False], last_year=_last_year(name, sample))
    return Guess(rule, sample, settled=not ambiguous, shows_convention=len(votes) == 1)


def _last_year(name: str, sample: dict[str, int]) -> int:
    """Choose the century of two-digit years. Nobody is born in the future. Other dates should form
    one run, with its widest gap at the turn, and should not all lie in the future."""
    today = date.today().year
    if names_birth(name):
        return today
    days = [
        next(iter(early.values()))
        for text in sample
        if (early := date_readings(text, 1999)) != date_readings(text, 2099) and early
    ]
    if not days:
        return Rule.last_year
    years = (
        np.unique(np.array(days).astype("datetime64[D]").astype("datetime64[Y]").astype(int)) + 70
    )
    gaps = np.diff(years, prepend=years[-1] - 100)
    first = today - (today - int(years[gaps.argmax()])) % 100
    return first + 99 - int(gaps.max()) // 2

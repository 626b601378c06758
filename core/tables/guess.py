"""What a column's own cells say of its type, its decimal mark and its order of day and month."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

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
)
from core.tables.workbook import LEADING_ZERO

SAMPLE = 2_000
EITHER_MARK = r"^\D*[1-9]\d?\d?[.,]\d{3}\D*$"
_UNIT = re.compile(r".*\d( ?[a-z/°]+)")
_POSTCODE_NAME = re.compile(r"(.*[ _-])?(zip|post(al)?[ _-]?code|zip[ _-]?code|plz)")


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
    categorical = categorical or bool(_POSTCODE_NAME.fullmatch(fold(name)))
    if cells.dtype.is_numeric() and not categorical:
        return Guess(Rule("number"), {})
    drawn = drawn.cast(pl.String)
    sample = Counter(drawn.to_list())
    category = Guess(Rule("category", na_is_value="NA" in sample and na_is_code(sample)), sample)
    if categorical:
        return category
    unit = ""
    if drawn.cast(pl.Float64, strict=False).has_nulls():
        filled = {text: count for text, count in sample.items() if not means_no_number(text)}
        if not _mostly(filled, {text for text in filled if number_readings(text)}):
            if _mostly(filled, {text for text in filled if date_readings(text)}):
                return _guess_dates(cells, sample)
            unit = _common_unit(filled)
            if not unit:
                return category
    if _has_leading_zero(cells):
        return category
    return _guess_numbers(cells, drawn, sample, unit)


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
    return unit if len(numbers) > 10 and _mostly(sample, numbers) else ""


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
    rule = Rule("number", decimal="," if votes[","] > votes["."] else ".", unit=unit)
    return Guess(rule, sample, settled=not ambiguous, shows_convention=bool(votes))


def _guess_dates(cells: pl.Series, sample: dict[str, int]) -> Guess:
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
    rule = Rule("date", day_first=votes[True] > votes[False])
    return Guess(rule, sample, settled=not ambiguous, shows_convention=len(votes) == 1)

"""Read one cell of a table as a number, a date or a category.

Training and prediction both read cells through this module, so they always agree. A *reading* is
one possible value of a cell: `1,234` and `01/02/2024` each have two, and the column's `Rule`
chooses between them. A *key* is a cell's text in the normal form in which values are compared.

The regular expressions here are matched against text that `fold` has put in lower case.
"""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import lru_cache
from typing import Annotated, Literal

from pydantic import Field

Cell = str | float | int | bool | None
DecimalMark = Literal[".", ","]

BLANKS = frozenset({"", "?"})
"""Cells that always mean a missing value."""
MISSING_WORDS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "nat", "null"})
"""Words that usually mean missing. `None` is not among them: it is often a real answer."""
SQL_NULL = "\\n"
r"""The `\N` that databases export for a missing value, in lower case. To a model it is a
category."""
LARGEST = 1e60
"""The largest size of a number. Infinity, and any number beyond this, is read as this. It is past
what single precision tells apart, and its fourth power is still finite in double precision."""


@dataclass(frozen=True)
class Rule:
    """How the cells of one column are read.

    The fields after `kind` settle what a single cell leaves ambiguous.
    """

    kind: Literal["number", "date", "category"]
    decimal: DecimalMark = "."
    """The decimal mark, for ambiguous cells such as `1,234` and `1.234`. A cell with only one
    reading gets it under either mark."""
    unit: str = ""
    """A word that follows the column's numbers, such as `kg`."""
    day_first: bool = False
    """Whether an ambiguous date such as `01/02/2024` has its day before its month."""
    na_is_value: bool = False
    """Whether `NA` is a real category, such as North America, and not a missing value."""
    bounds: bool = False
    """Whether cells such as `<400` and `90+` are read as their bound, and not as unreadable."""
    last_year: int = 2049
    """The latest year that a two-digit year can mean."""
    missing: Annotated[tuple[str, ...], Field(exclude_if=lambda values: not values)] = ()
    """Values that the user says stand for nothing, such as a code 9999. They are read as blanks."""


def fold(text: str) -> str:
    """Return the text without differences of letter case, padding or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split()).casefold()


_DECIMAL = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.(\d+)|,(\d\d?))")
"""Matches `1.50`, `-2.0` and `1,5`, but not `01.5`, or `1,234`, which may be a thousand."""
_ESCAPED_FORMULA = ("'=", "'+", "'-", "'@")
"""The starts of cells in which an apostrophe keeps a spreadsheet from running a formula."""


def value_key(text: str) -> str:
    """Return the form in which labels, groups and categories are compared.

    `Yes` and ` yes` have the same key, and so do `1.0` and `1`. `01` and `1` do not.
    """
    key = fold(text)
    if key.startswith(_ESCAPED_FORMULA):
        key = key[1:]
    if number := _DECIMAL.fullmatch(key):
        key = f"{number[1]}.{(number[2] or number[3]).rstrip('0')}"
    return key.removesuffix(".")


def category_key(text: str, na_is_value: bool = False) -> str:
    """Return the cell's `value_key`, or the empty string if the cell means a missing value."""
    key = value_key(text)
    missing = key in BLANKS or (key in MISSING_WORDS and not (na_is_value and key == "na"))
    return "" if missing else key


_EXPONENT = r"(?:e[+-]?\d+)?"
"""Matches an optional exponent, such as the `e-3` of `1.5e-3`."""
_NUMBER = {
    ".": re.compile(rf"[+-]?(?:[1-9]\d?\d?(?:[, ']\d\d\d?)*[, ']\d{{3}}|\d*)(?:\.\d*)?{_EXPONENT}"),
    ",": re.compile(rf"[+-]?(?:[1-9]\d?\d?(?:[. ']\d{{3}})+|\d*)(?:,\d*)?{_EXPONENT}"),
}
"""The pattern of a number under each decimal mark.

With a point it matches `1,234.5`, `1 234`, `1'234`, the Indian `12,34,567` and `.5`. With a comma
it matches `1.234,5`, `1 234` and `0,5`.
"""
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
"""For each decimal mark, the translation that drops thousands separators and leaves a point."""
_SYMBOLS = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'", "$€£¥₹%"
)
"""The translation that makes typographic minus signs and apostrophes plain, and drops currency and
percent signs."""
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-|- (.+)")
"""Matches the negative numbers of accounts: `(12)`, `12-` and `- 12`."""
_INFINITY = re.compile(r"[+-]?(?:inf|infinity|∞|1\.#inf)")
"""Matches the ways in which programs write infinity."""
_MAX_NUMBER_CHARS = 400
"""How much of a cell is read as a number. It bounds the time spent matching a long text."""


def number_readings(text: str, unit: str = "") -> dict[str, float]:
    """Return the cell's value under each decimal mark that fits it, ignoring a final `unit`.

    `1,234` gives `{".": 1234, ",": 1.234}`. A cell that is not a number gives an empty dict.
    """
    text = fold(text[:_MAX_NUMBER_CHARS]).removesuffix(unit).translate(_SYMBOLS).strip()
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + negative[negative.lastindex or 0].strip()
    if _INFINITY.fullmatch(text):
        return dict.fromkeys(_NUMBER, -math.inf if text.startswith("-") else math.inf)
    readings = {}
    for mark, pattern in _NUMBER.items():
        if pattern.fullmatch(text):
            with suppress(ValueError):  # The pattern lets through a cell with no digit.
                readings[mark] = float(text.translate(_TO_PLAIN[mark]))
    return readings


_BOUND = re.compile(r"(?P<sign>[<>]=?|[≤≥]) ?(?P<after>.+)|(?P<before>.+?) ?(?:\+|(?:and|or) over)")
"""Matches a bound, such as `<400`, `>= 5`, `≤3`, `90+` or `65 and over`."""


def split_bound(text: str) -> tuple[str, str] | None:
    """Split a bound such as `<400` or `90+` into its sign and the text of its number.

    The sign is one of < ≤ > ≥. Return None for any other cell.
    """
    if not (match := _BOUND.fullmatch(fold(text[:_MAX_NUMBER_CHARS]))):
        return None
    sign = (match["sign"] or "≥").replace("<=", "≤").replace(">=", "≥")
    return sign, match["after"] or match["before"]


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
"""The first three letters of each month's English name."""
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[a-z]*)\.?"
"""Matches a month's name, such as `dec`, `dec.` or `december`."""
_YEAR = r"(?P<year>\d{4}|\d\d)"
"""Matches a year, such as `2024` or `24`."""
_TIME = (
    r"(?:(?:,? |:)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
    r" ?(?P<half>[ap]m)?"
    # A zone's offset is applied. A bare name such as EST can mean several, and is taken as UTC.
    r" ?(?:z|utc|[a-z]{2,3}t)? ?(?:(?P<zone>[+-]\d\d?)(?::?(?P<zone_minutes>\d\d))?)?)?"
)
"""Matches an optional time after a date: ` 14:30`, `, 2:30:15 pm` or `:14:30:00 +01:00`."""
_DATES = [
    re.compile(date + _TIME)
    for date in (
        rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<next>\d\d?)(?P=mark){_YEAR}",  # 31/12/2024, 12-31-24
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",  # 2024/12/31
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",  # 2024-12
        rf"(?:(?P<day>\d\d?)\.?[- ])?{_MONTH}[- ]{_YEAR}",  # 31 dec 2024, dec-24
        rf"(?P<day>\d\d?){_MONTH}{_YEAR}",  # 31dec2024
        rf"{_MONTH} (?P<day>\d\d?),? {_YEAR}",  # december 31, 2024
    )
]
"""The forms of date that are read, each with an optional time. The first that matches is used."""
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
"""Matches the start of an ISO 8601 date, such as `2024-12-31`."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
"""The moment from which dates are counted, in days."""


def _days_since_1970(moment: datetime) -> float:
    """Return a moment as days since 1970. One with no time zone is taken as UTC."""
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds() / 86_400


def date_readings(text: str, last_year: int = Rule.last_year) -> dict[bool, float]:
    """Return the cell's date, as days since 1970 in UTC, for each value of `day_first` that fits.

    `01/02/2024` has two different readings, `31/01/2024` has one, and `2024-01-31` has the same one
    twice. A cell that is not a date gives an empty dict.
    """
    text = fold(text)
    if _ISO_DATE.match(text):
        with suppress(ValueError):
            return dict.fromkeys(
                (True, False), _days_since_1970(datetime.fromisoformat(text.upper()))
            )
    parts = next((match.groupdict() for form in _DATES if (match := form.fullmatch(text))), None)
    if parts is None:
        return {}
    year = int(parts["year"])
    if year < 100:
        year = last_year - (last_year - year) % 100
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    minute = int(parts["minute"] or 0)
    second = int(parts["second"] or 0)
    zone = parts["zone"] or "+0"
    hours_ahead_of_utc = int(zone) + int(zone[0] + (parts["zone_minutes"] or "0")) / 60
    readings = {}
    for day_first in (True, False):
        day, month = parts.get("day") or "1", parts.get("month", "")
        if "first" in parts:
            day, month = parts["first"], parts["next"]
            if not day_first and parts["mark"] != ".":  # Dots go with day first everywhere.
                day, month = month, day
        with suppress(ValueError):
            month_number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
            local = _days_since_1970(datetime(year, month_number, int(day), hour, minute, second))
            readings[day_first] = local - hours_ahead_of_utc / 24
    return readings


def read_number(cell: Cell, rule: Rule) -> float:
    """Return a cell as a number, or a date as days since 1970. NaN means missing or unreadable."""
    value = _number_as_written(cell, rule)
    return math.nan if rule.missing and value in missing_numbers(rule) else value


def _number_as_written(cell: Cell, rule: Rule) -> float:
    """Return what `read_number` does, but with the rule's `missing` values read like any other."""
    if cell is None or (rule.kind == "date" and not isinstance(cell, str)):
        return math.nan
    if not isinstance(cell, str):
        return _within_largest(cell)
    if rule.kind == "date":
        dates = date_readings(cell, rule.last_year)
        return dates.get(rule.day_first, dates.get(not rule.day_first, math.nan))
    numbers = number_readings(cell, rule.unit)
    if not numbers and rule.bounds and (bound := split_bound(cell)):
        sign, number_text = bound
        value = _number_as_written(number_text, replace(rule, bounds=False))
        # `<400` must fall below a threshold of 400.
        return math.nextafter(value, {"<": -math.inf, ">": math.inf}.get(sign, value))
    return _within_largest(numbers.get(rule.decimal, next(iter(numbers.values()), math.nan)))


def _within_largest(number: float) -> float:
    """Return a number as a float whose size is at most `LARGEST`. NaN stays as it is."""
    if abs(number) > LARGEST:
        return LARGEST if number > 0 else -LARGEST
    return float(number)


@lru_cache(maxsize=1024)
def missing_numbers(rule: Rule) -> tuple[float, ...]:
    """Return those of the rule's `missing` values that it reads as numbers or dates."""
    numbers = (_number_as_written(text, rule) for text in rule.missing)
    return tuple(number for number in numbers if not math.isnan(number))


_PADDED_CODE = re.compile(r"0\d")
"""Matches the start of a code with a leading zero."""


def is_stated_missing(text: str, rule: Rule) -> bool:
    """Return whether a cell is one of the rule's `missing` values, in any spelling.

    Among categories, a code with a leading zero, such as `09`, is not the number 9.
    """
    if not rule.missing:
        return False
    key = value_key(text)
    if any(key == value_key(value) for value in rule.missing):
        return True
    if rule.kind == "category" and any(map(_PADDED_CODE.match, (key, *rule.missing))):
        return False
    return _number_as_written(text, rule) in missing_numbers(rule)


def read_category(cell: Cell, rule: Rule) -> str:
    """Return a cell's key as a category, or the empty string if it is missing."""
    if cell is None or is_stated_missing(str(cell), rule):
        return ""
    return category_key(str(cell), rule.na_is_value)


def means_no_number(text: str, rule: Rule | None = None) -> bool:
    """Return whether a cell in a column of numbers means "missing", and is not a stray word."""
    if rule and is_stated_missing(text, rule):
        return True
    return category_key(text) in ("", "-", "--", "none", SQL_NULL)

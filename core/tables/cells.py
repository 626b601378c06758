"""What one cell means. Training and prediction both read cells through this module."""

import math
import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Literal

Cell = str | float | int | bool | None
DecimalMark = Literal[".", ","]

BLANKS = frozenset({"", "?"})
MISSING_WORDS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "nat", "null"})
"""Words that usually mean missing. `None` is not among them: it is often a real answer."""
SQL_NULL = "\\n"
"""`\\N`, folded: what databases export for a missing value. To a model it is a category."""


@dataclass(frozen=True)
class Rule:
    """How a column's cells are read. The fields after `kind` settle what a cell cannot."""

    kind: Literal["number", "date", "category"]
    decimal: DecimalMark = "."
    """Decides `1,234` and `1.234`. A cell with only one reading gets it under either mark."""
    unit: str = ""
    """A word that follows the column's numbers, such as `kg`."""
    day_first: bool = False
    """Decides `01/02/2024`."""
    na_is_value: bool = False
    """`NA` is a code here, such as North America's."""
    bounds: bool = False
    """`<400` and `90+` are read as their bound, and not as stray words."""
    last_year: int = 2049
    """The latest year that two digits can mean."""


def fold(text: str) -> str:
    """Text without differences of letter case, padding or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\0", "").split()).casefold()


_DECIMAL = re.compile(r"(-?(?:0|[1-9]\d*))(?:\.(\d+)|,(\d\d?))")
_ESCAPED_FORMULA = ("'=", "'+", "'-", "'@")


def value_key(text: str) -> str:
    """The form in which labels, groups and categories are compared: `1.0` is `1`, `01` is not."""
    key = fold(text)
    if key.startswith(_ESCAPED_FORMULA):
        key = key[1:]
    if number := _DECIMAL.fullmatch(key):
        key = f"{number[1]}.{(number[2] or number[3]).rstrip('0')}"
    return key.removesuffix(".")


def category_key(text: str, na_is_value: bool = False) -> str:
    """`value_key`, or the empty string for a missing cell."""
    key = value_key(text)
    missing = key in BLANKS or (key in MISSING_WORDS and not (na_is_value and key == "na"))
    return "" if missing else key


_EXPONENT = r"(?:e[+-]?\d+)?"
_NUMBER = {
    ".": re.compile(rf"[+-]?(?:[1-9]\d?\d?(?:[, ']\d\d\d?)*[, ']\d{{3}}|\d*)(?:\.\d*)?{_EXPONENT}"),
    ",": re.compile(rf"[+-]?(?:[1-9]\d?\d?(?:[. ']\d{{3}})+|\d*)(?:,\d*)?{_EXPONENT}"),
}
_TO_PLAIN = {".": str.maketrans("", "", ", '"), ",": str.maketrans(",", ".", ". '")}
_SYMBOLS = str.maketrans(
    "\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'", "$€£¥₹%"
)
_NEGATIVE = re.compile(r"\((.+)\)|(.+)-|- (.+)")
_LONGEST_NUMBER = 400


def number_readings(text: str, unit: str = "") -> dict[str, float]:
    """The cell's value under each decimal mark that fits it."""
    text = fold(text[:_LONGEST_NUMBER]).removesuffix(unit).translate(_SYMBOLS).strip()
    if negative := _NEGATIVE.fullmatch(text):
        text = "-" + negative[negative.lastindex or 0].strip()
    readings = {}
    for mark, pattern in _NUMBER.items():
        if pattern.fullmatch(text):
            with suppress(ValueError):  # The pattern lets through a cell with no digit.
                readings[mark] = float(text.translate(_TO_PLAIN[mark]))
    return readings


_BOUND = re.compile(r"(?P<sign>[<>]=?|[≤≥]) ?(?P<after>.+)|(?P<before>.+?) ?(?:\+|(?:and|or) over)")


def split_bound(text: str) -> tuple[str, str] | None:
    """For a cell such as `<400` or `90+`: its sign, as one of < ≤ > ≥, and its number's text."""
    if not (found := _BOUND.fullmatch(fold(text[:_LONGEST_NUMBER]))):
        return None
    sign = (found["sign"] or "≥").replace("<=", "≤").replace(">=", "≥")
    return sign, found["after"] or found["before"]


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"(?P<month>(?:{'|'.join(_MONTHS)})[a-z]*)\.?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_TIME = (
    r"(?:(?:,? |:)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.\d+)?)?"
    r" ?(?P<half>[ap]m)?"
    # A zone's offset is applied. A bare name such as EST can mean several, and is taken as UTC.
    r" ?(?:z|utc|[a-z]{2,3}t)? ?(?:(?P<zone>[+-]\d\d?)(?::?(?P<zone_minutes>\d\d))?)?)?"
)
_DATES = [
    re.compile(date + _TIME)
    for date in (
        rf"(?P<first>\d\d?)(?P<mark>[-/.])(?P<next>\d\d?)(?P=mark){_YEAR}",
        r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
        r"(?P<year>(?:19|20)\d\d)-(?P<month>\d\d)",
        rf"(?:(?P<day>\d\d?)\.?[- ])?{_MONTH}[- ]{_YEAR}",
        rf"(?P<day>\d\d?){_MONTH}{_YEAR}",
        rf"{_MONTH} (?P<day>\d\d?),? {_YEAR}",
    )
]
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def _days(moment: datetime) -> float:
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds() / 86_400


def date_readings(text: str, last_year: int = Rule.last_year) -> dict[bool, float]:
    """Days since 1970 in UTC, for each value of `day_first` that gives a real date."""
    text = fold(text)
    if _ISO_DATE.match(text):
        with suppress(ValueError):
            return dict.fromkeys((True, False), _days(datetime.fromisoformat(text.upper())))
    parts = next((found.groupdict() for form in _DATES if (found := form.fullmatch(text))), None)
    if parts is None:
        return {}
    year = int(parts["year"])
    if year < 100:
        year = last_year - (last_year - year) % 100
    hour = int(parts["hour"] or 0)
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] == "pm" else 0)
    minute, second = int(parts["minute"] or 0), int(parts["second"] or 0)
    zone = parts["zone"] or "+0"
    ahead = int(zone) + int(zone[0] + (parts["zone_minutes"] or "0")) / 60
    readings = {}
    for day_first in (True, False):
        day, month = parts.get("day") or "1", parts.get("month", "")
        if "first" in parts:
            day, month = parts["first"], parts["next"]
            if not day_first and parts["mark"] != ".":  # Dots go with day first everywhere.
                day, month = month, day
        with suppress(ValueError):
            number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
            local = _days(datetime(year, number, int(day), hour, minute, second))
            readings[day_first] = local - ahead / 24
    return readings


def read_number(cell: Cell, rule: Rule) -> float:
    """A number, or a date as days since 1970. NaN when missing or unreadable."""
    if cell is None or (rule.kind == "date" and not isinstance(cell, str)):
        return math.nan
    if not isinstance(cell, str):
        return float(cell) if abs(cell) < 1e308 else math.nan
    if rule.kind == "date":
        dates = date_readings(cell, rule.last_year)
        return dates.get(rule.day_first, dates.get(not rule.day_first, math.nan))
    numbers = number_readings(cell, rule.unit)
    if not numbers and rule.bounds and (bound := split_bound(cell)):
        sign, value = bound[0], read_number(bound[1], replace(rule, bounds=False))
        # `<400` must fall below a threshold of 400.
        return math.nextafter(value, {"<": -math.inf, ">": math.inf}.get(sign, value))
    value = numbers.get(rule.decimal, next(iter(numbers.values()), math.nan))
    return value if math.isfinite(value) else math.nan


def read_category(cell: Cell, rule: Rule) -> str:
    return "" if cell is None else category_key(str(cell), rule.na_is_value)


def means_no_number(text: str) -> bool:
    """Whether the cell says "missing" in a column of numbers, as opposed to being a stray word."""
    return category_key(text) in ("", "-", "--", "none", SQL_NULL)

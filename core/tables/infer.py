"""Decide what each column holds: numbers, dates, categories, or nothing that a model can use."""

import json
import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from core.arrays import Floats, sample_rows
from core.errors import InputError
from core.tables.cells import (
    DecimalMark,
    Rule,
    category_key,
    date_readings,
    fold,
    means_no_number,
    number_readings,
)
from core.tables.columns import Table, read_numbers
from core.tables.names import find_columns, quote
from core.tables.workbook import LEADING_ZERO

_SAMPLE = 2_000
_EITHER_MARK = r"^\D*[1-9]\d?\d?[.,]\d{3}\D*$"
_UNIT = re.compile(r".*\d( ?[a-z/°]+)")
_POSTCODE_NAME = re.compile(r"(.*[ _-])?(zip|post(al)?[ _-]?code|zip[ _-]?code|plz)")
_IDENTIFIER_NAME = re.compile(r"(?i:(.*[ _.-])?(id|uuid|index|row|ssn)|id[ _.-].*)|.*[a-z](Id|ID)")


@dataclass(frozen=True)
class Conventions:
    """What is known of the file as a whole."""

    separator: str | None
    decimal: DecimalMark | None = None
    day_first: bool | None = None


@dataclass(frozen=True)
class TypedColumn:
    rule: Rule
    cells: pl.Series
    """Floats for numbers and dates. Categories keep the file's spellings."""
    unusable: str | None = None
    """Why the column cannot be a feature."""
    stray_cells: int = 0
    is_text_identifier: bool = False


@dataclass(frozen=True)
class _Guess:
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


def infer_columns(
    table: Table, conventions: Conventions, categorical: Collection[str], unused: Collection[str]
) -> dict[str, TypedColumn]:
    """Type every column. An ambiguous one is refused, unless it is among the `unused`."""
    guesses = {name: _guess(name, cells, name in categorical) for name, cells in table.items()}
    shown = [guess.rule for guess in guesses.values() if guess.shows_convention]
    typed = {}
    for name, guess in guesses.items():
        rule = guess.rule
        try:
            if rule.kind != "category":
                rule = _settle(
                    name, guess, conventions, [rule] if guess.shows_convention else shown
                )
        except InputError:
            if name not in unused:
                raise
            rule = Rule("category")
        typed[name] = _read(name, table[name], replace(guess, rule=rule), name in categorical)
    return typed


def rules_for_file(table: Table, rules: dict[str, Rule], stated: Conventions) -> dict[str, Rule]:
    """A model's rules, with any convention that the user states for this file.

    A file never changes how its ambiguous cells are read, so one that plainly follows another
    convention than the training file is refused.
    """
    guesses = {
        name: _guess(name, table[column], categorical=False)
        for name, column in zip(rules, find_columns(rules, table, "features"), strict=True)
        if rules[name].kind != "category"
    }
    shown = [guess.rule for guess in guesses.values() if guess.shows_convention]
    settled = dict(rules)
    for name, guess in guesses.items():
        field = "day_first" if rules[name].kind == "date" else "decimal"
        if (choice := getattr(stated, field)) is not None:
            settled[name] = replace(rules[name], **{field: choice})
            continue
        witnesses = [guess.rule] if guess.shows_convention else shown
        own = {getattr(rule, field) for rule in witnesses if rule.kind == rules[name].kind}
        if not guess.settled and own and getattr(rules[name], field) not in own:
            raise InputError(
                f"Column {quote(name)} has ambiguous cells, and this file writes "
                f"{rules[name].kind}s another way than the training file did. To read it in its "
                f"own way, set {field} to {json.dumps(own.pop())}."
            )
    return settled


def _draw(cells: pl.Series) -> pl.Series:
    cells = cells.drop_nulls()
    return cells.gather(sample_rows(len(cells), _SAMPLE))


def _guess(name: str, cells: pl.Series, categorical: bool) -> _Guess:
    drawn = _draw(cells)
    categorical = categorical or bool(_POSTCODE_NAME.fullmatch(fold(name)))
    if cells.dtype.is_numeric() and not categorical:
        return _Guess(Rule("number"), {})
    drawn = drawn.cast(pl.String)
    sample = Counter(drawn.to_list())
    category = _Guess(Rule("category", na_is_value="NA" in sample and na_is_code(sample)), sample)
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


def _guess_numbers(cells: pl.Series, drawn: pl.Series, sample: dict[str, int], unit: str) -> _Guess:
    def telling(column: pl.Series) -> pl.Series:
        return column.filter(column.str.contains("[.,]") & ~column.str.contains(_EITHER_MARK))

    ambiguous = bool(drawn.str.contains(_EITHER_MARK).any())
    evidence = telling(drawn)
    if ambiguous and evidence.is_empty():
        evidence = telling(cells)
    readings = (number_readings(text, unit) for text in evidence.head(50))
    votes = Counter(next(iter(marks)) for marks in readings if len(marks) == 1)
    rule = Rule("number", decimal="," if votes[","] > votes["."] else ".", unit=unit)
    return _Guess(rule, sample, settled=not ambiguous, shows_convention=bool(votes))


def _guess_dates(cells: pl.Series, sample: dict[str, int]) -> _Guess:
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
    return _Guess(rule, sample, settled=not ambiguous, shows_convention=len(votes) == 1)


def _settle(name: str, guess: _Guess, conventions: Conventions, shown: list[Rule]) -> Rule:
    """A column's convention: the user's, else the one that the `shown` rules agree on."""
    if guess.rule.kind == "date":
        orders = {rule.day_first for rule in shown if rule.kind == "date"}
        if conventions.day_first is not None:
            orders = {conventions.day_first}
        if len(orders) != 1 and not guess.settled:
            example = next(t for t in guess.sample if len(set(date_readings(t).values())) == 2)
            raise InputError(
                f"Column {quote(name)} has ambiguous dates such as {quote(example)}: the day or "
                "the month may come first. Set day_first to true or false."
            )
        return replace(guess.rule, day_first=orders == {True})
    marks = {rule.decimal for rule in shown if rule.kind == "number"}
    if conventions.decimal:
        marks = {conventions.decimal}
    if len(marks) != 1 and not guess.settled and conventions.separator == ";":
        example = next(text for text in guess.sample if re.match(_EITHER_MARK, text))
        raise InputError(
            f"Column {quote(name)} has ambiguous numbers such as {quote(example)}: the mark may "
            "be a decimal mark or separate thousands. Set decimal to '.' or ','."
        )
    return replace(guess.rule, decimal="," if marks == {","} else ".")


def _read(name: str, cells: pl.Series, guess: _Guess, categorical: bool) -> TypedColumn:
    if guess.rule.kind == "category":
        return _read_category(name, cells, guess, categorical)
    values, stray = read_numbers(cells, guess.rule)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    unusable = None
    if np.isnan(low):
        unusable = "It is empty."
    elif low == high and not np.isnan(values).any():
        unusable = "It has one value only."
    elif guess.rule.kind == "number" and _numbers_identify(name, values, low, high):
        unusable = "It is an identifier."
    return TypedColumn(guess.rule, pl.Series(values), unusable, stray)


def _read_category(name: str, cells: pl.Series, guess: _Guess, categorical: bool) -> TypedColumn:
    text = cells.cast(pl.String)
    if not categorical and len(guess.sample) > 0.7 * sum(guess.sample.values()):
        filled = len(text) - text.null_count()
        if filled >= 10 and text.n_unique() > (0.5 if _named_id(name) else 0.9) * filled:
            reason = "It is an identifier or free text: nearly every row has its own value."
            return TypedColumn(guess.rule, text, reason, is_text_identifier=True)
    constant = len(guess.sample) <= 1 and text.n_unique() == 1
    return TypedColumn(guess.rule, text, "It has one value only." if constant else None)


def _named_id(name: str) -> bool:
    return bool(_IDENTIFIER_NAME.fullmatch(name))


def _numbers_identify(name: str, values: Floats, low: float, high: float) -> bool:
    """Distinct whole numbers may be amounts, so the name or the pattern must also say so."""
    drawn = values[sample_rows(len(values), _SAMPLE)]
    distinct = len(np.unique(drawn)) / len(drawn)
    if distinct < 0.5 or (drawn != np.round(drawn)).any():
        return False
    counts_rows = high - low < 2 * len(values) or bool((np.diff(drawn) > 0).all())
    account_number = low >= 1e7 and len(f"{low:.0f}") == len(f"{high:.0f}")
    if _named_id(name):
        return len(np.unique(values)) > 0.5 * len(values)
    return distinct == 1 and (counts_rows or account_number)

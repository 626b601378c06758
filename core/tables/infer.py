"""Type a table's columns: settle what each leaves open, and find those that no model can use."""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from core.arrays import Floats, sample_rows
from core.errors import InputError
from core.tables.cells import (
    DecimalMark,
    Rule,
    date_readings,
    means_no_number,
)
from core.tables.columns import Table, read_numbers
from core.tables.guess import EITHER_MARK, SAMPLE, Guess, guess_column
from core.tables.names import find_columns, quote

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


def infer_columns(
    table: Table, conventions: Conventions, categorical: Collection[str], unused: Collection[str]
) -> dict[str, TypedColumn]:
    """Type every column. An ambiguous one is refused, unless it is among the `unused`."""
    guesses = {
        name: guess_column(name, cells, name in categorical) for name, cells in table.items()
    }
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
    _refuse_units_row(table, typed)
    return typed


def _refuse_units_row(table: Table, typed: dict[str, TypedColumn]) -> None:
    numeric = [name for name, column in typed.items() if column.rule.kind != "category"]
    if all(np.isnan(typed[name].cells[0]) for name in numeric):
        words = sum(not means_no_number(str(table[name][0])) for name in numeric)
        if words >= 2:
            raise InputError(
                "The first row under the header has words in the columns of numbers, as a row of "
                "units does. Remove it."
            )


def rules_for_file(table: Table, rules: dict[str, Rule], stated: Conventions) -> dict[str, Rule]:
    """A model's rules, with any convention that the user states for this file.

    A file never changes how its ambiguous cells are read, so one that plainly follows another
    convention than the training file is refused.
    """
    found = dict(zip(rules, find_columns(rules, table, "features"), strict=True))
    guesses = {
        name: guess_column(name, table[column], categorical=False)
        for name, column in found.items()
        if rules[name].kind != "category" and table[column].count()
    }
    shown = [guess.rule for guess in guesses.values() if guess.shows_convention]
    settled = dict(rules)
    for name, guess in guesses.items():
        if rules[name].kind == "date" and guess.rule.kind == "number" and not guess.sample:
            raise InputError(f"Column {quote(name)} holds numbers. Format them as dates.")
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


def _settle(name: str, guess: Guess, conventions: Conventions, shown: list[Rule]) -> Rule:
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
        example = next(text for text in guess.sample if re.match(EITHER_MARK, text))
        raise InputError(
            f"Column {quote(name)} has ambiguous numbers such as {quote(example)}: the mark may "
            "be a decimal mark or separate thousands. Set decimal to '.' or ','."
        )
    return replace(guess.rule, decimal="," if marks == {","} else ".")


def _read(name: str, cells: pl.Series, guess: Guess, categorical: bool) -> TypedColumn:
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


def _read_category(name: str, cells: pl.Series, guess: Guess, categorical: bool) -> TypedColumn:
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
    drawn = values[sample_rows(len(values), SAMPLE)]
    distinct = len(np.unique(drawn)) / len(drawn)
    if distinct < 0.5 or (drawn != np.round(drawn)).any():
        return False
    counts_rows = high - low < 2 * len(values) or bool((np.diff(drawn) > 0).all())
    account_number = low >= 1e7 and len(f"{low:.0f}") == len(f"{high:.0f}")
    if _named_id(name):
        return len(np.unique(values)) > 0.5 * len(values)
    return distinct == 1 and (counts_rows or account_number)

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
)
from core.tables.columns import Table, map_columns, read_numbers, roughly_distinct
from core.tables.guess import EITHER_MARK, SAMPLE, Guess, guess_column
from core.tables.headings import names_identifier, names_person
from core.tables.names import find_columns, quote

_IDENTIFIER = "It is an identifier."
EMPTY, CONSTANT = "It is empty.", "It has one value only."
_UNLIKE_A_FLOAT = r"^-?\.|^\+|[eE]"
"""Plain numbers that would not be written again as they were, such as `.5`."""
MANY_VALUES = 50
"""A column that is named for people, and has this many values, tells them apart."""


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
    spelt: pl.Series | None = None
    """For numbers and dates: the text of any cell that a model might read another way."""
    assumed: bool = False
    """Nothing in the file shows what its ambiguous cells mean."""

    @property
    def is_identifier(self) -> bool:
        return self.is_text_identifier or self.unusable == _IDENTIFIER


def infer_columns(
    table: Table,
    conventions: Conventions,
    categorical: Collection[str] = (),
    unused: Collection[str] = (),
    included: Collection[str] = (),
) -> dict[str, TypedColumn]:
    """Type every column. An ambiguous one is refused, unless it is among the `unused`."""
    guesses = map_columns(lambda name, cells: guess_column(name, cells, name in categorical), table)
    shown = [guess.rule for guess in guesses.values() if guess.shows_convention]

    def read(name: str, guess: Guess) -> TypedColumn:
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
        shows_mark = conventions.decimal or any(own.kind == "number" for own in shown)
        return _read(
            name,
            table[name],
            replace(guess, rule=rule),
            kept=name in categorical or name in included,
            assumed=rule.kind == "number" and not guess.settled and not shows_mark,
        )

    return map_columns(read, guesses)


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


def _read(name: str, cells: pl.Series, guess: Guess, *, kept: bool, assumed: bool) -> TypedColumn:
    """`kept`: the user wants the column as a feature, even if it looks like an identifier."""
    if guess.rule.kind == "category":
        return _read_category(name, cells, guess, kept)
    numbers = read_numbers(cells, guess.rule)
    values = numbers.values
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    unusable = None
    if np.isnan(low):
        unusable = EMPTY
    elif low == high and not np.isnan(values).any():
        unusable = CONSTANT
    elif guess.rule.kind == "number" and not kept and numbers_identify(name, values):
        unusable = _IDENTIFIER
    spelt = None
    sample = pl.Series(list(guess.sample), dtype=pl.String)
    is_unlike = (
        sample.str.contains(_UNLIKE_A_FLOAT) & sample.cast(pl.Float64, strict=False).is_not_null()
    ).any()
    if guess.rule.kind == "date" or assumed or is_unlike:
        spelt = cells.cast(pl.String)
    elif numbers.unusual is not None and len(numbers.unusual):
        unusual = np.zeros(len(cells), dtype=bool)
        unusual[numbers.unusual] = True
        spelt = cells.set(pl.Series(~unusual), None)
    return TypedColumn(
        guess.rule, pl.Series(values), unusable, numbers.strays, spelt=spelt, assumed=assumed
    )


def _read_category(name: str, cells: pl.Series, guess: Guess, kept: bool) -> TypedColumn:
    text = cells.cast(pl.String)
    if not kept and len(guess.sample) > 0.7 * sum(guess.sample.values()):
        filled = len(text) - text.null_count()
        if (
            filled >= 10
            and roughly_distinct(text) > (0.5 if names_identifier(name) else 0.9) * filled
        ):
            reason = "It is an identifier or free text: nearly every row has its own value."
            return TypedColumn(guess.rule, text, reason, is_text_identifier=True)
    if not kept and names_person(name) and len(guess.sample) >= MANY_VALUES:
        return TypedColumn(guess.rule, text, _IDENTIFIER)
    constant = len(guess.sample) <= 1 and text.n_unique() == 1
    return TypedColumn(guess.rule, text, CONSTANT if constant else None)


def numbers_identify(name: str, values: Floats) -> bool:
    """Distinct whole numbers may be amounts, so the name or the pattern must also say so."""
    drawn = values[sample_rows(len(values), SAMPLE)]
    if names_identifier(name):
        drawn = drawn[~np.isnan(drawn)]
    distinct = len(np.unique(drawn))
    if (drawn != np.round(drawn)).any():
        return False
    if names_person(name) and distinct >= MANY_VALUES:
        return True
    if 2 * distinct < len(drawn):
        return False
    if names_identifier(name):
        return len(np.unique(values)) > 0.5 * len(values)
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    counts_rows = high - low < 2 * len(values) or bool((np.diff(drawn) > 0).all())
    account_number = low >= 1e7 and len(f"{low:.0f}") == len(f"{high:.0f}")
    return distinct == len(drawn) and (counts_rows or account_number)

"""Decide the type of each column of a table, read it, and find columns that no model can use.

`core.tables.guess` judges each column alone, and gives a `Rule` for reading its cells. That can
leave open its *convention*: the decimal mark, or the order of day and month. Cells such as `1,234`
and `01/02/2024` are then *ambiguous*. They are settled here, from what the user states or the
file's other columns show.
"""

import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from core.arrays import Floats, Ints, sample_rows
from core.errors import InputError
from core.tables.cells import (
    DecimalMark,
    Rule,
    date_readings,
)
from core.tables.columns import Table, map_columns, read_numbers, roughly_distinct
from core.tables.guess import AMBIGUOUS_NUMBER, SAMPLE_SIZE, Guess, guess_column
from core.tables.headings import names_identifier, names_person
from core.tables.names import find_columns, quote

_IDENTIFIER = "It is an identifier."
"""The reason that is given for not using a column of identifiers as a feature."""
EMPTY = "It is empty."
"""The reason that is given for not using a column with no values."""
CONSTANT = "It has one value only."
"""The reason that is given for not using a column whose cells are all the same."""
_UNLIKE_A_FLOAT = r"^-?\.|^\+|[eE]"
"""Matches plain numbers that a float would not print as they were: `.5`, `+1` and `1e3`."""
MANY_VALUES = 50
"""How many distinct values make a column with a name such as `patient` an identifier of people.
With fewer, it may hold kinds of people."""


@dataclass(frozen=True)
class Conventions:
    """What is known of how the whole file is written."""

    separator: str | None
    """What separates the cells, or None if the file is not delimited text."""
    decimal: DecimalMark | None = None
    """The decimal mark, if the user stated it."""
    day_first: bool | None = None
    """Whether the day comes before the month, if the user stated it."""


@dataclass(frozen=True)
class TypedColumn:
    """A column that has been read, with the rule that read it and what was noticed on the way."""

    rule: Rule
    cells: pl.Series
    """The values: floats for numbers and dates, and the file's text for categories."""
    unusable: str | None = None
    """Why the column cannot be a feature, or None if it can."""
    stray_cells: int = 0
    """How many cells in a column of numbers or dates could not be read."""
    is_text_identifier: bool = False
    """Whether nearly every row has a different text, as with identifiers and free text."""
    spelt: pl.Series | None = None
    """The original text of any number or date that a model might read another way.
    Other cells are null."""
    assumed: bool = False
    """Whether the decimal mark was assumed, because nothing shows what the ambiguous cells mean."""

    @property
    def is_identifier(self) -> bool:
        """Whether the column identifies rows or people, by text or by number."""
        return self.is_text_identifier or self.unusable == _IDENTIFIER


def infer_columns(
    table: Table,
    conventions: Conventions,
    categorical: Collection[str] = (),
    unused: Collection[str] = (),
    included: Collection[str] = (),
) -> dict[str, TypedColumn]:
    """Decide the type of every column, and read it.

    Columns in `categorical` are read as categories. Those, and the ones in `included`, are kept
    even if they look like identifiers. A column that stays ambiguous is refused, unless it is among
    the `unused`, when it is read as categories.
    """
    guesses = map_columns(lambda name, cells: guess_column(name, cells, name in categorical), table)
    shown_rules = [guess.rule for guess in guesses.values() if guess.shows_convention]

    def read(name: str, guess: Guess) -> TypedColumn:
        rule = guess.rule
        try:
            if rule.kind != "category":
                evidence = [rule] if guess.shows_convention else shown_rules
                rule = _settle_convention(name, guess, conventions, evidence)
        except InputError:
            if name not in unused:
                raise
            rule = Rule("category")
        shows_mark = conventions.decimal or any(other.kind == "number" for other in shown_rules)
        return _read_column(
            name,
            table[name],
            replace(guess, rule=rule),
            kept=name in categorical or name in included,
            assumed=rule.kind == "number" and not guess.settled and not shows_mark,
        )

    return map_columns(read, guesses)


def rules_for_file(table: Table, rules: dict[str, Rule], stated: Conventions) -> dict[str, Rule]:
    """Return a model's rules for reading a new file, with any convention that the user states.

    A file's contents never change how its ambiguous cells are read, so a file that plainly follows
    another convention than the training file is refused.
    """
    file_columns = dict(zip(rules, find_columns(rules, table, "features"), strict=True))
    guesses = {
        name: guess_column(name, table[column], categorical=False)
        for name, column in file_columns.items()
        if rules[name].kind != "category" and table[column].count()
    }
    shown_rules = [guess.rule for guess in guesses.values() if guess.shows_convention]
    settled = dict(rules)
    for name, guess in guesses.items():
        if rules[name].kind == "date" and guess.rule.kind == "number" and not guess.sample:
            raise InputError(f"Column {quote(name)} holds numbers. Format them as dates.")
        field = "day_first" if rules[name].kind == "date" else "decimal"
        if (choice := getattr(stated, field)) is not None:
            settled[name] = replace(rules[name], **{field: choice})
            continue
        evidence = [guess.rule] if guess.shows_convention else shown_rules
        file_conventions = {
            getattr(rule, field) for rule in evidence if rule.kind == rules[name].kind
        }
        if (
            not guess.settled
            and file_conventions
            and getattr(rules[name], field) not in file_conventions
        ):
            raise InputError(
                f"Column {quote(name)} has ambiguous cells, and this file writes "
                f"{rules[name].kind}s another way than the training file did. To read it in its "
                f"own way, set {field} to {json.dumps(file_conventions.pop())}."
            )
    return settled


def _settle_convention(
    name: str, guess: Guess, conventions: Conventions, evidence: list[Rule]
) -> Rule:
    """Return a column's rule with the user's convention, or else the one that `evidence` agrees on.

    `evidence` holds the rules of columns whose cells show a convention. Failing both, ambiguous
    dates are refused. Ambiguous numbers get a decimal point, but are refused in a file separated by
    semicolons, where a decimal comma is common.
    """
    if guess.rule.kind == "date":
        orders = {rule.day_first for rule in evidence if rule.kind == "date"}
        if conventions.day_first is not None:
            orders = {conventions.day_first}
        if len(orders) != 1 and not guess.settled:
            example = next(
                text for text in guess.sample if len(set(date_readings(text).values())) == 2
            )
            raise InputError(
                f"Column {quote(name)} has ambiguous dates such as {quote(example)}: the day or "
                "the month may come first. Set day_first to true or false."
            )
        return replace(guess.rule, day_first=orders == {True})
    marks = {rule.decimal for rule in evidence if rule.kind == "number"}
    if conventions.decimal:
        marks = {conventions.decimal}
    if len(marks) != 1 and not guess.settled and conventions.separator == ";":
        example = next(text for text in guess.sample if re.match(AMBIGUOUS_NUMBER, text))
        raise InputError(
            f"Column {quote(name)} has ambiguous numbers such as {quote(example)}: the mark may "
            "be a decimal mark or separate thousands. Set decimal to '.' or ','."
        )
    return replace(guess.rule, decimal="," if marks == {","} else ".")


def _read_column(
    name: str, cells: pl.Series, guess: Guess, *, kept: bool, assumed: bool
) -> TypedColumn:
    """Read a column by its guessed rule, and decide whether it can be a feature.

    `kept` means that the user wants it as a feature, even if it looks like an identifier. `assumed`
    means that nothing shows its decimal mark.
    """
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
    elif guess.rule.kind == "number" and not kept and is_numeric_identifier(name, values):
        unusable = _IDENTIFIER
    spelt = _text_to_keep(cells, guess, numbers.unusual, assumed)
    return TypedColumn(
        guess.rule, pl.Series(values), unusable, numbers.strays, spelt=spelt, assumed=assumed
    )


def _text_to_keep(
    cells: pl.Series, guess: Guess, unusual_rows: Ints | None, assumed: bool
) -> pl.Series | None:
    """Return the text of cells that cannot be recovered from their numbers, or None if all can."""
    sample = pl.Series(list(guess.sample), dtype=pl.String)
    is_number = sample.cast(pl.Float64, strict=False).is_not_null()
    prints_differently = (sample.str.contains(_UNLIKE_A_FLOAT) & is_number).any()
    if guess.rule.kind == "date" or assumed or prints_differently:
        return cells.cast(pl.String)
    if unusual_rows is None or not len(unusual_rows):
        return None
    is_unusual = np.zeros(len(cells), dtype=bool)
    is_unusual[unusual_rows] = True
    return cells.set(pl.Series(~is_unusual), None)


def _read_category(name: str, cells: pl.Series, guess: Guess, kept: bool) -> TypedColumn:
    """Read a column of categories, marking it unusable if it is constant or an identifier."""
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


def is_numeric_identifier(name: str, values: Floats) -> bool:
    """Return whether a column of numbers is an identifier.

    Distinct whole numbers may be amounts, so either the name must say so too, or the values must
    look like row numbers or account numbers.
    """
    drawn = values[sample_rows(len(values), SAMPLE_SIZE)]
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
    like_row_numbers = high - low < 2 * len(values) or bool((np.diff(drawn) > 0).all())
    like_account_numbers = low >= 1e7 and len(f"{low:.0f}") == len(f"{high:.0f}")
    return distinct == len(drawn) and (like_row_numbers or like_account_numbers)

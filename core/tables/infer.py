"""Choose the type of each column of a table, and read a column by its type.

`core.tables.guess` judges each column alone, and gives a `Rule` for reading its cells. That can
leave open its *convention*: the decimal mark, or the order of day and month. Cells such as `1,234`
and `01/02/2024` are then *ambiguous*. They are settled here, from what the user states or the
file's other columns show.
"""

import json
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from core.errors import InputError
from core.findings import Finding, choice, question
from core.tables.cells import DecimalMark, Rule
from core.tables.columns import Table, map_columns, read_numbers
from core.tables.guess import Guess, guess_column
from core.tables.names import find_columns, quote

_UNLIKE_A_FLOAT = r"^-?\.|^\+|[eE]"
"""Matches plain numbers that a float would not print as they were: `.5`, `+1` and `1e3`."""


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
class ColumnType:
    """How to read one column."""

    rule: Rule
    is_open: bool = False
    """Whether nothing settles the column's ambiguous cells, so that the user must be asked."""
    assumed: bool = False
    """Whether the decimal mark was assumed, because nothing shows what the ambiguous cells mean."""
    keeps_text: bool = False
    """Whether the text of every cell is kept, because its number would not give it back."""


@dataclass(frozen=True)
class TypedColumn:
    """A column that has been read."""

    rule: Rule
    cells: pl.Series
    """The values: floats for numbers and dates, and the file's text for categories."""
    stray_cells: int = 0
    """How many cells in a column of numbers or dates could not be read."""
    spelt: pl.Series | None = None
    """The text of any number or date that a model might read another way. Other cells are null."""


def choose_types(
    table: Table,
    conventions: Conventions,
    categorical: Collection[str] = (),
    numeric: Collection[str] = (),
) -> dict[str, ColumnType]:
    """Return each column's type. Those in `categorical` and `numeric` get the type that is
    named."""
    guesses = map_columns(
        lambda name, cells: guess_column(
            cells, categorical=name in categorical, numeric=name in numeric
        ),
        table,
    )
    shown = [guess.rule for guess in guesses.values() if guess.shows_convention]
    return {name: _settle(guess, conventions, shown) for name, guess in guesses.items()}


def _settle(guess: Guess, conventions: Conventions, shown: list[Rule]) -> ColumnType:
    """Give a column the user's convention, or else its own, or else the one that is `shown` by all
    the file's other columns of its kind.

    Failing those, ambiguous dates stay open. Ambiguous numbers get a decimal point, but stay open
    in a file separated by semicolons, where a decimal comma is common.
    """
    rule = guess.rule
    if rule.kind == "category":
        return ColumnType(rule)
    evidence = [rule] if guess.shows_convention else [r for r in shown if r.kind == rule.kind]
    if rule.kind == "date":
        stated = conventions.day_first
        orders = {other.day_first for other in evidence} if stated is None else {stated}
        is_open = len(orders) != 1 and not guess.settled
        return ColumnType(replace(rule, day_first=orders == {True}), is_open, keeps_text=True)
    marks = {conventions.decimal} if conventions.decimal else {other.decimal for other in evidence}
    assumed = not marks and not guess.settled
    sample = pl.Series(list(guess.sample), dtype=pl.String)
    is_number = sample.cast(pl.Float64, strict=False).is_not_null()
    return ColumnType(
        replace(rule, decimal="," if marks == {","} else "."),
        is_open=len(marks) != 1 and not guess.settled and conventions.separator == ";",
        assumed=assumed,
        keeps_text=assumed or (sample.str.contains(_UNLIKE_A_FLOAT) & is_number).any(),
    )


def ask_convention(name: str, rule: Rule) -> Finding:
    """Return the question that settles a column whose ambiguous cells are open."""
    if rule.kind == "date":
        return question(
            "ambiguous_dates",
            [name],
            f"Column {quote(name)} has ambiguous dates. Is 01/02/2024 in February or in January?",
            choice("February: the day comes first", day_first=True),
            choice("January: the month comes first", day_first=False),
        )
    return question(
        "ambiguous_numbers",
        [name],
        f"Column {quote(name)} has ambiguous numbers. Is the decimal mark a comma or a point?",
        choice("A comma, so 1.234 is over a thousand", decimal=","),
        choice("A point, so 1,234 is over a thousand", decimal="."),
    )


def read_column(cells: pl.Series, column_type: ColumnType) -> TypedColumn:
    """Read a column by its type, keeping the text of cells that say more than their numbers."""
    rule = column_type.rule
    if rule.kind == "category":
        return TypedColumn(rule, cells.cast(pl.String))
    numbers, spelt = read_numbers(cells, rule), None
    if column_type.keeps_text:
        spelt = cells.cast(pl.String)
    elif numbers.unusual is not None and len(numbers.unusual):
        is_usual = np.ones(len(cells), dtype=bool)
        is_usual[numbers.unusual] = False
        spelt = cells.cast(pl.String).set(pl.Series(is_usual), None)
    return TypedColumn(rule, pl.Series(numbers.values), numbers.strays, spelt)


def rules_for_file(table: Table, rules: dict[str, Rule], stated: Conventions) -> dict[str, Rule]:
    """Return a model's rules for reading a new file, with any convention that the user states.

    A file's contents never change how its ambiguous cells are read, so a file that plainly follows
    another convention than the training file is refused.
    """
    file_columns = dict(zip(rules, find_columns(rules, table, "features"), strict=True))
    guesses = {
        name: guess_column(table[column])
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

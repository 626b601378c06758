"""Read the columns that say how many people each row stands for.

A *weight* is how much of the population a row stands for, and a *count* is how many identical
people. Their product is the row's *mass*.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from core.arrays import Bools, Floats, Ints
from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.fairness.sampling import Sampling
from core.findings import QuestionsError
from core.ingest.prepare.sheet import Sheet
from core.tables.cells import means_no_number
from core.tables.columns import Table, read_numbers, spellings
from core.tables.infer import Conventions, ask_convention, choose_types
from core.tables.names import find_column, quote

_MAX_AMOUNT = 10**12
"""The largest weight, count, or sum of all counts. It is far more than there are people, and sums
up to it are exact in double precision."""


def with_masses(sheet: Sheet, spec: DatasetSpec) -> Sheet:
    """Return the sheet with its weights and counts, and without the rows that stand for nobody."""
    table, conventions = sheet.table, sheet.conventions
    weights = counts = None
    if spec.weight_column:
        name = find_column(spec.weight_column, table, "weight_column")
        weights = _read_nonnegative(table, name, "weight", conventions)
    if spec.declared_count_column:
        name = find_column(spec.declared_count_column, table, "count_column")
        counts = _read_counts(table, name, "count", conventions)
    if weights is None and counts is None:
        return sheet
    sheet = replace(sheet, sampling=Sampling(sheet.sampling.rows, weights, counts))

    kept = np.flatnonzero(np.asarray(sheet.sampling.mass))
    if not len(kept):
        raise InputError("Every row has a weight or count of zero, so nobody is left.")
    if left_out := sheet.sampling.rows - len(kept):
        warning = (
            f"Rows with a weight or count of zero stand for nobody, and were left out: "
            f"{left_out:,}."
        )
        sheet = replace(sheet.take(kept), warnings=[*sheet.warnings, warning])
    if spec.outcome_count_column:
        name = find_column(spec.outcome_count_column, table, "outcome_count_column")
        sheet = _split_by_outcome(sheet, name)
    return sheet


def _split_by_outcome(sheet: Sheet, name: str) -> Sheet:
    """Split each row into one for its people who had the outcome, and one for those who did not.

    The column `name` counts the first kind, and is rewritten to say `yes` or `no`.
    """
    totals, rows = np.asarray(sheet.sampling.counts), sheet.sampling.rows
    with_outcome = _read_counts(sheet.table, name, "outcome_count", sheet.conventions)
    fix = "It says how many of the people in count_column had the outcome."
    _refuse("outcome_count", name, "more than the row's count", with_outcome > totals, fix)
    counts = np.concatenate([with_outcome, totals - with_outcome])
    parts = np.flatnonzero(counts)
    split = sheet.take(parts % rows)
    return replace(
        split,
        table=split.table | {name: pl.Series(np.where(parts < rows, "yes", "no"))},
        sampling=replace(split.sampling, counts=counts[parts]),
    )


def _refuse(role: str, name: str, fault: str, rows: Bools, fix: str) -> None:
    """Refuse a weight or count column if the mask `rows` marks any row, and name the first.

    The cell is not quoted, since a column named by mistake could hold the sensitive attribute.
    """
    if rows.any():
        raise InputError(
            f"{role}_column: column {quote(name)} has {fault} in row {rows.argmax() + 1:,} under "
            f"the header ({np.count_nonzero(rows):,} of {len(rows):,} rows). {fix}"
        )


def read_amounts(name: str, cells: pl.Series, conventions: Conventions) -> tuple[Floats, Bools]:
    """Read a column that should hold numbers.

    Return its numbers, with NaN where there is none, and a mask of the cells that hold other text.
    """
    column_type = choose_types({name: cells}, conventions, numeric=[name])[name]
    rule = column_type.rule
    if column_type.is_open:
        raise QuestionsError([ask_convention(name, rule)])
    numbers = read_numbers(cells, replace(rule, bounds=False))
    if not numbers.strays:
        return numbers.values, np.zeros(len(cells), dtype=bool)
    texts, codes = spellings(cells)
    blank = np.array([means_no_number(text) for text in texts])[codes]
    return numbers.values, np.isnan(numbers.values) & ~blank


def _read_nonnegative(table: Table, name: str, role: str, conventions: Conventions) -> Floats:
    """Read a weight or count column. Refuse a cell that is missing, negative or too large."""
    amounts, is_stray = read_amounts(name, table[name], conventions)
    fix = f"Give every row a {role} of zero or more. Zero leaves a row out."
    _refuse(role, name, f"a {role} that is not a number", is_stray, fix)
    _refuse(role, name, f"a missing {role}", np.isnan(amounts), fix)
    _refuse(role, name, f"a negative {role}", amounts < 0, fix)
    _refuse(
        role, name, f"a {role} above {_MAX_AMOUNT:,}", amounts > _MAX_AMOUNT, "Check the column."
    )
    return amounts


def _read_counts(table: Table, name: str, role: str, conventions: Conventions) -> Ints:
    """Read a count column. Refuse fractions, and a total that is too large."""
    counts = _read_nonnegative(table, name, role, conventions)
    fix = "A count is a whole number of people. For sampling weights, use weight_column."
    _refuse(role, name, "a count that is not a whole number", counts != counts.round(), fix)
    if counts.sum() > _MAX_AMOUNT:
        raise InputError(
            f"count_column: the counts add up to more than the limit of {_MAX_AMOUNT:,}."
        )
    return counts.astype(np.int64)

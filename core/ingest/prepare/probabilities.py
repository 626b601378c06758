"""Read the columns that hold each row's probability of being in each group.

Such estimates, made from names and addresses for example, stand in for missing answers in one
sensitive column, which is called the *proxied* column (probabilities.md, "The columns").
"""

from dataclasses import replace

import numpy as np
import polars as pl

from core.arrays import Bools, Floats, Ints
from core.datasets.attribute import Attribute, Probabilities
from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.fairness.membership.correction import MIN_ANSWERS
from core.ingest.prepare.masses import read_amounts
from core.ingest.prepare.schema import PopulationSchema
from core.ingest.prepare.sheet import Sheet
from core.tables.cells import fold, value_key
from core.tables.columns import Table
from core.tables.infer import Conventions
from core.tables.names import find_columns, quote, quote_all

_MIN_TOLERANCE = 0.05
"""How far from 1 a row's sum may always be. It may be further off if rounding can explain that."""
_MAX_TOLERANCE = 0.2
"""How far from 1 a row's sum may be at most, however coarsely its numbers are rounded."""
_CERTAIN = 0.999
"""The probability from which a row counts as certain of its group. It is 1, less some rounding."""


def with_sensitive_column(sheet: Sheet, spec: DatasetSpec) -> tuple[Sheet, DatasetSpec]:
    """Return the sheet and its fields, with a blank sensitive column added if they have
    probabilities alone. Those are then read as if beside a column that nobody answered."""
    if spec.sensitive or not spec.probability_columns:
        return sheet, spec
    taken = set(map(fold, sheet.table))
    name = "group"
    while fold(name) in taken:
        name = f"estimated {name}"
    blank = pl.repeat(None, sheet.sampling.rows, dtype=pl.String, eager=True)
    sheet = replace(sheet, table=sheet.table | {name: blank})
    return sheet, spec.model_copy(update={"sensitive": [name]})


def read_probabilities(sheet: Sheet, spec: DatasetSpec) -> Floats:
    """Return an array with a row for each row, and a column for each of `probability_columns`."""
    names = find_columns(spec.probability_columns.values(), sheet.table, "probability_columns")
    columns = {name: sheet.table[name] for name in names}
    return sheet.once(
        "probabilities", lambda: _read_probabilities(columns, sheet.conventions, sheet.lines)
    )


def with_probabilities(attribute: Attribute, sheet: Sheet, schema: PopulationSchema) -> Attribute:
    """Return the attribute with the sheet's probabilities attached, if the upload names any."""
    if (index := schema.proxied_index) is None:
        return attribute
    to_groups = _group_matrix(attribute, index, list(schema.spec.probability_columns))
    values = (read_probabilities(sheet, schema.spec) @ to_groups).astype(np.float32)
    if schema.without_estimate is not None:
        values[schema.without_estimate] = 0
    probabilities = Probabilities(attribute.columns[index].name, values)
    if not probabilities.given.any():
        raise InputError("probability_columns: every cell of these columns is blank.")
    _refuse_overwritten(probabilities, attribute.only([index]).clean_rows)
    return replace(attribute, probabilities=probabilities)


def _group_matrix(attribute: Attribute, index: int, named: list[str]) -> Floats:
    """Return the matrix that turns the probabilities of the `named` values into the groups'.

    It has a row for each name, with a 1 for the group that it is or was merged into. A group with
    no name, or a name with no group, is refused.
    """
    column = attribute.columns[index]
    keys_by_group = [
        set(map(value_key, [group, *members]))
        for group, members in zip(column.groups, column.members, strict=True)
    ]
    fits = np.array(
        [[value_key(name) in group_keys for group_keys in keys_by_group] for name in named]
    )
    if missing := [
        group for group, matches in zip(column.groups, fits.T, strict=True) if not matches.any()
    ]:
        raise InputError(
            f"probability_columns: these groups of {quote(column.name)} have no column: "
            f"{quote_all(missing)}. Give each one, or pool it with merge_groups into a group that "
            "has one. For the probabilities of another attribute, add an empty sensitive column."
        )
    if extra := [name for name, matches in zip(named, fits, strict=True) if not matches.any()]:
        raise InputError(
            f"probability_columns: {quote(column.name)} has no groups {quote_all(extra)}."
        )
    return np.asarray(fits / fits.sum(axis=1, keepdims=True))


def _read_probabilities(table: Table, conventions: Conventions, lines: Ints) -> Floats:
    """Read the columns as fractions or percentages, into a table by row and column.

    Each row is scaled to add up to 1, or is all zeros if it is blank. A row whose sum is far off is
    refused.
    """

    def refuse(rows: Bools, fault: str) -> None:
        if rows.any():
            raise InputError(
                f"probability_columns: line {lines[rows.argmax()]:,} {fault} "
                f"({np.count_nonzero(rows):,} of {len(rows):,} rows). Give every group a column, "
                "and leave all of them blank in a row that has no estimate."
            )

    columns = []
    for name, cells in table.items():
        amounts, is_stray = read_amounts(name, cells, conventions)
        refuse(is_stray, f"has something other than a number in {quote(name)}")
        refuse(amounts < 0, f"has a negative number in {quote(name)}")
        columns.append(amounts)
    blank = np.isnan(columns).all(axis=0)
    values = np.nan_to_num(columns)
    sums = values.sum(axis=0)
    are_percentages = np.count_nonzero(sums > 10) > np.count_nonzero(~blank) / 2
    whole = 100 if are_percentages else 1
    # Rounding to tenths or hundredths can move each column by half a step.
    tenths = values * (10 / whole)
    step = 0.1 if np.abs(tenths - tenths.round()).max() < 1e-6 else 0.01
    tolerance = np.clip(len(columns) * step / 2, _MIN_TOLERANCE, _MAX_TOLERANCE) + 1e-9
    refuse(
        ~blank & (np.abs(sums / whole - 1) > tolerance),
        f"has probabilities that are far from adding up to {whole}",
    )
    return np.asarray((values / np.where(blank, 1, sums)).T)


def _refuse_overwritten(probabilities: Probabilities, disclosed: Bools) -> None:
    """Refuse probabilities that were replaced by 0 and 1 for the people who disclosed their group.

    Their original estimates are needed, because they show how wrong the probabilities are.
    """
    is_certain = probabilities.values.max(axis=1) >= _CERTAIN
    disclosed_certain = is_certain[probabilities.given & disclosed]
    others_certain = is_certain[probabilities.given & ~disclosed]
    if (
        min(len(disclosed_certain), len(others_certain)) >= MIN_ANSWERS
        and disclosed_certain.mean() > 0.9
        and others_certain.mean() < 0.5
    ):
        raise InputError(
            "probability_columns: those who disclosed have probabilities of 0 and 1, and the rest "
            "do not. Give everyone's original estimates, so that they can be corrected."
        )

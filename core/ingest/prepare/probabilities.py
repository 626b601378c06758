"""Read the columns that hold each group's probability."""

from dataclasses import replace

import numpy as np
import polars as pl

from core.arrays import Bools, Floats, Ints
from core.datasets.attribute import Attribute, Probabilities
from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.fairness.membership.correction import FEWEST_ANSWERS
from core.ingest.prepare.sampling import read_amounts
from core.tables.cells import BLANKS, fold, value_key
from core.tables.columns import Table, height, read_values
from core.tables.infer import Conventions
from core.tables.names import by_column, find_column, find_columns, quote, quote_all

_LEAST_TOLERANCE, _MOST_TOLERANCE = 0.05, 0.2
"""How far from 1 a row's sum may be. Between these, it is as far as its rounding can take it."""
_CERTAIN = 0.999


def with_sensitive_column(table: Table, spec: DatasetSpec) -> tuple[Table, DatasetSpec]:
    """Probabilities alone are read as if beside a sensitive column that nobody answered."""
    if spec.sensitive:
        return table, spec
    name, taken = "group", set(map(fold, table))
    while fold(name) in taken:
        name = f"estimated {name}"
    blank = pl.repeat(None, height(table), dtype=pl.String, eager=True)
    return table | {name: blank}, spec.model_copy(update={"sensitive": [name]})


def find_proxied(table: Table, spec: DatasetSpec) -> str | None:
    """As `sensitive` spells it: the column that has most of these groups, or else an empty one."""
    if not spec.probability_columns:
        return None
    wanted = set(map(value_key, spec.probability_columns))
    pools = by_column(spec.merge_groups, spec.sensitive, "merge_groups must name sensitive columns")

    def fit(name: str) -> tuple[int, bool]:
        keys = set(read_values(table[find_column(name, table, "sensitive")]).keys)
        return len(wanted & {*keys, *map(value_key, pools.get(name, {}))}), keys <= BLANKS

    return max(spec.sensitive, key=fit) if spec.sensitive[1:] else spec.sensitive[0]


def with_probabilities(
    attribute: Attribute, table: Table, spec: DatasetSpec, conventions: Conventions, lines: Ints
) -> Attribute:
    """`lines` has each row's line in the file."""
    if (proxied := find_proxied(table, spec)) is None:
        return attribute
    place = spec.sensitive.index(proxied)
    names = find_columns(spec.probability_columns.values(), table, "probability_columns")
    to_groups = _to_groups(attribute, place, list(spec.probability_columns))
    values = _read_shares({name: table[name] for name in names}, conventions, lines) @ to_groups
    found = Probabilities(attribute.columns[place].name, values.astype(np.float32))
    if not found.given.any():
        raise InputError("probability_columns: every cell of these columns is blank.")
    _refuse_overwritten(found, attribute.only([place]).clean_rows)
    return replace(attribute, probabilities=found)


def _to_groups(attribute: Attribute, place: int, named: list[str]) -> Floats:
    """By name and group: 1 if it is that group, or a value that was merged into it."""
    column = attribute.columns[place]
    keys = [
        set(map(value_key, [group, *members]))
        for group, members in zip(column.groups, column.members, strict=True)
    ]
    fits = np.array([[value_key(name) in own for own in keys] for name in named])
    if missing := [
        group for group, own in zip(column.groups, fits.T, strict=True) if not own.any()
    ]:
        raise InputError(
            f"probability_columns: these groups of {quote(column.name)} have no column: "
            f"{quote_all(missing)}. Give each one, or pool it with merge_groups into a group that "
            "has one. For the probabilities of another attribute, add an empty sensitive column."
        )
    if extra := [name for name, own in zip(named, fits, strict=True) if not own.any()]:
        raise InputError(
            f"probability_columns: {quote(column.name)} has no groups {quote_all(extra)}."
        )
    return np.asarray(fits / fits.sum(axis=1, keepdims=True))


def _read_shares(table: Table, conventions: Conventions, lines: Ints) -> Floats:
    """By row and column. A row adds up to 1, or is all zeros if it is blank."""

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
    blank, values = np.isnan(columns).all(axis=0), np.nan_to_num(columns)
    sums = values.sum(axis=0)
    whole = 100 if np.count_nonzero(sums > 10) > np.count_nonzero(~blank) / 2 else 1
    tenths = values * (10 / whole)
    step = 0.1 if np.abs(tenths - tenths.round()).max() < 1e-6 else 0.01
    tolerance = np.clip(len(columns) * step / 2, _LEAST_TOLERANCE, _MOST_TOLERANCE) + 1e-9
    refuse(
        ~blank & (np.abs(sums / whole - 1) > tolerance),
        f"has probabilities that are far from adding up to {whole}",
    )
    return np.asarray((values / np.where(blank, 1, sums)).T)


def _refuse_overwritten(probabilities: Probabilities, disclosed: Bools) -> None:
    """Those who disclosed are what shows how wrong the probabilities are."""
    is_certain = probabilities.values.max(axis=1) >= _CERTAIN
    told, rest = (is_certain[probabilities.given & side] for side in (disclosed, ~disclosed))
    if min(len(told), len(rest)) >= FEWEST_ANSWERS and told.mean() > 0.9 and rest.mean() < 0.5:
        raise InputError(
            "probability_columns: those who disclosed have probabilities of 0 and 1, and the rest "
            "do not. Give everyone's original estimates, so that they can be corrected."
        )

"""Read the columns that say how rows were sampled: weights, counts, people and clusters.

A *weight* is how much of the population a row stands for, and a *count* is how many identical
people. Their product is the row's *mass*. Rows with one *person* identifier are the same person,
and rows in one *cluster*, such as a household, were sampled together.
"""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from core.arrays import Bools, Floats, Ints, number_by_first_row
from core.datasets.spec import DatasetSpec
from core.datasets.summary import Role
from core.errors import InputError
from core.fairness.sampling import Sampling
from core.tables.cells import BLANKS, MISSING_WORDS, Rule, means_no_number
from core.tables.columns import Table, height, read_numbers, spellings, take
from core.tables.infer import Conventions, infer_columns
from core.tables.names import find_column, find_columns, quote

_MAX_AMOUNT = 10**12
"""The largest weight, count, or sum of all counts. It is far more than there are people, and sums
up to it are exact in double precision."""


@dataclass(frozen=True)
class SampledTable:
    """A table, with how its rows were sampled."""

    table: Table
    """The table without the rows whose weight or count is zero."""
    kept: Ints | None
    """The original indices of the rows that are left, or None if all are."""
    sampling: Sampling
    roles: dict[str, Role]
    """The role of each column that describes the sampling, by name."""
    warnings: list[str]


def read_sampling(table: Table, spec: DatasetSpec, conventions: Conventions) -> SampledTable:
    """Read the sampling columns that the upload names, and drop rows that stand for nobody."""

    def find(name: str | None, field: str) -> str | None:
        return find_column(name, table, field) if name else None

    weight = find(spec.weight_column, "weight_column")
    count = find(spec.count_column, "count_column")
    person = find(spec.declared_person_column, "person_column")
    cluster = find_columns(spec.cluster_column, table, "cluster_column")
    roles: dict[str, Role] = dict.fromkeys(cluster, "cluster")
    named: dict[Role, str | None] = {"weight": weight, "count": count, "person": person}
    roles |= {name: role for role, name in named.items() if name}

    weights = _read_nonnegative(table, weight, "weight", conventions) if weight else None
    counts = _read_counts(table, count, conventions) if count else None
    sampling = Sampling(height(table), weights, counts)
    kept = None
    warnings = []
    if sampling.mass is not None and not sampling.mass.all():
        kept = np.flatnonzero(sampling.mass)
        if not len(kept):
            raise InputError("Every row has a weight or count of zero, so nobody is left.")
        warnings.append(
            f"Rows with a weight or count of zero stand for nobody, and were left out: "
            f"{sampling.rows - len(kept):,}."
        )
        table, sampling = take(table, kept), sampling.take(kept)

    people = _read_people(person, table[person], warnings) if person else None
    clusters = _read_clusters(table, cluster, warnings) if cluster else None
    sampling = replace(sampling, people=people, clusters=clusters).simplified()
    return SampledTable(table, kept, sampling, roles, warnings)


def with_person_column(sampled: SampledTable, name: str) -> SampledTable:
    """Return the table with a guessed column as its person column, and a warning that says so."""
    warnings = [
        f"Values of {quote(name)} recur, so it was taken as person_column: rows with one value are "
        "one person. If they are not, give person_column=none."
    ]
    people = _read_people(name, sampled.table[name], warnings)
    return replace(
        sampled,
        sampling=replace(sampled.sampling, people=people),
        roles=sampled.roles | {name: "person"},
        warnings=sampled.warnings + warnings,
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
    rule = infer_columns({name: cells}, conventions)[name].rule
    if rule.kind != "number":
        rule = Rule("number", decimal=conventions.decimal or ".")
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


def _read_counts(table: Table, name: str, conventions: Conventions) -> Ints:
    """Read a count column. Refuse fractions, and a total that is too large."""
    counts = _read_nonnegative(table, name, "count", conventions)
    fix = "A count is a whole number of people. For sampling weights, use weight_column."
    _refuse("count", name, "a count that is not a whole number", counts != counts.round(), fix)
    if counts.sum() > _MAX_AMOUNT:
        raise InputError(
            f"count_column: the counts add up to more than the limit of {_MAX_AMOUNT:,}."
        )
    return counts.astype(np.int64)


def read_identifiers(cells: pl.Series) -> tuple[Ints, Bools]:
    """Return a code for each row's identifier, and a mask of the blank rows.

    Case, padding and a final `.0` are ignored. The code is the index of the first row with that
    value. Nearly every row may have a different value, so this works on whole columns, unlike
    `read_values`.
    """
    if cells.dtype.is_numeric():
        keys = cells.fill_nan(None) if cells.dtype.is_float() else cells
        blank = keys.is_null()
    else:
        keys = cells.str.strip_chars().str.to_lowercase().str.replace(r"^(-?\d+)[.,]0$", "$1")
        blank = keys.is_in(list(BLANKS | MISSING_WORDS)).fill_null(True)
    rows = pl.DataFrame({"key": keys.set(blank, None)}).with_row_index()
    return rows.select(pl.col("index").first().over("key")).to_series().to_numpy(), blank.to_numpy()


def _read_people(name: str, cells: pl.Series, warnings: list[str]) -> Ints:
    """Number each row's person from 0. A blank row is a separate person, and adds to `warnings`."""
    codes, blank = read_identifiers(cells)
    if blank.any():
        warnings.append(
            f"Rows with no value in {quote(name)} each count as a person: {blank.sum():,}."
        )
    return number_by_first_row(np.where(blank, np.arange(len(codes)), codes))


def _read_clusters(table: Table, names: list[str], warnings: list[str]) -> Ints:
    """Number each row's cluster from 0, by its combination of values in these columns.

    A blank counts as one more value, and adds to `warnings`. A single cluster is refused.
    """
    clusters: Ints = np.zeros(height(table), dtype=np.int32)
    for name in names:
        codes, blank = read_identifiers(table[name])
        clusters = number_by_first_row(clusters.astype(np.int64) * len(codes) + codes)
        if blank.any():
            warnings.append(
                f"Rows with no value in {quote(name)} count as sampled together: {blank.sum():,}."
            )
    if not clusters.any():
        raise InputError("cluster_column: every row is in one cluster. An interval needs several.")
    return clusters

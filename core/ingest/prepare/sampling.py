"""Read the columns that say how rows were sampled: weights, counts, people and clusters."""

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

_LARGEST = 10**12
"""A weight, a count, or all counts together. It is far more than there are people, and sums up to
it are exact in double precision."""


@dataclass(frozen=True)
class SampledTable:
    table: Table
    """Without the rows that stand for nobody."""
    kept: Ints | None
    """The places of those that are left. None for all."""
    sampling: Sampling
    roles: dict[str, Role]
    warnings: list[str]


def read_sampling(table: Table, spec: DatasetSpec, conventions: Conventions) -> SampledTable:
    def find(given: str | None, field: str) -> str | None:
        return find_column(given, table, field) if given else None

    weight, count = (
        find(spec.weight_column, "weight_column"),
        find(spec.count_column, "count_column"),
    )
    person = find(spec.declared_person_column, "person_column")
    cluster = find_columns(spec.cluster_column, table, "cluster_column")
    roles: dict[str, Role] = dict.fromkeys(cluster, "cluster")
    named: dict[Role, str | None] = {"weight": weight, "count": count, "person": person}
    roles |= {name: role for role, name in named.items() if name}

    weights = _read_mass(table, weight, "weight", conventions) if weight else None
    counts = _read_counts(table, count, conventions) if count else None
    sampling, kept, warnings = Sampling(height(table), weights, counts), None, []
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
    sampling = _simplest(
        Sampling(sampling.rows, sampling.weights, sampling.counts, people, clusters)
    )
    return SampledTable(table, kept, sampling, roles, warnings)


def with_person_column(sampled: SampledTable, name: str) -> SampledTable:
    """For a column that was guessed."""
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


def _simplest(given: Sampling) -> Sampling:
    """Without the fields that change nothing, such as weights that are all the same."""
    weights, counts, people = given.weights, given.counts, given.people
    if weights is not None and weights.min() == weights.max():
        weights = None
    if counts is not None and counts.max() == 1:
        counts = None
    if given.count_people() == given.count_rows():
        people = None
    return Sampling(given.rows, weights, counts, people, given.clusters)


def _refuse(what: str, name: str, fault: str, rows: Bools, fix: str) -> None:
    """The cell is not quoted, since a column named by mistake could hold the attribute."""
    if rows.any():
        raise InputError(
            f"{what}_column: column {quote(name)} has {fault} in row {rows.argmax() + 1:,} under "
            f"the header ({np.count_nonzero(rows):,} of {len(rows):,} rows). {fix}"
        )


def read_amounts(name: str, cells: pl.Series, conventions: Conventions) -> tuple[Floats, Bools]:
    """A column that must hold numbers, with NaN for none, and which cells hold something else."""
    rule = infer_columns({name: cells}, conventions)[name].rule
    if rule.kind != "number":
        rule = Rule("number", decimal=conventions.decimal or ".")
    numbers = read_numbers(cells, replace(rule, bounds=False))
    if not numbers.strays:
        return numbers.values, np.zeros(len(cells), dtype=bool)
    texts, codes = spellings(cells)
    blank = np.array([means_no_number(text) for text in texts])[codes]
    return numbers.values, np.isnan(numbers.values) & ~blank


def _read_mass(table: Table, name: str, what: str, conventions: Conventions) -> Floats:
    amounts, is_stray = read_amounts(name, table[name], conventions)
    fix = f"Give every row a {what} of zero or more. Zero leaves a row out."
    _refuse(what, name, f"a {what} that is not a number", is_stray, fix)
    _refuse(what, name, f"a missing {what}", np.isnan(amounts), fix)
    _refuse(what, name, f"a negative {what}", amounts < 0, fix)
    _refuse(what, name, f"a {what} above {_LARGEST:,}", amounts > _LARGEST, "Check the column.")
    return amounts


def _read_counts(table: Table, name: str, conventions: Conventions) -> Ints:
    counts = _read_mass(table, name, "count", conventions)
    fix = "A count is a whole number of people. For sampling weights, use weight_column."
    _refuse("count", name, "a count that is not a whole number", counts != counts.round(), fix)
    if counts.sum() > _LARGEST:
        raise InputError(f"count_column: the counts add up to more than the limit of {_LARGEST:,}.")
    return counts.astype(np.int64)


def read_identifiers(cells: pl.Series) -> tuple[Ints, Bools]:
    """A code for each row's value, whatever its case, padding or final `.0`, and which are blank.

    Nearly every row may have its own value, so this works on whole columns, unlike `read_values`.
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
    codes, blank = read_identifiers(cells)
    if blank.any():
        warnings.append(
            f"Rows with no value in {quote(name)} each count as a person: {blank.sum():,}."
        )
    return number_by_first_row(np.where(blank, np.arange(len(codes)), codes))


def _read_clusters(table: Table, names: list[str], warnings: list[str]) -> Ints:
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

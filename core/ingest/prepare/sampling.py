"""Read the columns that say which rows belong together.

Rows with one *person* identifier are the same person, and rows in one *cluster*, such as a
household, were sampled together.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from core.arrays import Bools, Ints, number_by_first_row
from core.datasets.spec import DatasetSpec
from core.errors import InputError
from core.fairness.sampling import Sampling
from core.ingest.prepare.sheet import Sheet
from core.tables.cells import BLANKS, MISSING_WORDS
from core.tables.columns import Table, height
from core.tables.names import find_columns, quote


def read_sampling(
    sheet: Sheet, spec: DatasetSpec, person_column: str | None
) -> tuple[Sampling, list[str]]:
    """Return the sheet's weights and counts with its people and clusters, and any warnings."""
    names = find_columns(spec.cluster_column, sheet.table, "cluster_column")

    def read() -> tuple[Sampling, list[str]]:
        table, warnings = sheet.table, list[str]()
        people = (
            _read_people(person_column, table[person_column], warnings) if person_column else None
        )
        clusters = _read_clusters(table, names, warnings) if names else None
        return replace(sheet.sampling, people=people, clusters=clusters).simplified(), warnings

    return sheet.once(("sampling", person_column, *names), read)


def _read_identifiers(cells: pl.Series) -> tuple[Ints, Bools]:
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
    codes, blank = _read_identifiers(cells)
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
        codes, blank = _read_identifiers(table[name])
        clusters = number_by_first_row(clusters.astype(np.int64) * len(codes) + codes)
        if blank.any():
            warnings.append(
                f"Rows with no value in {quote(name)} count as sampled together: {blank.sum():,}."
            )
    if not clusters.any():
        raise InputError("cluster_column: every row is in one cluster. An interval needs several.")
    return clusters

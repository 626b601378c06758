"""Read a table into the rows of a dataset, exactly as its settled schema says."""

import polars as pl

from core.datasets.dataset import Rows
from core.ingest.prepare.labels import Labels, read_labels
from core.ingest.prepare.sampling import read_sampling
from core.ingest.prepare.schema import Schema
from core.ingest.prepare.sensitive import read_sensitive
from core.ingest.prepare.sheet import Sheet
from core.limits import Limits
from core.tables.columns import Table
from core.tables.names import quote


def prepare_rows(sheet: Sheet, schema: Schema, limits: Limits) -> tuple[Rows, Labels, list[str]]:
    """Return the rows with the file's own answers, how their labels were read, and any warnings."""
    population = schema.population
    sampling, warnings = read_sampling(sheet, population.spec, population.person_column)
    sensitive = read_sensitive(sheet, population, sampling, limits)
    labels = read_labels(sheet, population.spec, sampling)
    columns = {name: sheet.read(name, column_type) for name, column_type in schema.stored.items()}
    spelt = {name: column.spelt for name, column in columns.items() if column.spelt is not None}
    rows = Rows(
        {name: column.cells for name, column in columns.items()},
        labels.by_row,
        sensitive.attribute,
        sampling,
        truth=None,
        spelt=spelt | _regrouped_cells(sheet, schema),
    )
    strays = [
        f"Cells of column {quote(column.name)} that are not a {columns[column.name].rule.kind} "
        f"were read as missing: {columns[column.name].stray_cells:,}."
        for column in schema.columns
        if column.role == "feature" and columns[column.name].stray_cells
    ]
    return rows, labels, [*warnings, *sensitive.warnings, *strays, *labels.warnings]


def _regrouped_cells(sheet: Sheet, schema: Schema) -> Table:
    """Return the original text of the sensitive columns whose groups differ from the file's values.

    A stored model that takes the attribute as an input can then be given what the file had. The
    text is kept in `clean` mode only, where no privacy is asked for.
    """
    spec, in_file = schema.population.spec, {column.name for column in schema.columns}
    return {
        groups.column.name: sheet.table[groups.column.name].cast(pl.String)
        for groups in schema.population.sensitive
        if spec.mode == "clean"
        and groups.column.name in in_file
        and (spec.bands or groups.unknown_values or groups.values != groups.column.groups)
    }

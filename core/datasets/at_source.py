"""Randomize the sensitive columns of a file, and write it again with every other cell as it was."""

import gzip
import io
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import polars as pl
import xlsxwriter

from core.datasets.dataset import Rows
from core.datasets.people import read_sampling
from core.datasets.randomizing import randomize_rows
from core.datasets.screening.screen import screen
from core.datasets.sensitive import SensitiveCells
from core.datasets.spec import DatasetSpec, split_names
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.fairness.target import NO_LABEL
from core.limits import Limits
from core.privacy.noise import system_uniform
from core.tables.columns import Table, height, take
from core.tables.infer import Conventions, infer_columns
from core.tables.names import quote
from core.tables.reader import TableFile, as_cells
from core.tables.writer import as_text, csv_rows, looks_like_formula

_SHEET_ROWS = 1_048_575


@dataclass(frozen=True)
class Randomized:
    content: bytes
    rows: int
    groups: dict[str, list[str]]
    warnings: list[str]


def randomize_file(file: IO[bytes], spec: DatasetSpec, limits: Limits, suffix: str) -> Randomized:
    source = TableFile(
        file, spec.named_columns, column_names=split_names(spec.column_names), limits=limits
    )
    original, conventions = source.read_typed(), Conventions(source.separator)
    sampled = read_sampling(as_cells(original), spec, conventions)
    table, sampling = sampled.table, sampled.sampling
    sensitive = SensitiveCells.read(table, spec, sampling, limits)
    groups = {column.name: column.values for column in sensitive.columns}
    warnings = source.notes + sampled.warnings + sensitive.warnings

    others = {n: cells for n, cells in table.items() if n not in groups and n not in sampled.roles}
    typed = infer_columns(others, conventions, (), others)
    no_labels = np.full(sampling.rows, NO_LABEL)
    copies = screen(typed, sensitive, no_labels, sampling, spec, [])
    warnings += [
        f"Column {quote(name)} gives the true values away, so remove it before sharing. {why}"
        for name, why in copies.of_attribute.items()
    ]

    if suffix == ".parquet":  # It can hold the other columns in their own types.
        typed_cells = original if sampled.kept is None else take(original, sampled.kept)
        table = typed_cells | {name: table[name] for name in groups}
    count = next((name for name, role in sampled.roles.items() if role == "count"), None)
    table = _randomized_table(
        Rows(table, no_labels, sensitive.attribute(spec, limits), sampling, truth=None), count
    )

    from_text = source.separator is not None
    if from_text and any(
        looks_like_formula(cells).any() for cells in table.values() if cells.dtype == pl.String
    ):
        warnings.append(
            "Some cells start with =, +, - or @, as they did in the input. To open the result in a "
            "spreadsheet, write it as .xlsx, where they stay text."
        )
    content = _write(table, suffix, source.separator or ",", guard=not from_text)
    return Randomized(content, height(table), groups, warnings)


def _randomized_table(rows: Rows, count_column: str | None) -> Table:
    """Counted rows fall into a part for each answer, so only they change in number and order."""
    # Blank the cells that will be written again, or they would keep the parts from being pooled.
    attribute, table = rows.attribute, dict(rows.table)
    for place, column in enumerate(attribute.columns):
        kept = pl.Series(attribute.clean[:, place] | (attribute.answers[:, place] == UNKNOWN))
        table[column.name] = table[column.name].set(~kept, None)
    if count_column and rows.sampling.counts is not None:
        table[count_column] = table[count_column].clear(len(attribute))

    rows = randomize_rows(replace(rows, table=table), system_uniform)
    attribute, table = rows.attribute, dict(rows.table)
    for place, column in enumerate(attribute.columns):
        # Private cells take their group's one spelling: an odd one would show a cell unchanged.
        cells, answers = table[column.name], attribute.answers[:, place]
        spelt = pl.Series(column.groups).gather(np.maximum(answers, 0)).cast(cells.dtype)
        table[column.name] = cells.zip_with(
            pl.Series(attribute.clean[:, place] | (answers == UNKNOWN)), spelt
        )
    if count_column and rows.sampling.counts is not None:
        table[count_column] = pl.Series(rows.sampling.counts)
    return table


def _write(table: Table, suffix: str, separator: str, *, guard: bool) -> bytes:
    """`guard` is for cells that were typed as text in the input, and would lose that in CSV."""
    file = io.BytesIO()
    if suffix == ".parquet":
        pl.DataFrame(table).write_parquet(file)
    elif suffix == ".xlsx":
        if height(table) > _SHEET_ROWS:
            raise InputError(f"A sheet holds at most {_SHEET_ROWS:,} rows. Write .csv or .parquet.")
        options = {
            "strings_to_formulas": False,
            "strings_to_urls": False,
            "nan_inf_to_errors": True,
        }
        with xlsxwriter.Workbook(file, options | {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            for place, (name, cells) in enumerate(table.items()):
                sheet.write_column(0, place, [name, *cells])
    else:
        for columns in ([pl.Series([name]) for name in table], table.values()):
            file.write(csv_rows(map(as_text, columns) if guard else columns, separator))
    return gzip.compress(file.getvalue(), 6) if suffix == ".gz" else file.getvalue()

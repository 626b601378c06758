"""Randomize the sensitive columns of a file, and write it again with every other cell as it was."""

import gzip
import io
from dataclasses import dataclass
from typing import IO

import numpy as np
import polars as pl
import xlsxwriter

from core.datasets.attribute import UNKNOWN
from core.datasets.binary import NO_LABEL
from core.datasets.prepare import read_sensitive
from core.datasets.screening import screen
from core.datasets.spec import DatasetSpec, for_column, split_names
from core.errors import InputError
from core.limits import Limits
from core.privacy.randomized_response import randomize
from core.tables.columns import Table, height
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
    original = source.read_typed()
    table = as_cells(original)
    values, clean = read_sensitive(table, spec, limits)
    groups = {column.name: column.values for column in values}
    warnings = source.notes + [warning for column in values for warning in column.warnings]

    others = {name: cells for name, cells in table.items() if name not in groups}
    typed = infer_columns(others, Conventions(source.separator), (), others)
    copies, _ = screen(typed, values, clean, np.full(height(table), NO_LABEL), spec, [])
    warnings += [
        f"Column {quote(name)} gives the true values away, so remove it before sharing. {why}"
        for name, why in copies.items()
    ]

    for place, column in enumerate(values):
        known = np.maximum(column.codes, 0)
        reports = randomize(known, len(column.values), for_column(spec.epsilon, place) or 0)
        # Private cells take their group's one spelling: an odd one would show a cell unchanged.
        cells = table[column.name]
        spelt = pl.Series(column.values).gather(reports).cast(cells.dtype)
        table[column.name] = cells.zip_with(
            pl.Series(clean[:, place] | (column.codes == UNKNOWN)), spelt
        )

    from_text = source.separator is not None
    if from_text and any(looks_like_formula(cells).any() for cells in table.values()):
        warnings.append(
            "Some cells start with =, +, - or @, as they did in the input. To open the result in a "
            "spreadsheet, write it as .xlsx, where they stay text."
        )
    if suffix == ".parquet":  # It can hold the other columns in their own types.
        table = original | {name: table[name] for name in groups}
    content = _write(table, suffix, source.separator or ",", guard=not from_text)
    return Randomized(content, height(table), groups, warnings)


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

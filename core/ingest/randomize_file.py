"""Randomize the sensitive columns of a file, and write it again with every other cell as it was.

This is the `fairsp randomize` command, which runs on the data owner's machine (privacy.md,
"Randomizing before upload"). A *clean* cell is one that the owner marked to stay true, and the
other sensitive cells are *private*. A *counted* row stands for several identical people.
"""

import gzip
import io
from dataclasses import dataclass, replace
from functools import partial
from typing import IO

import numpy as np
import polars as pl
import xlsxwriter

from core.datasets.attribute import Attribute
from core.datasets.dataset import Rows
from core.datasets.spec import DatasetSpec, split_names
from core.datasets.summary import Exposure
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.fairness.target import NO_LABEL
from core.findings import stop_for_questions
from core.ingest.inspect.population import inspect_population
from core.ingest.inspect.table import with_every_question
from core.ingest.prepare.sampling import read_sampling
from core.ingest.prepare.schema import GroupSchema
from core.ingest.prepare.sheet import Sheet
from core.ingest.protect.joint import write_sets
from core.ingest.protect.randomizing import randomize_rows
from core.ingest.protect.sharing_warnings import examine_file
from core.limits import Limits
from core.privacy.noise import secret_order, system_uniform
from core.tables.cells import value_key
from core.tables.columns import Table, height, read_values, take
from core.tables.names import find_column, find_columns
from core.tables.odd_rows import refuse_odd_rows
from core.tables.reader import TableFile, as_cells
from core.tables.writer import csv_rows, escape_formulas, looks_like_formula

_MAX_SHEET_ROWS = 1_048_575
"""The most rows that an Excel sheet holds under its header."""


@dataclass(frozen=True)
class Randomized:
    """The randomized file, and what its owner should know before uploading or sharing it."""

    content: bytes
    rows: int
    groups: dict[str, list[str]]
    """Each sensitive column's possible values, to give as `groups` in the upload."""
    person_column: str | None
    """The column that identifies people, whether it was stated or found."""
    exposure: Exposure
    """How well the columns that drew no warning reveal the attribute together."""
    warnings: list[str]


def randomize_file(
    file: IO[bytes], spec: DatasetSpec, limits: Limits, suffix: str, *, shuffle: bool = False
) -> Randomized:
    """Return a copy of the file with its private cells randomized.

    `suffix` chooses the format to write, such as `.parquet`. `shuffle` puts the rows in a secret
    order.
    """
    source = TableFile(
        file, spec.named_columns, column_names=split_names(spec.column_names), limits=limits
    )
    original = source.read_typed()
    cells = as_cells(original)
    refuse_odd_rows(cells, source.first_line)
    inspect = partial(inspect_population, limits=limits)
    population = with_every_question(inspect, Sheet.of(source, cells, spec), spec)
    stop_for_questions(population.findings)
    sheet, schema, sampling = population.sheet, population.schema, population.sampling
    sensitive = population.sensitive
    if sensitive is None:
        raise InputError("sensitive is required: name the column that holds the attribute.")
    groups = {column.name: column.groups for column in sensitive.attribute.columns}
    exposure, giveaways = examine_file(population, sensitive.attribute, shuffled=shuffle)
    warnings = [
        *sheet.warnings,
        *read_sampling(sheet, spec, schema.person_column)[1],
        *(finding.message for finding in population.findings),
        *sensitive.warnings,
        *giveaways,
    ]

    # Parquet can hold the other columns in their own types.
    table = take(original if suffix == ".parquet" else cells, sheet.file_rows)
    for name in find_columns(filter(None, [spec.outcome_count_column]), table, "outcome_count"):
        table[name] = sheet.table[name]
    for column, codes, answers in zip(
        schema.sensitive, sensitive.codes, sensitive.attribute.answers.T, strict=True
    ):
        is_dropped = pl.Series((codes != UNKNOWN) & (answers == UNKNOWN))
        name = column.column.name
        table[name] = _without_rare(sheet.table[name], column).set(is_dropped, None)
    counted = spec.declared_count_column
    count_column = find_column(counted, table, "count_column") if counted else None
    no_labels = np.full(sampling.rows, NO_LABEL)
    table = _randomized_table(
        Rows(table, no_labels, sensitive.attribute, sampling, truth=None),
        count_column,
    )
    if shuffle:
        table = take(table, secret_order(height(table)))

    from_text = source.separator is not None
    if from_text and any(
        looks_like_formula(cells).any() for cells in table.values() if cells.dtype == pl.String
    ):
        warnings.append(
            "Some cells start with =, +, - or @, as they did in the input. To open the result in a "
            "spreadsheet, write it as .xlsx, where they stay text."
        )
    content = _write(table, suffix, source.separator or ",", must_escape=not from_text)
    return Randomized(content, height(table), groups, schema.person_column, exposure, warnings)


def _without_rare(cells: pl.Series, column: GroupSchema) -> pl.Series:
    """Blank the cells whose answer was too rare to keep.

    Such an answer is treated as unknown and is not randomized, so its cell would show the truth.
    """
    if not column.forgotten:
        return cells
    values = read_values(cells)
    is_rare = np.array([key in column.forgotten for key in values.keys])[values.codes]
    return cells.set(pl.Series(is_rare), None)


def _randomized_table(rows: Rows, count_column: str | None) -> Table:
    """Return the table with randomized answers written into its sensitive columns.

    Each counted row splits into a row for each answer that its people drew. So only a table of
    counts changes in its number and order of rows.
    """
    # Blank the cells that will be written again, or they would keep equal rows from merging.
    attribute, table = rows.attribute, dict(rows.table)
    for index, column in enumerate(attribute.columns):
        rewritten = _cells_to_rewrite(table[column.name], attribute, index)
        table[column.name] = table[column.name].set(rewritten, None)
    if count_column and rows.sampling.counts is not None:
        table[count_column] = table[count_column].clear(len(attribute))

    rows = randomize_rows(replace(rows, table=table), system_uniform)
    attribute, table = rows.attribute, dict(rows.table)
    for index, column in enumerate(attribute.columns):
        cells = table[column.name]
        answers = attribute.answers[:, index]
        names = pl.Series(column.groups)
        # The names of bands, and sets, may not fit the column's own type.
        if attribute.is_joint or names.cast(cells.dtype, strict=False).has_nulls():
            cells = cells.cast(pl.String)
        answer_cells = names.gather(np.maximum(answers, 0)).cast(cells.dtype)
        if attribute.is_joint:
            answer_cells = write_sets(attribute, index).fill_null(answer_cells)
        table[column.name] = answer_cells.zip_with(
            cells.is_null() & pl.Series(answers != UNKNOWN), cells
        )
    if count_column and rows.sampling.counts is not None:
        table[count_column] = pl.Series(rows.sampling.counts)
    return table


def _cells_to_rewrite(cells: pl.Series, attribute: Attribute, index: int) -> pl.Series:
    """Return a mask of the cells of one sensitive column to replace by their group's name.

    Every private cell is replaced, because an unusual spelling would show that it was left
    unchanged. So is a clean cell whose value was merged into a group of another name.
    """
    answers = attribute.answers[:, index]
    values = read_values(cells)
    group_keys = set(map(value_key, attribute.columns[index].groups))
    names_a_group = np.array([key in group_keys for key in values.keys])[values.codes]
    return pl.Series((answers != UNKNOWN) & ~(attribute.clean[:, index] & names_a_group))


def _write(table: Table, suffix: str, separator: str, *, must_escape: bool) -> bytes:
    """Return the table as a file in the format that `suffix` names, or else as CSV.

    `must_escape` is for input that marked its cells as text. CSV loses that mark, so a
    spreadsheet could take such a cell for a formula.
    """
    file = io.BytesIO()
    if suffix == ".parquet":
        pl.DataFrame(table).write_parquet(file)
    elif suffix == ".xlsx":
        if height(table) > _MAX_SHEET_ROWS:
            raise InputError(
                f"A sheet holds at most {_MAX_SHEET_ROWS:,} rows. Write .csv or .parquet."
            )
        options = {
            "strings_to_formulas": False,
            "strings_to_urls": False,
            "nan_inf_to_errors": True,
        }
        with xlsxwriter.Workbook(file, options | {"in_memory": True}) as book:
            sheet = book.add_worksheet()
            for index, (name, cells) in enumerate(table.items()):
                sheet.write_column(0, index, [name, *cells])
    else:
        for columns in ([pl.Series([name]) for name in table], table.values()):
            file.write(
                csv_rows(map(escape_formulas, columns) if must_escape else columns, separator)
            )
    return gzip.compress(file.getvalue(), 6) if suffix == ".gz" else file.getvalue()

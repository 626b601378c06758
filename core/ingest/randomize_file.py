"""Randomize the sensitive columns of a file, and write it again with every other cell as it was."""

import gzip
import io
from dataclasses import dataclass, replace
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
from core.ingest.population import read_population
from core.ingest.prepare.groups import GroupValues
from core.ingest.protect.joint import write_sets
from core.ingest.protect.randomizing import randomize_rows
from core.ingest.protect.sharing_warnings import examine_file
from core.limits import Limits
from core.privacy.noise import secret_order, system_uniform
from core.tables.cells import value_key
from core.tables.columns import Table, height, read_values, take
from core.tables.infer import Conventions
from core.tables.odd_rows import refuse_odd_rows
from core.tables.reader import TableFile, as_cells
from core.tables.writer import as_text, csv_rows, looks_like_formula

_SHEET_ROWS = 1_048_575


@dataclass(frozen=True)
class Randomized:
    content: bytes
    rows: int
    groups: dict[str, list[str]]
    person_column: str | None
    exposure: Exposure
    warnings: list[str]


def randomize_file(
    file: IO[bytes], spec: DatasetSpec, limits: Limits, suffix: str, *, shuffle: bool = False
) -> Randomized:
    source = TableFile(
        file, spec.named_columns, column_names=split_names(spec.column_names), limits=limits
    )
    original, conventions = source.read_typed(), Conventions(source.separator)
    refuse_odd_rows(as_cells(original), source.first_line)
    sampled, sensitive = read_population(as_cells(original), spec, conventions, limits)
    table, sampling = sampled.table, sampled.sampling
    groups = {column.name: column.groups for column in sensitive.attribute.columns}
    warnings = source.notes + sampled.warnings + sensitive.warnings

    exposure, giveaways = examine_file(sampled, sensitive, conventions, spec, shuffled=shuffle)
    warnings += giveaways

    if suffix == ".parquet":  # It can hold the other columns in their own types.
        typed_cells = original if sampled.kept is None else take(original, sampled.kept)
        table = typed_cells | {name: table[name] for name in groups}
    column_of = {role: name for name, role in sampled.roles.items()}
    for own, answers in zip(sensitive.columns, sensitive.attribute.answers.T, strict=True):
        is_dropped = pl.Series((own.codes != UNKNOWN) & (answers == UNKNOWN))
        table = table | {own.name: _without_rare(table[own.name], own).set(is_dropped, None)}
    no_labels = np.full(sampling.rows, NO_LABEL)
    table = _randomized_table(
        Rows(table, no_labels, sensitive.attribute, sampling, truth=None), column_of.get("count")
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
    content = _write(table, suffix, source.separator or ",", guard=not from_text)
    return Randomized(content, height(table), groups, column_of.get("person"), exposure, warnings)


def _without_rare(cells: pl.Series, column: GroupValues) -> pl.Series:
    """A forgotten answer is not randomized, so left in its cell it would be the truth."""
    if not column.rare.forgotten:
        return cells
    values = read_values(cells)
    is_rare = np.array([key in column.rare.forgotten for key in values.keys])[values.codes]
    return cells.set(pl.Series(is_rare), None)


def _randomized_table(rows: Rows, count_column: str | None) -> Table:
    """Counted rows fall into a part for each answer, so only they change in number and order."""
    # Blank the cells that will be written again, or they would keep the parts from being pooled.
    attribute, table = rows.attribute, dict(rows.table)
    for place, column in enumerate(attribute.columns):
        rewritten = _rewritten(table[column.name], attribute, place)
        table[column.name] = table[column.name].set(rewritten, None)
    if count_column and rows.sampling.counts is not None:
        table[count_column] = table[count_column].clear(len(attribute))

    rows = randomize_rows(replace(rows, table=table), system_uniform)
    attribute, table = rows.attribute, dict(rows.table)
    for place, column in enumerate(attribute.columns):
        cells, answers = table[column.name], attribute.answers[:, place]
        names = pl.Series(column.groups)
        # The names of bands, and sets, may not fit the column's own type.
        if attribute.is_joint or names.cast(cells.dtype, strict=False).has_nulls():
            cells = cells.cast(pl.String)
        spelt = names.gather(np.maximum(answers, 0)).cast(cells.dtype)
        if attribute.is_joint:
            spelt = write_sets(attribute, place).fill_null(spelt)
        table[column.name] = spelt.zip_with(cells.is_null() & pl.Series(answers != UNKNOWN), cells)
    if count_column and rows.sampling.counts is not None:
        table[count_column] = pl.Series(rows.sampling.counts)
    return table


def _rewritten(cells: pl.Series, attribute: Attribute, place: int) -> pl.Series:
    """Private cells take their group's one spelling: an odd one would show a cell unchanged. So do
    clean cells that were merged into a group of another name."""
    answers, values = attribute.answers[:, place], read_values(cells)
    group_keys = set(map(value_key, attribute.columns[place].groups))
    names_a_group = np.array([key in group_keys for key in values.keys])[values.codes]
    return pl.Series((answers != UNKNOWN) & ~(attribute.clean[:, place] & names_a_group))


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

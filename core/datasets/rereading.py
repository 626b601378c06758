"""Read a stored column by another rule than the dataset's own, as if from the upload."""

from dataclasses import replace

import polars as pl

from core.datasets.dataset import Dataset
from core.errors import InputError
from core.tables.cells import Rule
from core.tables.columns import read_numbers
from core.tables.names import quote


def as_written(dataset: Dataset, name: str) -> pl.Series:
    """The column's text. A plain number comes back in a spelling that means the same."""
    cells, rule = dataset.table[name], dataset.summary.rules[name]
    if rule.kind == "category":
        return cells
    if dataset.summary.assumed_marks is None and (rule.kind == "date" or cells.is_nan().any()):
        raise InputError(
            f"The text of column {quote(name)} is needed, and this dataset of release 0.1.0 kept "
            "only its numbers. Upload the file again."
        )
    text = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if rule.decimal == ",":
        text = text.str.replace(".", ",", literal=True)
    return dataset.spelt[name].fill_null(text) if name in dataset.spelt else text


def cells_for(dataset: Dataset, name: str, rule: Rule) -> pl.Series:
    """The column for a model that reads it by `rule`: text, or numbers that are read already."""
    cells, read_as = dataset.table[name], dataset.summary.rules[name]
    if "category" in (rule.kind, read_as.kind):
        return as_written(dataset, name)
    if rule.kind != read_as.kind and not cells.is_nan().all():
        raise InputError(f"The model takes {rule.kind}s in {quote(name)}, which holds none here.")
    if (spelt := dataset.spelt.get(name)) is None:
        return cells
    if name not in (dataset.summary.assumed_marks or ()):  # The file shows its own conventions.
        rule = replace(rule, decimal=read_as.decimal, day_first=read_as.day_first)
    return pl.Series(read_numbers(spelt, rule).values).zip_with(spelt.is_not_null(), cells)

"""Read a stored column again by a different rule, as if from the uploaded file.

A `Rule` says how text becomes values: the column's kind, its decimal mark, the order of its dates
and so on. A model keeps the rules of its training data, and they may differ from those of the
dataset that it is run on. So a dataset keeps, in `spelt`, the original text of each number or date
that another rule might read differently.
"""

from dataclasses import replace

import polars as pl

from core.datasets.dataset import Dataset
from core.errors import InputError
from core.tables.cells import Rule
from core.tables.columns import read_numbers, without_missing
from core.tables.names import quote


def as_written(dataset: Dataset, name: str) -> pl.Series:
    """Return a stored column as text.

    A plain number, whose text was not kept, comes back in a spelling that means the same.
    """
    cells = dataset.table[name]
    rule = dataset.summary.rules[name]
    if rule.kind == "category":
        return cells
    kept_no_text = dataset.summary.assumed_marks is None
    if kept_no_text and (rule.kind == "date" or cells.is_nan().any()):
        raise InputError(
            f"The text of column {quote(name)} is needed, and this dataset of release 0.1.0 kept "
            "only its numbers. Upload the file again."
        )
    text = cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if rule.decimal == ",":
        text = text.str.replace(".", ",", literal=True)
    if name not in dataset.spelt:
        return text
    return without_missing(dataset.spelt[name], rule).fill_null(text)


def cells_for(dataset: Dataset, name: str, rule: Rule) -> pl.Series:
    """Return a stored column as the input of a model that reads it by `rule`.

    The result is text if either rule is for a category, and otherwise parsed numbers.
    """
    cells = dataset.table[name]
    stored_rule = dataset.summary.rules[name]
    if "category" in (rule.kind, stored_rule.kind):
        return as_written(dataset, name)
    if rule.kind != stored_rule.kind and not cells.is_nan().all():
        raise InputError(f"The model takes {rule.kind}s in {quote(name)}, which holds none here.")
    if rule.missing:
        cells = pl.Series(read_numbers(cells, rule).values)
    if name not in dataset.spelt:
        return cells
    original_text = without_missing(dataset.spelt[name], stored_rule)
    if name not in (dataset.summary.assumed_marks or ()):
        # The file itself showed its decimal mark and date order, so they overrule the model's.
        rule = replace(rule, decimal=stored_rule.decimal, day_first=stored_rule.day_first)
    return pl.Series(read_numbers(original_text, rule).values).zip_with(
        original_text.is_not_null(), cells
    )

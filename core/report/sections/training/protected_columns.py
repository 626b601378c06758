"""The section that names the protected columns, such as sex and age, that a trained model uses.

A report compares only the groups of the dataset's *sensitive columns*. Other protected columns stay
features, since a hospital needs what a lender must not use. So the report names them, and offers
the request that drops them.
"""

from collections import Counter
from typing import Any

import polars as pl

from core.arrays import sample_rows
from core.datasets.dataset import Dataset
from core.datasets.protected_names import characteristic_in_values, protected_characteristic
from core.fields import Documented
from core.findings import Finding, choice, note
from core.report.subject import Subject
from core.tables.cells import fold
from core.tables.names import quote

_MAX_ROWS = 2_000
"""The most rows whose cells are read. They give each value's share to about two points."""


class ProtectedColumn(Documented):
    """A column that the model uses, and that is about a characteristic that the law protects."""

    name: str
    characteristic: str
    """What its name or its values say that it is about, such as `sex` or `age`."""


def list_protected_columns(subject: Subject) -> list[ProtectedColumn] | None:
    """Return the protected columns among a trained model's inputs, or None for an audit."""
    if subject.training is None:
        return None
    return [
        ProtectedColumn(name=name, characteristic=characteristic)
        for name in subject.predictions.columns
        if (characteristic := _characteristic_of(subject.all_rows.dataset, name))
    ]


def protected_column_notes(subject: Subject) -> list[Finding]:
    """Return the note that names those columns, in a list that is empty if there are none."""
    columns = subject.once(list_protected_columns)
    if not columns:
        return []
    names = [column.name for column in columns]
    kind = "a protected column" if len(names) == 1 else "protected columns"
    them = "it" if len(names) == 1 else "them"
    message = (
        f"The model uses {kind}: {', '.join(map(_describe, columns))}. People who differ only in "
        f"{them} may get different decisions, which the law forbids in many uses, such as lending."
    )
    choices = []
    if len(names) < len(subject.predictions.columns):  # Otherwise no feature would be left.
        fields = _fields_that_drop(subject, names)
        choices.append(choice(f"Train without {them}", **fields))
        message += f" To leave {them} out, set {' and '.join(fields)}."
    return [note("uses_protected_columns", names, message, *choices)]


def _describe(column: ProtectedColumn) -> str:
    """Return a column's quoted name, with its characteristic unless that is the same word."""
    if fold(column.name) == column.characteristic:
        return quote(column.name)
    return f"{quote(column.name)} ({column.characteristic})"


def _characteristic_of(dataset: Dataset, name: str) -> str | None:
    """Return the protected characteristic that one of a model's inputs is about, or None."""
    if name in dataset.summary.named("sensitive"):
        return protected_characteristic(name) or "sensitive attribute"
    if by_name := protected_characteristic(name):
        return by_name
    if dataset.summary.rules[name].kind != "category":
        return None
    cells = dataset.table[name].gather(sample_rows(dataset.sampling.rows, _MAX_ROWS))
    return characteristic_in_values(Counter(cells.drop_nulls().cast(pl.String)))


def _fields_that_drop(subject: Subject, names: list[str]) -> dict[str, Any]:
    """Return the fields to set in the job's request, so that it trains without these columns."""
    request, sensitive = subject.plan.settings, subject.all_rows.dataset.summary.named("sensitive")
    fields: dict[str, Any] = {}
    if features := [name for name in names if name not in sensitive]:
        fields["drop_features"] = request.get("drop_features", []) + features
    if len(features) < len(names):  # Only the method `vanilla` takes the sensitive columns.
        fields["method"] = "remove_s"
    added = request.get("add_features", [])
    still_added = [name for name in added if fold(name) not in map(fold, features)]
    if still_added != added:
        fields["add_features"] = still_added
    return fields

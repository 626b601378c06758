"""Let an upload inherit its fields from an earlier dataset or monitor, which `like` names.

This is how a later batch of the same table is uploaded. Such a batch may lack some columns.
"""

from collections.abc import Iterable
from typing import Any

from core.datasets.spec import DatasetSpec
from core.datasets.values import filled_indices
from core.tables.cells import fold
from core.tables.columns import Table, read_values
from core.tables.names import quote

_NEVER_INHERITED = ("name", "file_name", "redraw", "like")
"""The fields that describe one upload only."""
_SIMULATION_FIELDS = ("seed", "clean_ratio")
"""The fields that only `simulate` mode accepts, so they are dropped when the mode changes."""
_NOISE_FIELDS = ("epsilon", "mechanism", "clean_column")
"""The fields about randomizing, which `clean` mode does not accept."""


def with_defaults(stated: dict[str, Any], earlier: dict[str, Any]) -> DatasetSpec:
    """Return the stated fields, with the earlier upload's fields as their defaults.

    A field that would contradict the stated ones is not inherited.
    """
    dropped = list(_NEVER_INHERITED)
    if stated.get("mode", earlier["mode"]) != earlier["mode"]:
        dropped += _SIMULATION_FIELDS
        if stated["mode"] == "clean":
            dropped += _NOISE_FIELDS
    if "clean_column" in stated:
        dropped.append("clean_ratio")
    if "clean_ratio" in stated:
        dropped.append("clean_column")
    if "count_column" in stated:
        dropped.append("outcome_count_column")
    inherited = {name: value for name, value in earlier.items() if name not in dropped}
    for field, opposite in (("categorical", "numeric"), ("numeric", "categorical")):
        retyped = set(map(fold, stated.get(opposite, [])))
        inherited[field] = [name for name in inherited.get(field, []) if fold(name) not in retyped]
    return DatasetSpec.model_validate(inherited | stated)


def required_columns(spec: DatasetSpec) -> list[str]:
    """Return the columns that the file must have.

    With `like`, the label is not among them, because a batch often arrives before its outcomes.
    """
    return [name for name in spec.named_columns if not (spec.like and name == spec.label)]


def without_absent_columns(spec: DatasetSpec, names: Iterable[str]) -> DatasetSpec:
    """With `like`, forget what the fields say of ordinary columns that are not in `names`."""
    if not spec.like:
        return spec
    present = set(map(fold, names))
    lists = {"exclude": spec.exclude, "categorical": spec.categorical, "numeric": spec.numeric}
    kept = {
        field: [name for name in listed if fold(name) in present] for field, listed in lists.items()
    }
    missing = {name: codes for name, codes in spec.missing_values.items() if fold(name) in present}
    return spec.model_copy(update={**kept, "missing_values": missing})


def without_absent_label(spec: DatasetSpec, table: Table) -> tuple[DatasetSpec, Table, list[str]]:
    """With `like`, drop the label if its column is missing or wholly blank.

    Return the fields, the table and any warning.
    """
    if not (spec.like and spec.label):
        return spec, table, []
    label_column = next((name for name in table if fold(name) == fold(spec.label)), None)
    if label_column is not None and filled_indices(read_values(table[label_column])):
        return spec, table, []
    other_columns = {name: cells for name, cells in table.items() if name != label_column}
    warning = f"The file has no values of {quote(spec.label)}, so the dataset has no label."
    return spec.model_copy(update={"label": None}), other_columns, [warning]

"""An upload that takes its fields from an earlier one."""

from collections.abc import Iterable
from typing import Any

from core.datasets.spec import DatasetSpec
from core.datasets.values import filled_places
from core.tables.cells import fold
from core.tables.columns import Table, read_values
from core.tables.names import quote

_NEVER_INHERITED = ("name", "file_name", "redraw", "like")
_OF_A_MODE = ("seed", "clean_ratio")
_OF_NOISE = ("epsilon", "mechanism", "clean_column")


def with_defaults(given: dict[str, Any], earlier: dict[str, Any]) -> DatasetSpec:
    """Fields that do not go with those given are not inherited."""
    dropped = list(_NEVER_INHERITED)
    if given.get("mode", earlier["mode"]) != earlier["mode"]:
        dropped += [*_OF_A_MODE, *(_OF_NOISE if given["mode"] == "clean" else ())]
    dropped += ["clean_ratio"] * ("clean_column" in given) + ["clean_column"] * (
        "clean_ratio" in given
    )
    inherited = {name: value for name, value in earlier.items() if name not in dropped}
    return DatasetSpec.model_validate(inherited | given)


def required_columns(spec: DatasetSpec) -> list[str]:
    """A later batch often comes before its labels."""
    return [name for name in spec.named_columns if not (spec.like and name == spec.label)]


def for_columns(spec: DatasetSpec, names: Iterable[str]) -> DatasetSpec:
    """Without the inherited columns that this file lacks, and that it can do without."""
    if not spec.like:
        return spec
    present = set(map(fold, names))
    lists = {"exclude": spec.exclude, "categorical": spec.categorical}
    kept = {
        field: [own for own in listed if fold(own) in present] for field, listed in lists.items()
    }
    return spec.model_copy(update=kept)


def without_absent_label(spec: DatasetSpec, table: Table) -> tuple[DatasetSpec, Table, list[str]]:
    """With a warning, if the label's column is not there or is blank."""
    if not (spec.like and spec.label):
        return spec, table, []
    name = next((own for own in table if fold(own) == fold(spec.label)), None)
    if name is not None and filled_places(read_values(table[name])):
        return spec, table, []
    rest = {own: cells for own, cells in table.items() if own != name}
    warning = f"The file has no values of {quote(spec.label)}, so the dataset has no label."
    return spec.model_copy(update={"label": None}), rest, [warning]

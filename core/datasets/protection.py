"""In `raw` and `randomized` mode, nothing that is stored may give the attribute away."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from core.arrays import Ints
from core.datasets.attribute import Attribute
from core.datasets.screening.exposure import removed_by
from core.datasets.screening.giveaways import Examiner, describe_giveaway, exposure_warnings
from core.datasets.screening.levels import Levels
from core.datasets.spec import DatasetSpec
from core.datasets.summary import Exposure
from core.errors import InputError
from core.fairness.sampling import Sampling
from core.tables.cells import fold
from core.tables.columns import map_columns
from core.tables.infer import TypedColumn
from core.tables.names import quote, quote_all


@dataclass(frozen=True)
class Protection:
    giveaways: dict[str, str]
    """The columns that must not be stored, each with its reason."""
    exposure: Exposure
    warnings: list[str]


def protect(
    columns: dict[str, TypedColumn],
    labels: Ints,
    attribute: Attribute,
    sampling: Sampling,
    spec: DatasetSpec,
) -> Protection:
    examiner = Examiner.of(attribute, sampling, len(columns), is_true=spec.mode == "raw")
    included = set(map(fold, spec.include))
    examined = map_columns(lambda _, column: examiner.examine(column), columns)
    giveaways = {
        name: f"It gives the attribute away. {describe_giveaway(found)}"
        for name, (found, _) in examined.items()
        if found.is_clear and fold(name) not in included
    }
    for field, names, levels in _declared(examiner, labels, attribute, sampling, spec):
        found = removed_by(levels, examiner.targets)
        if found.is_clear and not included & set(map(fold, names)):
            raise InputError(
                f"{field}: {quote_all(names)} gives the attribute away, and would have to be "
                f"stored. {describe_giveaway(found)} To store it all the same, "
                f"name {quote(names[0])} in include."
            )
        examined[names[0]] = found, levels
    exposure = examiner.exposure({n: own for n, own in examined.items() if n not in giveaways})
    return Protection(giveaways, exposure, exposure_warnings(exposure, "stored"))


def _declared(
    examiner: Examiner, labels: Ints, attribute: Attribute, sampling: Sampling, spec: DatasetSpec
) -> list[tuple[str, list[str], Levels]]:
    """What is stored of the columns that have a role: each field, its columns and their values.

    A person is stored as a random code, and a count says nothing once its rows are pooled.
    """
    flags = np.packbits(attribute.clean, axis=1)[:, 0] if spec.clean_column else None
    stored = [
        ("label", [spec.label or ""], labels if spec.label else None, False),
        ("weight_column", [spec.weight_column or ""], sampling.weights, True),
        ("cluster_column", spec.cluster_column, sampling.clusters, False),
        ("clean_column", spec.clean_column, flags, False),
    ]
    return [
        (field, names, examiner.levels(pl.Series(values), ordered=ordered))
        for field, names, values, ordered in stored
        if values is not None
    ]

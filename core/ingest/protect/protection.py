"""In `raw` and `randomized` mode, nothing that is stored may give the attribute away."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from core.arrays import Ints
from core.datasets.attribute import Attribute
from core.datasets.levels import Levels
from core.datasets.spec import DatasetSpec
from core.datasets.summary import Exposure
from core.errors import InputError
from core.fairness.sampling import Sampling
from core.ingest.protect.exposure import Removed, removed_by
from core.ingest.protect.giveaways import Examiner, describe_giveaway, exposure_warnings
from core.tables.cells import fold
from core.tables.columns import map_columns
from core.tables.infer import TypedColumn
from core.tables.names import quote, quote_all

_COPIED = 0.98
"""Of the errors of a guess. No estimate from names and addresses removes that many."""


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
    of_probabilities = _examine_probabilities(examiner, attribute)
    stored = {name: own for name, own in examined.items() if name not in giveaways}
    exposure = examiner.exposure(stored | of_probabilities)
    warnings = exposure_warnings(exposure, "stored")
    if of_probabilities:
        strongest = max(found for found, _ in of_probabilities.values())
        _refuse_copied(strongest, spec)
        warnings.append(
            "The probabilities are stored as they are, and randomizing the attribute does not hide "
            f"what they say of it. The strongest was tested. {describe_giveaway(strongest)}"
        )
    return Protection(giveaways, exposure, warnings)


def _examine_probabilities(
    examiner: Examiner, attribute: Attribute
) -> dict[str, tuple[Removed, Levels]]:
    if attribute.probabilities is None:
        return {}
    groups, found = attribute.columns[attribute.proxied_place].groups, {}
    for group, values in zip(groups, attribute.probabilities.values.T, strict=True):
        levels = examiner.levels(pl.Series(values, dtype=pl.Float64), ordered=True)
        found[f"the probability of {group}"] = removed_by(levels, examiner.targets), levels
    return found


def _refuse_copied(strongest: Removed, spec: DatasetSpec) -> None:
    names = list(spec.probability_columns.values())
    if strongest.is_clear and strongest.share >= _COPIED and not spec.included_columns(names):
        raise InputError(
            "probability_columns: they are all but a copy of the attribute, and would have to be "
            f"stored. To store them all the same, name {quote(names[0])} in include."
        )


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

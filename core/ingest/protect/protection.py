"""Keep out of storage whatever gives the sensitive attribute away, in `raw` and `randomized` mode.

A column *gives the attribute away* if guessing from it removes most of a blind guess's errors about
who is in a group. The same measure for all the stored columns together is the dataset's *exposure*
(privacy.md, "What is stored").
"""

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
from core.ingest.inspect.predictability import ErrorsRemoved
from core.ingest.protect.exposure import errors_removed_by
from core.ingest.protect.giveaways import Examiner, describe_giveaway, exposure_warnings
from core.tables.columns import map_columns
from core.tables.infer import TypedColumn
from core.tables.names import quote, quote_all

GIVES_AWAY_CODE = "gives_attribute_away"
"""The code of the finding on a column that is not stored for this reason."""
_COPY_SHARE = 0.98
"""The share of a blind guess's errors from which probabilities count as a copy of the attribute. No
estimate from names and addresses removes that many."""


@dataclass(frozen=True)
class Protection:
    """What was decided about storing a table's columns."""

    giveaways: dict[str, str]
    """The columns that must not be stored, each with its reason."""
    exposure: Exposure
    """How well the columns that will be stored reveal the attribute."""
    warnings: list[str]


def protect(
    columns: dict[str, tuple[TypedColumn, bool]],
    labels: Ints,
    attribute: Attribute,
    sampling: Sampling,
    spec: DatasetSpec,
) -> Protection:
    """Test everything that would be stored, and say which of `columns` must be dropped.

    A column with a role, such as the label, cannot be dropped, so the upload is refused if one
    gives the attribute away. Each column comes with whether it looks like an identifier.
    """
    examiner = Examiner.of(attribute, sampling, len(columns), has_true_values=spec.mode == "raw")
    examined = map_columns(lambda _, column: examiner.examine(*column), columns)
    giveaways = {
        name: f"It gives the attribute away. {describe_giveaway(removed)}"
        for name, (removed, _) in examined.items()
        if removed.passes and not spec.waives(GIVES_AWAY_CODE, name)
    }
    for field, names, levels in _role_columns(examiner, labels, attribute, sampling, spec):
        removed = errors_removed_by(levels, examiner.targets)
        if removed.passes and not _is_waived(spec, names):
            raise InputError(
                f"{field}: {quote_all(names)} gives the attribute away, and would have to be "
                f"stored. {describe_giveaway(removed)} To store it all the same, "
                f"name {quote(names[0])} in include."
            )
        examined[names[0]] = removed, levels
    of_probabilities = _examine_probabilities(examiner, attribute)
    stored = {name: result for name, result in examined.items() if name not in giveaways}
    exposure = examiner.exposure(stored | of_probabilities)
    warnings = exposure_warnings(exposure, "stored")
    if of_probabilities:
        strongest = max(removed for removed, _ in of_probabilities.values())
        _refuse_copied(strongest, spec)
        warnings.append(
            "The probabilities are stored as they are, and randomizing the attribute does not hide "
            f"what they say of it. The strongest was tested. {describe_giveaway(strongest)}"
        )
    return Protection(giveaways, exposure, warnings)


def _is_waived(spec: DatasetSpec, names: list[str]) -> bool:
    """Return whether the user wants any of these columns stored, whatever it gives away."""
    return any(spec.waives(GIVES_AWAY_CODE, name) for name in names)


def _examine_probabilities(
    examiner: Examiner, attribute: Attribute
) -> dict[str, tuple[ErrorsRemoved, Levels]]:
    """Test each group's probabilities as a column, under a name that the user can be shown."""
    if attribute.probabilities is None:
        return {}
    groups = attribute.columns[attribute.proxied_index].groups
    examined = {}
    for group, values in zip(groups, attribute.probabilities.values.T, strict=True):
        levels = examiner.levels(pl.Series(values, dtype=pl.Float64), ordered=True)
        examined[f"the probability of {group}"] = (
            errors_removed_by(levels, examiner.targets),
            levels,
        )
    return examined


def _refuse_copied(strongest: ErrorsRemoved, spec: DatasetSpec) -> None:
    """Refuse probabilities that are all but a copy of the attribute, unless `include` names one."""
    names = list(spec.probability_columns.values())
    if strongest.passes and strongest.share >= _COPY_SHARE and not _is_waived(spec, names):
        raise InputError(
            "probability_columns: they are all but a copy of the attribute, and would have to be "
            f"stored. To store them all the same, name {quote(names[0])} in include."
        )


def _role_columns(
    examiner: Examiner, labels: Ints, attribute: Attribute, sampling: Sampling, spec: DatasetSpec
) -> list[tuple[str, list[str], Levels]]:
    """Return the stored columns that have a role, each as its field, column names and levels.

    Two roles need no test. A person is stored as a random code, and a count says nothing once equal
    rows are merged.
    """
    # A row's clean flags are packed into one number, so that they are tested together.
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

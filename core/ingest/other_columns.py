"""Decide, for each column that the upload gave no role, whether it is a feature and is stored.

A column is not a feature if the user excluded it, if it is unusable (an identifier, say), or if it
copies the label or the sensitive attribute. Most such columns are still stored, so that they can be
audited. Text identifiers are not. Nor, in `raw` and `randomized` mode, is anything that gives the
attribute away (datasets.md, "What is never a feature").
"""

from dataclasses import dataclass

from core.arrays import Ints
from core.datasets.spec import DatasetSpec
from core.datasets.summary import Column, Exposure, Role, not_a_feature
from core.fairness.sampling import Sampling
from core.ingest.inspect.screen import screen
from core.ingest.prepare.sensitive import SensitiveCells
from core.ingest.protect.protection import protect
from core.tables.cells import Rule
from core.tables.columns import Table
from core.tables.infer import Conventions, TypedColumn, infer_columns
from core.tables.names import find_columns, quote


@dataclass(frozen=True)
class OtherColumns:
    """The columns to store, and what was decided about every column of the file."""

    table: Table
    """The columns to store."""
    spelt: Table
    """For stored numbers and dates, the text of any cell that a model might read another way."""
    rules: dict[str, Rule]
    """How each stored column was read."""
    assumed_marks: list[str]
    """The stored columns whose decimal mark or date order nothing in the file shows."""
    identifiers: list[str]
    """The stored columns that are identifiers."""
    exposure: Exposure | None
    """How well the stored columns reveal the attribute, in `raw` and `randomized` mode."""
    columns: list[Column]
    """The type and role of every column of the file, in the file's order."""
    warnings: list[str]


def classify_columns(
    table: Table,
    roles: dict[str, Role],
    conventions: Conventions,
    sensitive: SensitiveCells,
    labels: Ints,
    sampling: Sampling,
    spec: DatasetSpec,
) -> OtherColumns:
    """Infer the types of the columns that have no role, and choose which to use and to store."""
    excluded = find_columns(spec.exclude, table, "exclude")
    categorical = find_columns(spec.categorical, table, "categorical")
    included = spec.included_columns(table)
    # A column that was only guessed to identify people is stored like an excluded one, so that the
    # guess stops no job from using it.
    guessed_person = [
        name for name, role in roles.items() if role == "person" and not spec.person_column
    ]
    others = {
        name: cells for name, cells in table.items() if name not in roles or name in guessed_person
    }
    typed = infer_columns(others, conventions, categorical, [*excluded, *guessed_person], included)
    copies = screen(typed, sensitive, labels, sampling, spec, [*excluded, *guessed_person])
    copies_of_attribute = {
        name: why for name, why in copies.of_attribute.items() if name not in included
    }

    # Where a column has several reasons, the last is the one shown.
    reasons = {name: column.unusable for name, column in typed.items() if column.unusable}
    reasons |= dict.fromkeys(excluded, "It is listed in exclude.")
    reasons |= {name: why for name, why in copies.of_label.items() if name not in included}
    reasons |= copies_of_attribute
    dropped = {name for name, column in typed.items() if column.is_text_identifier}
    exposure = None
    exposure_warnings = []
    if spec.is_protected:
        dropped |= {*copies_of_attribute, *guessed_person}
        candidates = {name: column for name, column in typed.items() if name not in dropped}
        protection = protect(candidates, labels, sensitive.attribute, sampling, spec)
        reasons |= protection.giveaways
        dropped |= protection.giveaways.keys()
        exposure = protection.exposure
        exposure_warnings = protection.warnings
    stored = {name: column for name, column in typed.items() if name not in dropped}

    columns = [
        _describe(name, roles.get(name), typed.get(name), reasons.get(name)) for name in table
    ]
    return OtherColumns(
        {name: column.cells for name, column in stored.items()},
        {name: column.spelt for name, column in stored.items() if column.spelt is not None},
        {name: column.rule for name, column in stored.items()},
        [name for name, column in stored.items() if column.assumed],
        [name for name, column in stored.items() if column.is_identifier],
        exposure,
        columns,
        _warnings(columns, typed, excluded) + exposure_warnings,
    )


def _describe(
    name: str, role: Role | None, typed: TypedColumn | None, reason: str | None
) -> Column:
    """Return a column's entry in the summary. `reason` says why it is not a feature, if so."""
    if typed is None or role:
        is_number = role in ("weight", "count", "probability")
        return Column(
            name=name, type="number" if is_number else "category", role=role or "excluded"
        )
    return Column(
        name=name,
        type="category" if typed.rule.kind == "category" else "number",
        role="excluded" if reason else "feature",
        reason=reason,
    )


def _warnings(
    columns: list[Column], typed: dict[str, TypedColumn], excluded: list[str]
) -> list[str]:
    """Warn of columns that were left out unasked, and of features with unreadable cells."""
    warnings = []
    for column in columns:
        if column.reason and column.name not in excluded:
            warnings.append(not_a_feature(column))
        elif column.role == "feature" and (stray := typed[column.name].stray_cells):
            warnings.append(
                f"Cells of column {quote(column.name)} that are not a "
                f"{typed[column.name].rule.kind} were read as missing: {stray:,}."
            )
    return warnings

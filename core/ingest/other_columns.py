"""Decide, for each column that the upload gave no role, whether it is a feature and is stored."""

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
    table: Table
    """The columns to store."""
    spelt: Table
    rules: dict[str, Rule]
    assumed_marks: list[str]
    identifiers: list[str]
    exposure: Exposure | None
    columns: list[Column]
    """Every column of the file, in its order."""
    warnings: list[str]


def sort_out(
    table: Table,
    roles: dict[str, Role],
    conventions: Conventions,
    sensitive: SensitiveCells,
    labels: Ints,
    sampling: Sampling,
    spec: DatasetSpec,
) -> OtherColumns:
    excluded = find_columns(spec.exclude, table, "exclude")
    categorical = find_columns(spec.categorical, table, "categorical")
    included = spec.included_columns(table)
    # A guessed person's column is kept as it would be otherwise, so that the guess stops no job.
    guessed = [name for name, role in roles.items() if role == "person" and not spec.person_column]
    others = {name: cells for name, cells in table.items() if name not in roles or name in guessed}
    typed = infer_columns(others, conventions, categorical, [*excluded, *guessed], included)
    copies = screen(typed, sensitive, labels, sampling, spec, [*excluded, *guessed])
    copies_of_attribute = {n: why for n, why in copies.of_attribute.items() if n not in included}

    # Where a column has several reasons, the last is the one shown.
    reasons = {name: column.unusable for name, column in typed.items() if column.unusable}
    reasons |= dict.fromkeys(excluded, "It is listed in exclude.")
    reasons |= {name: why for name, why in copies.of_label.items() if name not in included}
    reasons |= copies_of_attribute
    dropped = {name for name, column in typed.items() if column.is_text_identifier}
    exposure, exposure_warnings = None, []
    if spec.is_protected:
        dropped |= {*copies_of_attribute, *guessed}
        rest = {name: column for name, column in typed.items() if name not in dropped}
        protection = protect(rest, labels, sensitive.attribute, sampling, spec)
        reasons |= protection.giveaways
        dropped |= protection.giveaways.keys()
        exposure, exposure_warnings = protection.exposure, protection.warnings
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

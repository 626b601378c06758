"""From an uploaded file to a semi-private dataset."""

import math
from typing import IO

import numpy as np

from core.arrays import Bools, Ints
from core.datasets.attribute import Attribute
from core.datasets.binary import NO_LABEL, read_flags, read_labels
from core.datasets.dataset import Dataset
from core.datasets.groups import GroupValues, read_groups
from core.datasets.screening import screen
from core.datasets.spec import DEFAULT_CLEAN_RATIO, DatasetSpec, for_column, split_names
from core.datasets.summary import Column, Counts, GroupShare, Role, Summary
from core.errors import InputError
from core.limits import Limits
from core.privacy.noise import system_uniform
from core.tables.columns import Table, height
from core.tables.infer import Conventions, TypedColumn, infer_columns
from core.tables.names import by_column, find_column, find_columns, quote
from core.tables.reader import TableFile, refuse_totals

FEWEST_ROWS = 10


def prepare(file: IO[bytes], spec: DatasetSpec, limits: Limits) -> Dataset:
    source = TableFile(
        file, spec.named_columns, column_names=split_names(spec.column_names), limits=limits
    )
    roles: dict[str, Role] = {
        **dict.fromkeys(find_columns(spec.sensitive, source.names, "sensitive"), "sensitive"),
        **dict.fromkeys(
            find_columns(spec.clean_column, source.names, "clean_column"), "clean_flag"
        ),
    }
    label = find_column(spec.label, source.names, "label") if spec.label else None
    excluded = find_columns(spec.exclude, source.names, "exclude")
    categorical = find_columns(spec.categorical, source.names, "categorical")
    table = source.read()
    refuse_totals(table)
    rows = height(table)
    if rows < FEWEST_ROWS:
        raise InputError(f"Too few rows: the file has {rows}, and {FEWEST_ROWS} is the least.")

    outcome = None
    labels: Ints = np.full(rows, NO_LABEL, dtype=np.int8)
    if label:
        roles[label] = "label"
        outcome, labels = read_labels(
            label, table[label], spec.positive_label, spec.favorable_label
        )
    values, clean = read_sensitive(table, spec, limits)
    attribute, truth = _build_attribute(values, clean, spec, limits)

    others = {name: cells for name, cells in table.items() if name not in roles}
    conventions = Conventions(source.separator, spec.decimal, spec.day_first)
    typed = infer_columns(others, conventions, categorical, excluded)
    attribute_copies, label_copies = screen(typed, values, clean, labels, spec, excluded)
    reasons = {name: column.unusable for name, column in typed.items() if column.unusable}
    reasons |= dict.fromkeys(excluded, "It is listed in exclude.") | label_copies | attribute_copies
    dropped = {name for name, column in typed.items() if column.is_text_identifier}
    if spec.mode in ("raw", "randomized"):
        dropped |= attribute_copies.keys()
    stored = {name: column for name, column in typed.items() if name not in dropped}

    columns = [
        _describe(name, roles.get(name), typed.get(name), reasons.get(name)) for name in table
    ]
    labelled = int((labels != NO_LABEL).sum())
    warnings = source.notes + [warning for column in values for warning in column.warnings]
    warnings += _column_warnings(columns, typed, excluded)
    if label and labelled < rows:
        warnings.append(
            f"Rows with no value in {quote(label)}: {rows - labelled:,}. Audits count them in "
            "selection rates. Training leaves them out."
        )
    summary = Summary(
        rows=rows,
        labelled_rows=labelled,
        counts=Counts.of(attribute),
        columns=columns,
        groups=_shares(attribute),
        warnings=warnings,
        outcome=outcome,
        sensitive=attribute.columns,
        disclosure=attribute.disclosure,
        rules={name: column.rule for name, column in stored.items()},
    )
    cells = {name: column.cells for name, column in stored.items()}
    return Dataset(spec, summary, cells, labels, attribute, truth)


def read_sensitive(
    table: Table, spec: DatasetSpec, limits: Limits
) -> tuple[list[GroupValues], Bools]:
    """The sensitive columns as they stand in the file, and which of their cells are clean."""
    declared = by_column(spec.groups, spec.sensitive, "groups must name sensitive columns")
    names = find_columns(spec.sensitive, table, "sensitive")
    values = [
        read_groups(name, table[name], declared.get(given), limits)
        for name, given in zip(names, spec.sensitive, strict=True)
    ]
    clean = np.full((height(table), len(names)), spec.mode == "clean")
    if flags := find_columns(spec.clean_column, table, "clean_column"):
        clean[:] = np.column_stack(
            [read_flags(name, table[name], "clean_column") for name in flags]
        )
    return values, clean


def _build_attribute(
    values: list[GroupValues], clean: Bools, spec: DatasetSpec, limits: Limits
) -> tuple[Attribute, Attribute | None]:
    """The attribute as it will be stored, and the truth if that is kept."""
    pools = by_column(spec.merge_groups, spec.sensitive, "merge_groups must name sensitive columns")
    merged = [
        column.merged(
            pools.get(spec.sensitive[place], {}),
            for_column(spec.epsilon, place),
            after_noise=spec.mode == "randomized",
        )
        for place, column in enumerate(values)
    ]
    columns = [column for column, _ in merged]
    intersections = math.prod(len(column.groups) for column in columns)
    limits.check("groups", intersections, "The intersection of the sensitive columns")
    codes = np.column_stack([codes for _, codes in merged])
    given = Attribute(columns, codes, clean, spec.disclosure)
    if spec.mode == "raw":
        return given.randomized(system_uniform), None
    if spec.mode == "simulate":
        ratio = DEFAULT_CLEAN_RATIO if spec.clean_ratio is None else spec.clean_ratio
        simulated = given.simulated(spec.seed, None if spec.clean_column else ratio)
        return simulated, given.taken_as_true()
    return given, None


def _describe(
    name: str, role: Role | None, typed: TypedColumn | None, reason: str | None
) -> Column:
    if typed is None:
        return Column(name=name, type="category", role=role or "excluded")
    return Column(
        name=name,
        type="category" if typed.rule.kind == "category" else "number",
        role="excluded" if reason else "feature",
        reason=reason,
    )


def _column_warnings(
    columns: list[Column], typed: dict[str, TypedColumn], excluded: list[str]
) -> list[str]:
    warnings = []
    for column in columns:
        if column.reason and column.name not in excluded:
            warnings.append(f"Column {quote(column.name)} is not a feature. {column.reason}")
        elif column.role == "feature" and (stray := typed[column.name].stray_cells):
            warnings.append(
                f"Cells of column {quote(column.name)} that are not a "
                f"{typed[column.name].rule.kind} were read as missing: {stray:,}."
            )
    return warnings


def _shares(attribute: Attribute) -> list[GroupShare]:
    patterns = attribute.patterns
    sizes = np.bincount(patterns.of_row) @ patterns.inverse
    known = int(attribute.known.sum())
    return [
        GroupShare(name=name, share=size / known if known and 0 <= size <= known else None)
        for name, size in zip(attribute.groups, sizes, strict=True)
    ]

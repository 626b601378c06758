"""From an uploaded file to a semi-private dataset."""

from collections.abc import Iterable
from typing import IO

import numpy as np

from core.arrays import Ints
from core.datasets.binary import Outcome, read_labels
from core.datasets.dataset import Dataset, Rows
from core.datasets.other_columns import sort_out
from core.datasets.people import read_sampling
from core.datasets.randomizing import randomize_rows, simulate
from core.datasets.sensitive import SensitiveCells
from core.datasets.spec import DatasetSpec, split_names
from core.datasets.summary import Counts, GroupShare, Role, Summary
from core.errors import InputError
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL
from core.limits import Limits
from core.privacy.noise import system_uniform
from core.tables.columns import Table
from core.tables.infer import Conventions
from core.tables.names import find_column, find_columns, quote
from core.tables.reader import TableFile, refuse_totals

_FEWEST_PEOPLE = 10
"""Two groups, each just large enough to show."""


def prepare(file: IO[bytes], spec: DatasetSpec, limits: Limits) -> Dataset:
    source = TableFile(
        file, spec.named_columns, column_names=split_names(spec.column_names), limits=limits
    )
    roles = _declared_roles(spec, source.names)
    table = source.read()
    refuse_totals(table)
    conventions = Conventions(source.separator, spec.decimal, spec.day_first)

    # Who the rows are, what happened to them, and which groups they are in.
    sampled = read_sampling(table, spec, conventions)
    table, sampling, roles = sampled.table, sampled.sampling, roles | sampled.roles
    _require_people(sampling)
    outcome, labels, label_warnings = _read_outcome(table, spec, sampling)
    sensitive = SensitiveCells.read(table, spec, sampling, limits)
    attribute = sensitive.attribute(spec, limits)

    # Which of the other columns are features, and which may be stored.
    others = sort_out(table, roles, conventions, sensitive, labels, sampling, spec)
    rows = _protect(Rows(others.table, labels, attribute, sampling, truth=None), spec)

    warnings = [source.notes, sampled.warnings, sensitive.warnings, others.warnings, label_warnings]
    summary = Summary(
        rows=sampling.rows,
        people=sampling.count_people(),
        clusters=sampling.count_clusters(),
        labelled_people=sampling.count_people(labels != NO_LABEL),
        counts=Counts.of(rows.attribute, rows.sampling),
        columns=others.columns,
        groups=_shares(rows),
        warnings=[warning for own in warnings for warning in own],
        outcome=outcome,
        sensitive=rows.attribute.columns,
        disclosure=rows.attribute.disclosure,
        rules=others.rules,
    )
    return Dataset(**vars(rows), spec=spec, summary=summary)


def _declared_roles(spec: DatasetSpec, names: Iterable[str]) -> dict[str, Role]:
    """A mistyped name is refused here, before the rows are read."""
    roles: dict[str, Role] = {
        **dict.fromkeys(find_columns(spec.sensitive, names, "sensitive"), "sensitive"),
        **dict.fromkeys(find_columns(spec.clean_column, names, "clean_column"), "clean_flag"),
    }
    if spec.label:
        roles[find_column(spec.label, names, "label")] = "label"
    find_columns(spec.exclude, names, "exclude")
    find_columns(spec.categorical, names, "categorical")
    return roles


def _require_people(sampling: Sampling) -> None:
    if (people := sampling.count_people()) < _FEWEST_PEOPLE:
        what = "rows" if people == sampling.rows else "people"
        raise InputError(
            f"Too few {what}: the file has {people}, and {_FEWEST_PEOPLE} is the least."
        )


def _read_outcome(
    table: Table, spec: DatasetSpec, sampling: Sampling
) -> tuple[Outcome | None, Ints, list[str]]:
    if not spec.label:
        return None, np.full(sampling.rows, NO_LABEL, dtype=np.int8), []
    name = find_column(spec.label, table, "label")
    outcome, labels = read_labels(
        name, table[name], spec.positive_label, spec.favorable_label, sampling
    )
    warnings = []
    if unlabelled := sampling.count_rows(labels == NO_LABEL):
        warnings.append(
            f"Rows with no value in {quote(name)}: {unlabelled:,}. Audits count them in "
            "selection rates. Training leaves them out."
        )
    return outcome, labels, warnings


def _protect(rows: Rows, spec: DatasetSpec) -> Rows:
    """The rows as they will be stored."""
    if spec.mode == "raw":
        return randomize_rows(rows, system_uniform)
    if spec.mode == "simulate":
        return simulate(rows, spec.seed, spec.simulated_clean_ratio)
    return rows


def _shares(rows: Rows) -> list[GroupShare]:
    sizes = rows.attribute.membership.total(rows.sampling.mass)
    known = float(rows.sampling.weighted(rows.attribute.known).sum())
    return [
        GroupShare(name=name, share=size / known if known and 0 <= size <= known else None)
        for name, size in zip(rows.attribute.groups, sizes, strict=True)
    ]

"""Turn an uploaded file into a dataset that is ready to store.

The upload's `mode` says what the file holds of the sensitive attribute (datasets.md, "Modes"):

`clean` has true values that may be used as they are, and `randomized` has values that are already
randomized. `raw` has true values that are randomized here and never stored. `simulate` has true
values of public data, which are randomized here and also kept.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import IO

import numpy as np
import polars as pl

from core.datasets.dataset import Dataset, Rows
from core.datasets.parquet import compacted
from core.datasets.spec import DatasetSpec, split_names
from core.datasets.summary import Counts, GroupShare, Role, Summary
from core.fairness.estimation.shares import are_few, possible_shares
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL
from core.ingest.inherited_fields import (
    required_columns,
    without_absent_columns,
    without_absent_label,
)
from core.ingest.other_columns import classify_columns
from core.ingest.population import read_population
from core.ingest.prepare.labels import Labels, read_labels
from core.ingest.prepare.probabilities import with_probabilities, with_sensitive_column
from core.ingest.prepare.sensitive import SensitiveCells
from core.ingest.protect.randomizing import randomize_rows, shuffled, simulate
from core.ingest.protect.reuse import FindEarlier, Reuse, find_reusable, with_reused_answers
from core.limits import Limits
from core.privacy.noise import system_uniform
from core.tables.columns import Table
from core.tables.infer import Conventions
from core.tables.names import find_column, find_columns
from core.tables.odd_rows import refuse_odd_rows
from core.tables.reader import TableFile

_MIN_PEOPLE = 10
"""The fewest people that an upload may have: two groups, each just large enough to show."""


def prepare(
    file: IO[bytes], spec: DatasetSpec, limits: Limits, find_earlier: FindEarlier = lambda _: ()
) -> Dataset:
    """Read, check and protect an uploaded file, and return its rows with their summary.

    `find_earlier` lists the project's earlier `raw` datasets of a given size. If one holds the same
    rows, its randomized answers are reused, so that no more epsilon is spent.
    """
    source = TableFile(
        file, required_columns(spec), column_names=split_names(spec.column_names), limits=limits
    )
    spec = without_absent_columns(spec, source.names)
    roles = _declared_roles(spec, source.names)
    table = source.read()
    refuse_odd_rows(table, source.first_line)
    spec, table, absent_label_warnings = without_absent_label(spec, table)
    if spec.label:
        roles[find_column(spec.label, table, "label")] = "label"
    conventions = Conventions(source.separator, spec.decimal, spec.day_first)

    # Who the rows are, which groups they are in, and what happened to them.
    table, full_spec = with_sensitive_column(table, spec)
    sampled, sensitive = read_population(table, full_spec, conventions, limits, _MIN_PEOPLE)
    table, sampling = sampled.table, sampled.sampling
    roles |= sampled.roles
    lines = source.first_line + (np.arange(sampling.rows) if sampled.kept is None else sampled.kept)
    attribute = with_probabilities(sensitive.attribute, table, full_spec, conventions, lines)
    sensitive = replace(sensitive, attribute=attribute)
    if not spec.sensitive:  # Remove the blank column that stood in for one.
        table = {name: cells for name, cells in table.items() if name not in full_spec.sensitive}
    labels = _read_labels(table, spec, sampling)

    # Which of the other columns are features, and which may be stored.
    others = classify_columns(table, roles, conventions, sensitive, labels.by_row, sampling, spec)
    original_text = others.spelt | _regrouped_cells(table, sensitive, spec)
    rows = Rows(
        others.table, labels.by_row, sensitive.attribute, sampling, None, spelt=original_text
    )

    # The answers: those that the project already holds for these rows, or else new ones.
    reuse = Reuse()
    if spec.mode == "raw":
        earlier = find_earlier(sampling.count_rows())
        reuse = find_reusable(rows, others.identifiers, earlier, redraw=spec.redraw)
    rows = _protect(rows, spec, reuse)

    warnings = [
        *source.notes,
        *absent_label_warnings,
        *sampled.warnings,
        *sensitive.warnings,
        *others.warnings,
        *labels.warnings,
        *reuse.warnings,
    ]
    summary = Summary(
        rows=sampling.rows,
        people=sampling.count_people(),
        clusters=sampling.count_clusters(),
        labelled_people=sampling.count_people(labels.by_row != NO_LABEL),
        counts=Counts.of(rows.attribute, rows.sampling),
        columns=others.columns,
        groups=_group_shares(rows),
        warnings=warnings,
        outcome=labels.outcome,
        label_values=labels.values,
        unknown_values={
            column.name: column.unknown_values
            for column in sensitive.columns
            if column.unknown_values
        },
        person_is_guessed="person" in roles.values() and not spec.person_column,
        sensitive=rows.attribute.columns,
        proxied_column=attribute.probabilities.column if attribute.probabilities else None,
        disclosure=rows.attribute.disclosure,
        rules=others.rules,
        identifiers=others.identifiers,
        exposure=others.exposure,
        draws=reuse.draws,
        digests=reuse.digests,
        same_rows_as=reuse.same_rows_as,
        assumed_marks=others.assumed_marks,
    )
    return Dataset(**vars(rows), spec=spec, summary=summary)


def _declared_roles(spec: DatasetSpec, names: Iterable[str]) -> dict[str, Role]:
    """Return the role of each sensitive, clean-flag and probability column.

    It also looks up `exclude` and `categorical`, to refuse a mistyped name before the rows are
    read.
    """
    roles: dict[str, Role] = {
        **dict.fromkeys(find_columns(spec.sensitive, names, "sensitive"), "sensitive"),
        **dict.fromkeys(find_columns(spec.clean_column, names, "clean_column"), "clean_flag"),
    }
    for name in find_columns(spec.probability_columns.values(), names, "probability_columns"):
        roles[name] = "probability"
    find_columns(spec.exclude, names, "exclude")
    find_columns(spec.categorical, names, "categorical")
    return roles


def _read_labels(table: Table, spec: DatasetSpec, sampling: Sampling) -> Labels:
    """Read the label column. If there is none, every row is unlabelled."""
    if not spec.label:
        return Labels(None, None, np.full(sampling.rows, NO_LABEL, dtype=np.int8), [])
    name = find_column(spec.label, table, "label")
    return read_labels(name, table[name], spec, sampling)


def _regrouped_cells(table: Table, sensitive: SensitiveCells, spec: DatasetSpec) -> Table:
    """Return the original text of the sensitive columns whose groups differ from the file's values.

    A stored model that takes the attribute as an input can then be given what the file had. The
    text is kept in `clean` mode only, where no privacy is asked for.
    """
    return {
        column.name: table[column.name].cast(pl.String)
        for values, column in zip(sensitive.columns, sensitive.attribute.columns, strict=True)
        if spec.mode == "clean"
        and spec.sensitive
        and (spec.bands or values.unknown_values or values.values != column.groups)
    }


def _protect(rows: Rows, spec: DatasetSpec, reuse: Reuse) -> Rows:
    """Return the rows as they will be stored: randomized and shuffled, where the mode says so."""
    if spec.mode == "raw":
        rows = with_reused_answers(randomize_rows(rows, system_uniform), reuse)
    if spec.mode == "simulate":
        rows = simulate(rows, spec.seed, spec.simulated_clean_ratio)
    return shuffled(replace(rows, table=compacted(rows.table))) if spec.is_protected else rows


def _group_shares(rows: Rows) -> list[GroupShare]:
    """Estimate each group's share of the people. A group too small to show gets None."""
    membership = rows.attribute.with_uncorrected_probabilities().membership
    sampling = rows.without(rows.in_small_groups()).sampling
    shares = np.where(are_few(membership, sampling), np.nan, possible_shares(membership, sampling))
    return [
        GroupShare(name=name, share=None if np.isnan(share) else share)
        for name, share in zip(rows.attribute.groups, shares, strict=True)
    ]

"""Turn an uploaded file into a dataset that is ready to store.

The upload's `mode` says what the file holds of the sensitive attribute (datasets.md, "Modes"):

`clean` has true values that may be used as they are, and `randomized` has values that are already
randomized. `raw` has true values that are randomized here and never stored. `simulate` has true
values of public data, which are randomized here and also kept.
"""

from dataclasses import replace
from typing import IO

import numpy as np

from core.datasets.dataset import Dataset, Rows
from core.datasets.parquet import compacted
from core.datasets.spec import DatasetSpec, split_names
from core.datasets.summary import Counts, GroupShare, Summary
from core.fairness.estimation.shares import are_few, possible_shares
from core.findings import stop_for_questions
from core.ingest.inherited_fields import (
    required_columns,
    without_absent_columns,
    without_absent_label,
)
from core.ingest.inspect.columns import Inspected
from core.ingest.inspect.table import inspect_table
from core.ingest.prepare.rows import prepare_rows
from core.ingest.prepare.sheet import Sheet
from core.ingest.protect.randomizing import randomize_rows, shuffled, simulate
from core.ingest.protect.reuse import FindEarlier, Reuse, find_reusable, with_reused_answers
from core.limits import Limits
from core.privacy.noise import system_uniform
from core.tables.names import find_columns
from core.tables.odd_rows import refuse_odd_rows
from core.tables.reader import TableFile


def inspect_upload(
    file: IO[bytes], spec: DatasetSpec, limits: Limits
) -> tuple[Inspected, DatasetSpec]:
    """Read a file, and find what it means. Also return its fields, less any that it inherited
    with `like` for columns that it lacks."""
    source = TableFile(
        file, required_columns(spec), column_names=split_names(spec.column_names), limits=limits
    )
    spec = without_absent_columns(spec, source.names)
    # A mistyped name is refused before the rows are read.
    for field in ("sensitive", "clean_column", "exclude", "categorical", "numeric"):
        find_columns(getattr(spec, field), source.names, field)
    table = source.read()
    refuse_odd_rows(table, source.first_line)
    spec, table, absent_label_warnings = without_absent_label(spec, table)
    sheet = Sheet.of(source, table, spec)
    sheet = replace(sheet, warnings=sheet.warnings + absent_label_warnings)
    return inspect_table(sheet, spec, limits), spec


def prepare(
    file: IO[bytes], spec: DatasetSpec, limits: Limits, find_earlier: FindEarlier = lambda _: ()
) -> Dataset:
    """Inspect, prepare and protect an uploaded file. Stop if the inspection has any question.

    `find_earlier` lists the project's earlier `raw` datasets of a given size. If one holds the same
    rows, its randomized answers are reused, so that no more epsilon is spent.
    """
    inspected, spec = inspect_upload(file, spec, limits)
    stop_for_questions(inspected.findings)
    schema, population = inspected.schema, inspected.schema.population
    rows, labels, warnings = prepare_rows(inspected.sheet, schema, limits)
    sampling, labelled = rows.sampling, rows.labelled

    reuse = Reuse()
    if spec.mode == "raw":
        earlier = find_earlier(sampling.count_rows())
        reuse = find_reusable(rows, schema.identifiers, earlier, redraw=spec.redraw)
    rows = _protect(rows, spec, reuse)
    attribute = rows.attribute
    summary = Summary(
        rows=sampling.rows,
        people=sampling.count_people(),
        clusters=sampling.count_clusters(),
        labelled_people=sampling.count_people(labelled),
        counts=Counts.of(attribute, rows.sampling),
        columns=schema.columns,
        groups=_group_shares(rows),
        warnings=[
            *inspected.sheet.warnings,
            *(finding.message for finding in inspected.findings),
            *warnings,
            *inspected.warnings,
            *reuse.warnings,
        ],
        findings=inspected.findings,
        outcome=labels.outcome,
        label_values=labels.values,
        unknown_values={
            groups.column.name: groups.unknown_values
            for groups in population.sensitive
            if groups.unknown_values
        },
        person_is_guessed=population.person_column is not None and not spec.person_column,
        sensitive=attribute.columns,
        proxied_column=attribute.probabilities.column if attribute.probabilities else None,
        disclosure=attribute.disclosure,
        rules={name: column_type.rule for name, column_type in schema.stored.items()},
        identifiers=schema.identifiers,
        exposure=schema.exposure,
        draws=reuse.draws,
        digests=reuse.digests,
        same_rows_as=reuse.same_rows_as,
        assumed_marks=[name for name, column_type in schema.stored.items() if column_type.assumed],
    )
    return Dataset(**vars(rows), spec=spec, summary=summary)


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

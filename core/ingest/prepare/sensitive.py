"""Read a table's sensitive columns into an `Attribute`, which holds each row's answers.

A cell is *clean* if it is marked as true and free to use, and otherwise *private*. Under the *joint
mechanism* a row's private cells are randomized together, into a set of combinations of values. So
in a file that is already randomized that way, each private cell lists several values.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.arrays import Bools, Ints
from core.datasets.attribute import Attribute
from core.datasets.sensitive_column import SensitiveColumn
from core.datasets.spec import DatasetSpec, for_column
from core.datasets.values import read_flags
from core.fairness.membership.interface import UNKNOWN
from core.fairness.sampling import Sampling
from core.ingest.prepare.bands import banded
from core.ingest.prepare.groups import GroupFields, GroupValues, read_groups
from core.ingest.prepare.merging import merge_values
from core.ingest.prepare.probabilities import find_proxied
from core.ingest.protect.joint import (
    answering_with,
    as_joint_columns,
    read_sets,
    split_sets,
    with_one_draw_per_person,
)
from core.limits import Limits
from core.tables.cells import Rule
from core.tables.columns import Table, height
from core.tables.names import find_columns, quote, rekey_by_column


@dataclass(frozen=True)
class SensitiveCells:
    """A table's sensitive columns, both before and after their values are merged into groups."""

    columns: list[GroupValues]
    """Each column's values as they stand in the file."""
    attribute: Attribute
    """The file's answers, as merged groups. Nothing has been randomized since it was read."""
    warnings: list[str]

    @classmethod
    def read(cls, table: Table, spec: DatasetSpec, sampling: Sampling, limits: Limits) -> Self:
        """Read each sensitive column, merge its values into groups, and combine the columns."""
        names = find_columns(spec.sensitive, table, "sensitive")
        clean = _clean_flags(table, spec, sampling)
        holds_sets = spec.is_joint and spec.mode == "randomized"
        columns, merged, answers, warnings, listed = [], [], [], [], []
        for name, fields, flags in zip(names, _group_fields(table, spec), clean.T, strict=True):
            cells = table[name]
            cell_sampling = sampling
            if holds_sets:  # Read each listed value as if it were a separate row.
                cells, rows = split_sets(cells)
                flags = flags[rows]
                cell_sampling = sampling.take(rows)
            if fields.cuts and not fields.already_randomized:
                rule = Rule("number", decimal=spec.decimal or ".", bounds=True)
                cells = banded(name, cells, fields.cuts, rule, spec.unknown_values)
            values = read_groups(name, cells, flags, fields, cell_sampling, limits)
            column, codes, notes = merge_values(values, fields, limits)
            if holds_sets:
                listed.append((_indices_in_channel(values, column), rows))
            columns.append(values)
            merged.append(column)
            answers.append(codes)
            warnings += values.warnings + notes

        intersections = math.prod(len(column.groups) for column in merged)
        limits.check("groups", intersections, "The intersection of the sensitive columns")
        merged = as_joint_columns(merged) if spec.is_joint else merged
        if holds_sets:
            return cls._of_sets(columns, merged, listed, clean, spec, warnings)
        attribute = Attribute(merged, np.column_stack(answers), clean, spec.disclosure)
        warnings += _disagreements(attribute, spec, sampling)
        if spec.is_joint and sampling.people is not None:
            before = attribute
            attribute = with_one_draw_per_person(attribute, sampling.people)
            if lost := np.count_nonzero((before.answers != attribute.answers).any(axis=1)):
                warnings.append(
                    "Each person is randomized once. These rows have other blanks or clean flags "
                    f"than their person's fullest row, so their answers are unknown: {lost:,}."
                )
        return cls(columns, attribute, warnings)

    @classmethod
    def _of_sets(
        cls,
        columns: list[GroupValues],
        merged: list[SensitiveColumn],
        listed: list[tuple[Ints, Ints]],
        clean: Bools,
        spec: DatasetSpec,
        warnings: list[str],
    ) -> Self:
        """Build the result for a file whose private cells list jointly randomized sets.

        `listed` has two arrays for each column: the index of every listed value, and the row it is
        from.
        """
        answers, sets = read_sets(merged, listed, clean)
        # The sets are private already, so the choice of a member needs no secret.
        attribute = answering_with(
            Attribute(merged, answers, clean, spec.disclosure),
            sets,
            np.random.default_rng(0).random,
        )
        by_row = [
            replace(values, values=column.groups, codes=codes)
            for values, column, codes in zip(columns, merged, attribute.answers.T, strict=True)
        ]
        return cls(by_row, attribute, warnings)


def _indices_in_channel(values: GroupValues, column: SensitiveColumn) -> Ints:
    """Return each cell's index among the values that were randomized, or UNKNOWN.

    Those values are ordered group by group, as in `SensitiveColumn.answer_of_value`.
    """
    order = [*(value for members in column.members for value in members), *values.drawn_nonresponse]
    indices = [order.index(value) for value in (*values.values, *values.drawn_nonresponse)]
    return np.array([*indices, UNKNOWN], dtype=np.int16)[values.codes]


def _group_fields(table: Table, spec: DatasetSpec) -> list[GroupFields]:
    """Return what the upload's fields say about each sensitive column."""
    proxied = find_proxied(table, spec)
    declared = rekey_by_column(spec.groups, spec.sensitive, "groups must name sensitive columns")
    pools = rekey_by_column(
        spec.merge_groups, spec.sensitive, "merge_groups must name sensitive columns"
    )
    cuts = rekey_by_column(spec.bands, spec.sensitive, "bands must name sensitive columns")
    return [
        GroupFields(
            declared.get(name),
            pools.get(name, {}),
            cuts.get(name),
            spec.unknown_values,
            spec.include,
            for_column(spec.epsilon, index),
            already_randomized=spec.mode == "randomized",
            forgets_rare_answers=spec.mode == "raw",
            proxied=list(spec.probability_columns) if name == proxied else [],
        )
        for index, name in enumerate(spec.sensitive)
    ]


def _clean_flags(table: Table, spec: DatasetSpec, sampling: Sampling) -> Bools:
    """Return whether each cell is clean, by row and sensitive column."""
    clean = np.full((height(table), len(spec.sensitive)), spec.mode == "clean")
    if flags := find_columns(spec.clean_column, table, "clean_column"):
        clean[:] = np.column_stack(
            [read_flags(name, table[name], "clean_column", sampling) for name in flags]
        )
    return clean


def _disagreements(attribute: Attribute, spec: DatasetSpec, sampling: Sampling) -> list[str]:
    """Return a warning for each column in which some person's rows have different true values.

    Randomized answers differ by design, so they are not compared.
    """
    if sampling.people is None:
        return []
    truth = attribute.disclosed_only() if spec.mode == "randomized" else attribute
    warnings = []
    for column, answers in zip(truth.columns, truth.answers.T, strict=True):
        answered = answers >= 0
        people, answers = sampling.people[answered], answers[answered]
        answer_of_person = np.zeros(sampling.rows, dtype=answers.dtype)
        answer_of_person[people] = answers
        if count := len(np.unique(people[answer_of_person[people] != answers])):
            warnings.append(
                f"People whose rows disagree in {quote(column.name)}: {count:,}. Each row keeps "
                "its own value. If that is not expected, check person_column."
            )
    return warnings

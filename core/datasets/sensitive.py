"""Read a table's sensitive columns into an attribute."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Bools
from core.datasets.attribute import Attribute
from core.datasets.bands import banded
from core.datasets.binary import read_flags
from core.datasets.groups import GroupFields, GroupValues, read_groups
from core.datasets.merging import merge_values
from core.datasets.spec import DatasetSpec, for_column
from core.fairness.sampling import Sampling
from core.limits import Limits
from core.tables.cells import Rule
from core.tables.columns import Table, height
from core.tables.names import by_column, find_columns, quote


@dataclass(frozen=True)
class SensitiveCells:
    columns: list[GroupValues]
    """As they stand in the file."""
    attribute: Attribute
    """The file's own answers, with any groups merged."""
    warnings: list[str]

    @classmethod
    def read(cls, table: Table, spec: DatasetSpec, sampling: Sampling, limits: Limits) -> Self:
        names = find_columns(spec.sensitive, table, "sensitive")
        clean = _clean_flags(table, spec, sampling)
        columns, merged, answers, warnings = [], [], [], []
        for name, fields, flags in zip(names, _group_fields(spec), clean.T, strict=True):
            cells = table[name]
            if fields.cuts and not fields.already_randomized:
                rule = Rule("number", decimal=spec.decimal or ".", bounds=True)
                cells = banded(name, cells, fields.cuts, rule, spec.unknown_values)
            values = read_groups(name, cells, flags, fields, sampling, limits)
            column, codes, notes = merge_values(values, fields, limits)
            columns.append(values)
            merged.append(column)
            answers.append(codes)
            warnings += values.warnings + notes

        intersections = math.prod(len(column.groups) for column in merged)
        limits.check("groups", intersections, "The intersection of the sensitive columns")
        attribute = Attribute(merged, np.column_stack(answers), clean, spec.disclosure)
        return cls(columns, attribute, warnings + _disagreements(attribute, spec, sampling))


def _group_fields(spec: DatasetSpec) -> list[GroupFields]:
    declared = by_column(spec.groups, spec.sensitive, "groups must name sensitive columns")
    pools = by_column(spec.merge_groups, spec.sensitive, "merge_groups must name sensitive columns")
    cuts = by_column(spec.bands, spec.sensitive, "bands must name sensitive columns")
    return [
        GroupFields(
            declared.get(name),
            pools.get(name, {}),
            cuts.get(name),
            spec.unknown_values,
            spec.include,
            for_column(spec.epsilon, place),
            already_randomized=spec.mode == "randomized",
            forgets_rare_answers=spec.mode == "raw",
        )
        for place, name in enumerate(spec.sensitive)
    ]


def _clean_flags(table: Table, spec: DatasetSpec, sampling: Sampling) -> Bools:
    clean = np.full((height(table), len(spec.sensitive)), spec.mode == "clean")
    if flags := find_columns(spec.clean_column, table, "clean_column"):
        clean[:] = np.column_stack(
            [read_flags(name, table[name], "clean_column", sampling) for name in flags]
        )
    return clean


def _disagreements(attribute: Attribute, spec: DatasetSpec, sampling: Sampling) -> list[str]:
    """Randomized answers differ by design, so only true values can disagree."""
    if sampling.people is None:
        return []
    truth = attribute.disclosed_only() if spec.mode == "randomized" else attribute
    warnings = []
    for column, answers in zip(truth.columns, truth.answers.T, strict=True):
        people, answers = sampling.people[answers >= 0], answers[answers >= 0]
        answer_of_person = np.zeros(sampling.rows, dtype=answers.dtype)
        answer_of_person[people] = answers
        if count := len(np.unique(people[answer_of_person[people] != answers])):
            warnings.append(
                f"People whose rows disagree in {quote(column.name)}: {count:,}. Each row keeps "
                "its own value. If that is not expected, check person_column."
            )
    return warnings

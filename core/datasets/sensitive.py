"""Read a table's sensitive columns into an attribute."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Bools
from core.datasets.attribute import Attribute
from core.datasets.binary import read_flags
from core.datasets.groups import GroupValues, read_groups
from core.datasets.spec import DatasetSpec, for_column
from core.fairness.membership.interface import UNKNOWN
from core.fairness.sampling import Sampling
from core.limits import Limits
from core.tables.columns import Table, height
from core.tables.names import by_column, find_columns, quote


@dataclass(frozen=True)
class SensitiveCells:
    """The sensitive columns as they stand in the file."""

    columns: list[GroupValues]
    clean: Bools
    """By row and column."""
    warnings: list[str]

    @classmethod
    def read(cls, table: Table, spec: DatasetSpec, sampling: Sampling, limits: Limits) -> Self:
        declared = by_column(spec.groups, spec.sensitive, "groups must name sensitive columns")
        names = find_columns(spec.sensitive, table, "sensitive")
        columns = [
            read_groups(name, table[name], declared.get(given), sampling, limits)
            for name, given in zip(names, spec.sensitive, strict=True)
        ]
        clean = np.full((height(table), len(names)), spec.mode == "clean")
        if flags := find_columns(spec.clean_column, table, "clean_column"):
            clean[:] = np.column_stack(
                [read_flags(name, table[name], "clean_column", sampling) for name in flags]
            )
        warnings = [warning for column in columns for warning in column.warnings]
        for column, disclosed in zip(columns, clean.T, strict=True):
            is_true = disclosed | (spec.mode != "randomized")
            warnings += _disagreements(column, is_true, sampling)
        return cls(columns, clean, warnings)

    def attribute(self, spec: DatasetSpec, limits: Limits) -> Attribute:
        """The file's own values, with any groups merged."""
        field = "merge_groups must name sensitive columns"
        pools = by_column(spec.merge_groups, spec.sensitive, field)
        merged = [
            column.merged(
                pools.get(spec.sensitive[place], {}),
                for_column(spec.epsilon, place),
                after_noise=spec.mode == "randomized",
            )
            for place, column in enumerate(self.columns)
        ]
        columns = [column for column, _ in merged]
        intersections = math.prod(len(column.groups) for column in columns)
        limits.check("groups", intersections, "The intersection of the sensitive columns")
        codes = np.column_stack([codes for _, codes in merged])
        return Attribute(columns, codes, self.clean, spec.disclosure)


def _disagreements(column: GroupValues, is_true: Bools, sampling: Sampling) -> list[str]:
    """Randomized answers differ by design, so only true values can disagree."""
    if sampling.people is None:
        return []
    rows = is_true & (column.codes != UNKNOWN)
    people, codes = sampling.people[rows], column.codes[rows]
    code_of_person = np.zeros(sampling.rows, dtype=codes.dtype)
    code_of_person[people] = codes
    if not (count := len(np.unique(people[code_of_person[people] != codes]))):
        return []
    return [
        f"People whose rows disagree in {quote(column.name)}: {count:,}. Each row keeps its own "
        "value. If that is not expected, check person_column."
    ]

"""Resolve what a request asks of its report against the dataset's own columns and groups.

A *sensitive column*, such as sex or race, holds people's *groups*. With several such columns, the
groups are their *intersections*: the combinations of one value from each. The *reference group* is
the one that the others are measured against.
"""

from dataclasses import dataclass
from typing import Any, TypeVar, cast

import numpy as np

from core.datasets.sensitive_column import SensitiveColumn
from core.datasets.summary import Summary
from core.datasets.values import find_value
from core.errors import InputError
from core.fairness.estimation.reference import ComparisonSettings
from core.fairness.target import Target
from core.fields import Strict
from core.report.options import ReportOptions
from core.tables.names import quote, quote_all

F = TypeVar("F", bound=Strict)


@dataclass(frozen=True)
class GroupPlan:
    """How the groups are to be compared."""

    references: dict[str, int]
    """For each sensitive column that `reference_group` speaks of, the index of the named group."""
    min_share: float | None
    """The share of the people under which a group is not judged, if the user gave one."""

    def for_columns(self, columns: list[SensitiveColumn]) -> ComparisonSettings:
        """Return how to compare the intersections of these columns: which of them agree with the
        reference that the user named, and the smallest share that is judged."""
        if not any(column.name in self.references for column in columns):
            return ComparisonSettings(min_share=self.min_share)
        fits = np.zeros([len(column.groups) for column in columns], dtype=bool)
        fits[tuple(self.references.get(column.name, slice(None)) for column in columns)] = True
        return ComparisonSettings(fits.ravel(), self.min_share)


@dataclass(frozen=True)
class ReportPlan:
    """What a report is to measure. Each name in it is spelt as the dataset spells it."""

    target: Target
    """Which rates should match, and the limit that the verdict is judged by."""
    groups: GroupPlan
    controls: list[str]
    """The columns to hold equal when groups are compared."""
    segment_column: str | None
    """The column within whose values the report is repeated."""
    options: ReportOptions
    """The request's fields for the report, as the user gave them."""
    settings: dict[str, Any]
    """The whole request as it is stored, for the report to show."""


def plan_report(
    summary: Summary, target: Target, options: ReportOptions, settings: dict[str, Any]
) -> ReportPlan:
    """Return the plan, or refuse a group or a column that the dataset lacks."""
    references = _find_references(options.reference_group, summary.sensitive)
    controls = [summary.find_non_identifier(name, "controls") for name in options.controls]
    segment_column = None
    if options.segment_column:
        segment_column = summary.find_non_identifier(options.segment_column, "segment_column")
    return ReportPlan(
        _only(Target, target),
        GroupPlan(references, options.min_share),
        controls,
        segment_column,
        _only(ReportOptions, options),
        settings,
    )


def _only(part: type[F], request: F) -> F:
    """Return the fields of a request that belong to its base class `part`, as an instance of that
    class, so that code which is given the result cannot come to depend on the other fields."""
    fields = {name: getattr(request, name) for name in part.model_fields}
    return cast(F, part.model_construct(**fields))


def _find_references(wanted: list[str], columns: list[SensitiveColumn]) -> dict[str, int]:
    """Return, for each sensitive column that has one, the index of the group that is wanted.

    The user may list a group for each column in order, write an intersection as `White & Male`, or
    name groups of only some columns, provided that each name fits one column alone.
    """
    parts = [part for text in wanted for part in text.split(" & ")]
    for texts in (wanted, parts):
        if len(texts) == len(columns):
            in_order = {
                column.name: index
                for text, column in zip(texts, columns, strict=True)
                if (index := find_value(text, column.groups)) is not None
            }
            if len(in_order) == len(columns):
                return in_order

    references: dict[str, int] = {}
    for text in parts:
        indices = {column.name: find_value(text, column.groups) for column in columns}
        fits = {name: index for name, index in indices.items() if index is not None}
        if not fits:
            groups = quote_all((group for column in columns for group in column.groups), most=20)
            raise InputError(f"reference_group: {quote(text)} is not one of the groups {groups}.")
        if len(fits) > 1 or fits.keys() & references.keys():
            raise InputError(
                f"reference_group: give one group for each of {quote_all(indices)}, in that order."
            )
        references |= fits
    return references

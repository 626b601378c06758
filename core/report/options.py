"""What users may ask of the report of any training job or audit."""

from typing import Annotated

import numpy as np
from pydantic import Field

from core.datasets.sensitive_column import SensitiveColumn
from core.datasets.values import find_value
from core.errors import InputError
from core.fairness.estimation.reference import Comparing
from core.fields import Name, OneOrMore, Strict, at_most
from core.tables.names import quote, quote_all


class ReportOptions(Strict):
    name: Name | None = None
    """A title for people. It heads the report."""
    reference_group: OneOrMore = []
    """The group that the others are compared with, or a list with one for each sensitive column.
    The verdict then judges each group against it, in both directions."""
    min_share: float | None = Field(None, ge=0, lt=0.5)
    """Smaller groups are listed, but are never the default reference or the headline. It is 0.02
    if left out. If it is given, the verdict leaves them out too."""
    controls: Annotated[list[Name], at_most(100)] = []
    """Columns to adjust for."""
    segment_column: Name | None = None
    """Also report within each of its values."""
    drivers: bool = False
    """Split each group's score difference among the features."""
    favorable_name: Name | None = None
    """What the page calls the outcome that people want, such as `offered an interview`."""
    tool: Name | None = None
    """For the page: what was audited, such as the model's name and version."""
    distribution_date: Name | None = None
    """For the page: when the tool was first used."""
    auditor: Name | None = None
    """For the page: who did the audit."""
    data_source: Name | None = None
    """For the page: where the rows come from."""


def find_references(wanted: list[str], columns: list[SensitiveColumn]) -> dict[str, int]:
    """By sensitive column: the place of the group that `reference_group` names."""
    for texts in (wanted, [part for text in wanted for part in text.split(" & ")]):
        in_order = [find_value(t, own.groups) for t, own in zip(texts, columns, strict=False)]
        if len(texts) == len(columns) and None not in in_order:
            return {own.name: place or 0 for own, place in zip(columns, in_order, strict=True)}
    found: dict[str, int] = {}
    for text in texts:
        places = {own.name: find_value(text, own.groups) for own in columns}
        fits = {name: place for name, place in places.items() if place is not None}
        if not fits:
            groups = quote_all((group for own in columns for group in own.groups), most=20)
            raise InputError(f"reference_group: {quote(text)} is not one of the groups {groups}.")
        if len(fits) > 1 or fits.keys() & found.keys():
            raise InputError(
                f"reference_group: give one group for each of {quote_all(places)}, in that order."
            )
        found |= fits
    return found


def comparing_of(
    columns: list[SensitiveColumn], references: dict[str, int], min_share: float | None
) -> Comparing:
    """For the intersections of these columns."""
    if not any(column.name in references for column in columns):
        return Comparing(min_share=min_share)
    fitting = np.zeros([len(column.groups) for column in columns], dtype=bool)
    fitting[tuple(references.get(column.name, slice(None)) for column in columns)] = True
    return Comparing(fitting.ravel(), min_share)

"""What users may ask of the report of any training job or audit."""

from typing import Annotated

from pydantic import Field

from core.fields import Name, OneOrMore, Strict, at_most


class ReportOptions(Strict):
    """The fields of a request that shape its report. A section reads them from `plan.options`."""

    name: Name | None = None
    """A title for people. It heads the report."""
    reference_group: OneOrMore = []
    """The group that the others are compared with, or a list with one for each sensitive column.
    The verdict then judges each group against it, in both directions."""
    min_share: float | None = Field(None, ge=0, lt=0.5)
    """Groups with a smaller share of the people are listed, but are never the default reference
    group, nor in the finding that the report opens with. It is 0.02 if left out. If it is given,
    the verdict leaves them out too."""
    controls: Annotated[list[Name], at_most(100)] = []
    """Columns to hold equal when the groups are compared."""
    segment_column: Name | None = None
    """Also report within each value of this column."""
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

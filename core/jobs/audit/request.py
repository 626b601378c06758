"""The body of a request for an audit."""

from typing import Literal, Self

from pydantic import model_validator

from core.fairness.target import Target
from core.fields import Name
from core.jobs.requests import ColumnFields, OnDataset
from core.report.options import ReportOptions


class AuditRequest(Target, OnDataset, ColumnFields, ReportOptions):
    """Report on a column of predictions, or on a stored model, over all of a dataset's rows."""

    prediction_column: Name | None = None
    """Predictions made elsewhere: labels, or scores. Scores with no `threshold` are reported on
    alone. It may be the label, which audits the decisions that were really made. That is the
    default, if there is no `job_id`."""
    threshold: float | Literal["median"] | None = None
    """Scores from this value up are positive. `median` takes those above the median."""
    job_id: Name | None = None
    """A training job, to check its model on this dataset, in place of `prediction_column`. Its
    constraint and limit apply unless others are given."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        """Allow one source of predictions, and only the fields that suit it."""
        if self.prediction_column and self.job_id:
            raise ValueError("give either prediction_column or job_id, not both")
        if self.job_id and (self.threshold is not None or self.column_fields()):
            stated = ", ".join(self.column_fields()) or "threshold"
            raise ValueError(f"a stored model has its own threshold and labels: leave out {stated}")
        self.require_one_kind_of_column(has_threshold=self.threshold is not None)
        return self

"""The body of a request for an audit."""

from typing import Literal, Self

from pydantic import model_validator

from core.fairness.target import Target
from core.fields import Name, OneOrMore
from core.jobs.requests import OnDataset
from core.report.options import ReportOptions


class AuditRequest(Target, OnDataset, ReportOptions):
    """Report on a column of predictions, or on a stored model, over all of a dataset's rows."""

    prediction_column: Name | None = None
    """Predictions made elsewhere: labels, or scores. Scores with no `threshold` are reported on
    alone."""
    threshold: float | Literal["median"] | None = None
    """Scores from this value up are positive. `median` takes those above the median."""
    higher_score_means: Name | None = None
    """The label value that high scores predict, where it is not the positive one."""
    positive_prediction: OneOrMore = []
    """The predicted label that is positive, where it is not the dataset's own or a yes. It may be
    a list. Every other value is then negative."""
    job_id: Name | None = None
    """A training job, to check its model on this dataset, in place of `prediction_column`. Its
    constraint and limit apply unless others are given."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        """Require one source of predictions, and only the fields that suit it."""
        if (self.prediction_column is None) == (self.job_id is None):
            raise ValueError("give either prediction_column or job_id")
        if self.job_id and (self.threshold is not None or self.positive_prediction):
            raise ValueError("a stored model has its own threshold and labels: leave them out")
        if self.higher_score_means and (self.job_id or self.positive_prediction):
            raise ValueError("higher_score_means is for scores that were made elsewhere")
        if self.threshold is not None and self.positive_prediction:
            raise ValueError(
                "give threshold for scores or positive_prediction for labels, not both"
            )
        return self

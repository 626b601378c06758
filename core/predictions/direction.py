"""Which outcome people want, from the several places where a user may have said so.

An impact ratio and equal opportunity both depend on it. The order of precedence is worked out here
and nowhere else: the request, then the job that it follows, then the upload, then a stored model.
"""

from dataclasses import dataclass, replace
from typing import Self

from core.datasets.outcome import ClassOutcome, LabelValues


@dataclass(frozen=True)
class Direction:
    """What the user has said about which outcome is *favorable*: the one that people want."""

    favorable: str | None
    """The value that they gave as `favorable_label`. It is None if nobody has said."""

    @classmethod
    def resolve(
        cls, requested: str | None, *, of_job: str | None = None, of_upload: str | None = None
    ) -> Self:
        """Choose among the values that a request, the job it follows and an upload have given."""
        return cls(requested or of_job or of_upload)

    def orient(self, outcome: ClassOutcome, values: LabelValues | None = None) -> ClassOutcome:
        """Return the outcome with the favorable class marked. Refuse a value of neither class."""
        return outcome.favoring(self.favorable, values)

    def orient_for_model(
        self, outcome: ClassOutcome, values: LabelValues | None, trained_on: ClassOutcome
    ) -> tuple[ClassOutcome, bool]:
        """Return the dataset's outcome with the favorable class marked, and whether the dataset and
        a stored model call the same class positive.

        `trained_on` is the outcome of the model's training data. If the user has not said which
        class is favorable, it is the one that was favorable in training.
        """
        same_way = outcome.require_side(trained_on.positive, values, "The model's label")
        if self.favorable:
            return self.orient(outcome, values), same_way
        as_in_training = replace(
            outcome,
            positive_is_favorable=trained_on.positive_is_favorable == same_way,
            favorable_is_stated=trained_on.knows_favorable,
        )
        return as_in_training, same_way

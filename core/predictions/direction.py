"""Which outcome people want, from the several places where a user may have said so.

An impact ratio and equal opportunity both depend on it. Each column has one direction. The label's
is `favorable_label`, whose order of precedence is worked out here and nowhere else: the request,
then the job that it follows, then the upload, then a stored model. An audited column has its own,
which is worked out in `column_direction.py` and recorded here as an `AuditedColumn`.
"""

from dataclasses import dataclass, replace
from typing import Literal, Self

from core.datasets.outcome import ClassOutcome, LabelValues
from core.fields import Documented

Trend = Literal["rises", "falls", "unclear"]
"""How the data shows a column to move with the label. It `rises` if its high scores, or its yes,
clearly go with the positive label."""


class AuditedColumn(Documented):
    """How a column of predictions that were made elsewhere was read."""

    name: str
    favorable: str
    """The value that counts as favorable, or for scores `high` or `low`."""
    unfavorable: str
    knows_favorable: bool
    """People are known to want `favorable`. If not, it only stands in."""
    knows_favorable_label: bool
    """It is known which label people want."""
    is_tied_to_label: bool
    """It is known which side of the column predicts the positive label. If not, accuracy takes high
    scores, or a yes, to do so."""
    trend: Trend | None = None
    """How the column moves with the label. Null if the request left no need to look."""
    is_label: bool = False
    """The column is the label itself, so there is nothing to compare its decisions with."""


def knows_favorable_decision(outcome: ClassOutcome, column: AuditedColumn | None) -> bool:
    """Return whether it is known which decision people want. An impact ratio rests on that.

    A model that FairSP trained has no `column`, and decides in the label's own words.
    """
    return column.knows_favorable if column else outcome.knows_favorable


def knows_favorable_label(outcome: ClassOutcome, column: AuditedColumn | None) -> bool:
    """Return whether it is known which label people want. Equal opportunity rests on that."""
    return column.knows_favorable_label if column else outcome.knows_favorable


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

"""The measured rows, seen in one set of groups: all of them, or those of one sensitive column."""

from dataclasses import dataclass
from functools import cached_property

from core.datasets.attribute import Attribute
from core.fairness.estimate import Gap
from core.fairness.measures.decisions import Gaps, GroupedDecisions
from core.fairness.measures.scores import GroupedScores, Scores
from core.fairness.membership.interface import Membership
from core.fairness.verdict.decide import NO_DECISIONS
from core.predictions.predictions import Predictions
from core.report.measured import MeasuredRows


@dataclass(frozen=True)
class View:
    """Rows and their predictions, ready to be measured group by group."""

    measured: MeasuredRows
    predictions: Predictions
    scores: Scores | None
    """The predictions' scores in bins, if there are any."""
    attribute: Attribute
    """The sensitive columns whose groups these are."""
    grouped: GroupedDecisions
    """The decisions in those groups."""

    @classmethod
    def of(cls, measured: MeasuredRows, predictions: Predictions) -> "View":
        """Return the view in the intersections of all the sensitive columns."""
        scores, grouped = measured.scores(predictions), measured.grouped(predictions)
        return cls(measured, predictions, scores, measured.rows.attribute, grouped)

    def of_one_column(self, index: int) -> "View":
        """Return the view in the groups of the sensitive column at this index alone."""
        attribute = self.attribute.only([index])
        grouped = self.measured.grouped_by(attribute, self.predictions)
        return View(self.measured, self.predictions, self.scores, attribute, grouped)

    @cached_property
    def membership(self) -> Membership:
        """Each row's weight for each group, with the noise of its answer allowed for."""
        return self.measured.membership(self.predictions, self.attribute)

    @cached_property
    def grouped_scores(self) -> GroupedScores | None:
        """The scores in their groups. It is None if there are no scores, or if they were made from
        the randomized answers, so that their noise cannot be removed."""
        if self.scores is None or self.predictions.sees_answers:
            return None
        return GroupedScores(self.scores, self.membership)


def gaps_of(grouped: GroupedDecisions, predictions: Predictions) -> Gaps:
    """Return the gap under each constraint. Scores with no decisions have none, and say why."""
    if predictions.scores_alone:
        return Gaps(**{name: Gap(reason=NO_DECISIONS) for name in Gaps.model_fields})
    return grouped.gaps()

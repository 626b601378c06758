"""Put a report's rows and predictions into one set of groups, so that they can be compared.

A *sensitive column*, such as sex or race, holds each person's *answer* about their group. The
answer is either true, or *randomized*: it had random noise added for privacy. A report has one view
whose groups are the *intersections* (every combination of the sensitive columns' values). If there
are several sensitive columns, it also has a view for each alone.
"""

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

LABEL_IS_AUDITED = "The decisions are the label itself, so nothing says which of them were right."


@dataclass(frozen=True)
class View:
    """The rows and predictions of a report, divided into one set of groups.

    The report's sections take their figures for groups from a view, so the same code serves for the
    intersections and for a single sensitive column.
    """

    measured: MeasuredRows
    """The rows that the figures are computed from."""
    predictions: Predictions
    scores: Scores | None
    """The predictions' scores in bins, if there are any."""
    attribute: Attribute
    """The sensitive columns that define this view's groups, with each row's answers to them."""
    grouped: GroupedDecisions
    """The yes/no decisions in those groups, from which the groups' rates are estimated."""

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
        """The scores in their groups, from which each group's mean score and AUC are estimated.

        It is None if there are no scores. It is also None if the model took the randomized answers
        as an input, because the scores then share the answers' noise, which cannot be removed.
        """
        if self.scores is None or self.predictions.sees_answers:
            return None
        return GroupedScores(self.scores, self.membership)


def gaps_of(grouped: GroupedDecisions, predictions: Predictions) -> Gaps:
    """Return the *gaps*, each of which is the highest group's rate minus the lowest's.

    There is one for each definition of fairness, such as demographic parity. Rates need decisions,
    so if the predictions are only scores, each gap has a reason in place of a value.
    """
    if predictions.scores_alone:
        return Gaps(**{name: Gap(reason=NO_DECISIONS) for name in Gaps.model_fields})
    if predictions.are_the_label:
        absent = Gap(reason=LABEL_IS_AUDITED)
        parity = grouped.gap("demographic_parity")
        return Gaps(demographic_parity=parity, equal_opportunity=absent, equalized_odds=absent)
    return grouped.gaps()

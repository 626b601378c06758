"""Every figure of one set of groups: all of them, one attribute's, or those within a segment."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from core.datasets.attribute import Attribute
from core.fairness.estimate import FEWEST_PEOPLE, Estimate, Gap
from core.fairness.estimation.regression import Regression, adjusted_differences
from core.fairness.measures.decisions import NO_LABELS, Gaps, Group, GroupedDecisions
from core.fairness.measures.scores import GroupedScores, Scores
from core.fairness.membership.interface import Membership
from core.fairness.verdict.decide import NO_DECISIONS
from core.report.measured import MeasuredRows, Predictions
from core.report.types import Breakdown

Figures = dict[str, list[Estimate]]
"""By the name of a `Group`'s field, and then by group."""
SEES_ANSWERS = "The model is given the randomized answers, so this figure would share their noise."
_NEAR_THRESHOLD = (
    f"Hidden: fewer than {FEWEST_PEOPLE} people lie between the median and the threshold."
)
_OF_DECISIONS = (
    "selection_rate",
    "true_positive_rate",
    "false_positive_rate",
    "favorable_rate",
    "difference",
    "shortfall",
)
_OF_SCORES = ("mean_score", "score_difference", "standardized_difference", "scoring_rate", "auc")


def gaps_of(grouped: GroupedDecisions, predictions: Predictions) -> Gaps:
    if predictions.scores_alone:
        return Gaps(**{name: Gap(reason=NO_DECISIONS) for name in Gaps.model_fields})
    return grouped.gaps()


@dataclass(frozen=True)
class View:
    """The measured rows, in the groups of one view of the attribute."""

    measured: MeasuredRows
    predictions: Predictions
    scores: Scores | None
    attribute: Attribute
    grouped: GroupedDecisions

    @cached_property
    def membership(self) -> Membership:
        return self.measured.membership(self.predictions, self.attribute)

    @cached_property
    def grouped_scores(self) -> GroupedScores | None:
        """None if there are no scores, or their noise cannot be removed."""
        if self.scores is None or self.predictions.sees_answers:
            return None
        return GroupedScores(self.scores, self.membership)

    def breakdown(self) -> Breakdown:
        return Breakdown(
            gaps=gaps_of(self.grouped, self.predictions),
            groups=self._groups(),
            reference_group=self.grouped.reference_name,
        )

    def _groups(self) -> list[Group]:
        figures = self._score_figures() | self._adjusted_figures()
        if self.predictions.scores_alone:
            figures |= self._absent(NO_DECISIONS, *_OF_DECISIONS)
        groups = self.grouped.groups(both_ways=not self.predictions.outcome.knows_favorable)
        return [
            group.model_copy(update={name: own[place] for name, own in figures.items()})
            for place, group in enumerate(groups)
        ]

    def _absent(self, reason: str, *names: str) -> Figures:
        return {name: [Estimate(reason=reason)] * len(self.grouped.names) for name in names}

    def _score_figures(self) -> Figures:
        if (own := self.grouped_scores) is None:
            return {} if self.scores is None else self._absent(SEES_ANSWERS, *_OF_SCORES)
        differences = self.grouped.reference.differences(own.means)
        figures = {
            "mean_score": own.means.estimates(),
            "score_difference": differences,
            "standardized_difference": own.standardized(differences),
            "scoring_rate": own.rates_from(own.scores.bins.above_median).estimates(),
        }
        if self._median_is_near_threshold(own.scores):
            figures |= self._absent(_NEAR_THRESHOLD, "scoring_rate")
        if self.grouped.unlabelled:
            return figures | self._absent(NO_LABELS, "auc", "calibration_error")
        return figures | {"auc": own.areas(), "calibration_error": own.calibration_errors()}

    def _median_is_near_threshold(self, scores: Scores) -> bool:
        """The two rates would then show the groups of the people in between."""
        scores_high = self.predictions.decisions == scores.high_is_positive
        between = (scores.values > scores.bins.median) != scores_high
        return 0 < scores.sampling.count_people(between) < FEWEST_PEOPLE

    def _adjusted_figures(self) -> Figures:
        if self.measured.controls is None:
            return {}
        if self.predictions.sees_answers:
            return self._absent(SEES_ANSWERS, "adjusted_difference")
        rates, reference = self.grouped.favorable_rates(), self.grouped.reference
        sampling, figures = self.measured.rows.sampling, Figures()
        regression = Regression(self.membership, sampling, self.measured.controls, rates.measurable)
        if own := self.grouped_scores:
            found = adjusted_differences(regression, own.scores.values, own.means, reference)
            figures = {"adjusted_score_difference": found, "adjusted_difference": found}
        if not self.predictions.scores_alone:
            favored = self.predictions.favored.astype(np.float64)
            figures["adjusted_difference"] = adjusted_differences(
                regression, favored, rates, reference
            )
        return figures


def view_of(measured: MeasuredRows, predictions: Predictions) -> View:
    """In all the groups."""
    scores, grouped = measured.scores(predictions), measured.grouped(predictions)
    return View(measured, predictions, scores, measured.rows.attribute, grouped)


def by_attribute(whole: View) -> dict[str, Breakdown] | None:
    measured, predictions, attribute = whole.measured, whole.predictions, whole.attribute
    if len(attribute.columns) == 1:
        return None
    alone = {column.name: attribute.only([at]) for at, column in enumerate(attribute.columns)}
    return {
        name: View(
            measured, predictions, whole.scores, own, measured.grouped_by(own, predictions)
        ).breakdown()
        for name, own in alone.items()
    }

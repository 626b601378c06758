"""The report's main figures: each group's rates and scores, and the gaps between the groups.

A *gap* is the highest group's rate minus the lowest's. The *reference group* is the one that each
of the others is measured against.

A person's *answer* is the group, such as sex, that they reported. A *randomized* one had random
noise added for privacy, and the figures correct for that noise. The *subject* is the rows and
predictions that the report is about, and a *view* puts them into one set of groups.
"""

import numpy as np

from core.fairness.estimate import MIN_PEOPLE, Estimate, Gap
from core.fairness.estimation.regression import Regression, adjusted_differences
from core.fairness.measures.decisions import NO_LABELS, Gaps, Group
from core.fairness.measures.performance import Performance
from core.fairness.measures.scores import Scores
from core.fairness.verdict.decide import NO_DECISIONS
from core.fields import Documented
from core.predictions.predictions import Predictions
from core.report.subject import Subject
from core.report.view import LABEL_IS_AUDITED, View, gaps_of

Figures = dict[str, list[Estimate]]
"""For the name of each field of a `Group`, its estimate for every group."""

_SEES_ANSWERS = "The model is given the randomized answers, so this figure would share their noise."
_NEAR_THRESHOLD = (
    f"Hidden: fewer than {MIN_PEOPLE} people lie between the median and the threshold."
)
_DECISION_FIELDS = (
    "selection_rate",
    "true_positive_rate",
    "false_positive_rate",
    "favorable_rate",
    "difference",
    "shortfall",
)
"""The fields of a `Group` that need real decisions."""
_SCORE_FIELDS = ("mean_score", "score_difference", "standardized_difference", "scoring_rate", "auc")
"""The fields of a `Group` that need scores whose noise can be removed."""


class Breakdown(Documented):
    """Every figure of one set of groups."""

    gaps: Gaps
    groups: list[Group]
    reference_group: str | None = None
    """The group that `difference`, `impact_ratio` and the rest are measured against."""


def whole_breakdown(subject: Subject) -> Breakdown:
    """Return the figures for the intersections of all the sensitive columns."""
    return break_down(subject.view)


def by_attribute(subject: Subject) -> dict[str, Breakdown] | None:
    """Return the figures for each sensitive column alone, if there are several."""
    columns = subject.view.attribute.columns
    if len(columns) == 1:
        return None
    return {
        column.name: break_down(subject.view.of_one_column(index))
        for index, column in enumerate(columns)
    }


def overall_performance(subject: Subject) -> Performance:
    """Return how well the predictions match the labels, over all the groups together."""
    return subject.measured.performance(subject.predictions)


def naive_gaps(subject: Subject) -> Gaps:
    """Return the gaps with every randomized answer read as true, to show what ignoring the noise
    would give."""
    measured, predictions = subject.measured, subject.predictions
    as_true = measured.rows.attribute.taken_as_true()
    return gaps_of(measured.grouped_by(as_true, predictions), predictions)


def true_gaps(subject: Subject) -> Gaps | None:
    """Return the gaps between the true groups, if the dataset has kept those."""
    measured, predictions = subject.measured, subject.predictions
    if measured.rows.truth is None:
        return None
    return gaps_of(measured.grouped_by(measured.rows.truth, predictions), predictions)


def lowest_opposite_ratio(subject: Subject) -> Gap | None:
    """Return the lowest ratio between two groups' rates of the decision that was taken to be
    unfavorable. It is needed only if it is not known which decision people want."""
    if subject.predictions.knows_favorable_decision:
        return None
    return subject.view.grouped.reversed().lowest_ratio()


def break_down(view: View) -> Breakdown:
    """Return every figure of the view's groups."""
    predictions = view.predictions
    gaps = gaps_of(view.grouped, predictions)
    figures = _score_figures(view) | _adjusted_figures(view)
    if predictions.scores_alone:
        figures |= _absent(view, NO_DECISIONS, *_DECISION_FIELDS)
    if predictions.are_the_label:
        figures |= _absent(view, LABEL_IS_AUDITED, "true_positive_rate", "false_positive_rate")
    with_rates = view.grouped.groups(both_ways=not predictions.knows_favorable_decision)
    groups = [
        group.model_copy(update={name: estimates[index] for name, estimates in figures.items()})
        for index, group in enumerate(with_rates)
    ]
    return Breakdown(gaps=gaps, groups=groups, reference_group=view.grouped.reference_name)


def _absent(view: View, reason: str, *fields: str) -> Figures:
    """Return these fields with no value for any group, and the reason why."""
    return {name: [Estimate(reason=reason)] * len(view.grouped.names) for name in fields}


def _score_figures(view: View) -> Figures:
    """Return each group's figures that need scores: their mean, rank and calibration."""
    scores = view.grouped_scores
    if scores is None:
        return {} if view.scores is None else _absent(view, _SEES_ANSWERS, *_SCORE_FIELDS)
    differences = view.grouped.reference.differences(scores.means)
    figures = {
        "mean_score": scores.means.estimates(),
        "score_difference": differences,
        "standardized_difference": scores.standardized(differences),
        "scoring_rate": scores.rates_from(scores.scores.bins.above_median).estimates(),
    }
    if _median_is_near_threshold(scores.scores, view.predictions):
        figures |= _absent(view, _NEAR_THRESHOLD, "scoring_rate")
    if view.grouped.unlabelled:
        return figures | _absent(view, NO_LABELS, "auc", "calibration_error")
    return figures | {"auc": scores.aucs(), "calibration_error": scores.calibration_errors()}


def _median_is_near_threshold(scores: Scores, predictions: Predictions) -> bool:
    """Return whether only a few people lie between the median score and the threshold.

    The rates at those two cuts would then show, by their difference, which groups they are in.
    """
    above_threshold = predictions.decisions == scores.high_is_positive
    between = (scores.values > scores.bins.median) != above_threshold
    return 0 < scores.sampling.count_people(between) < MIN_PEOPLE


def _adjusted_figures(view: View) -> Figures:
    """Return each group's differences from the reference, with the control columns held equal."""
    measured, predictions = view.measured, view.predictions
    if measured.controls is None:
        return {}
    if predictions.sees_answers:
        return _absent(view, _SEES_ANSWERS, "adjusted_difference")
    rates, reference = view.grouped.favorable_rates(), view.grouped.reference
    regression = Regression(
        view.membership, measured.rows.sampling, measured.controls, rates.measurable
    )
    figures: Figures = {}
    if scores := view.grouped_scores:
        adjusted = adjusted_differences(regression, scores.scores.values, scores.means, reference)
        figures = {"adjusted_score_difference": adjusted, "adjusted_difference": adjusted}
    if not predictions.scores_alone:
        favored = predictions.favored.astype(np.float64)
        figures["adjusted_difference"] = adjusted_differences(regression, favored, rates, reference)
    return figures

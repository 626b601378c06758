"""What a verdict rests on."""

import numpy as np

from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.measures.performance import (
    gain_over_constant,
    predicts_one_class,
    runs_against_labels,
)
from core.fairness.target import Target
from core.fairness.verdict.decide import Evidence
from core.report.measured import MeasuredRows, Predictions, TrainingResults
from core.report.sections.groups import View
from core.report.sections.probabilities import probability_doubts

_ASK_FAVORABLE = "Give favorable_label, the outcome that people want. It needs no new upload."


def gather_evidence(
    view: View,
    everyone: MeasuredRows,
    all_predictions: Predictions,
    target: Target,
    training: TrainingResults | None = None,
) -> Evidence:
    """`everyone` also has the rows with no prediction, which the view lacks."""
    rows, predictions = view.measured.rows, view.predictions
    doubts = probability_doubts(view.measured, predictions)
    if predictions.scores_alone:
        return Evidence(view.grouped, has_no_decisions=True, doubts=doubts)
    judged = (rows.labels, predictions.decisions, rows.sampling)
    one_class = predicts_one_class(*judged)
    # Only training says what an error costs. An audit must allow for any cost.
    worse = (
        gain_over_constant(*judged, training.threshold) < 0
        if training
        else runs_against_labels(*judged)
    )
    judged_as_trained = target.tolerance in (None, target.max_gap)
    knows_favorable = predictions.outcome.knows_favorable
    return Evidence(
        view.grouped,
        doubts=doubts,
        one_class=one_class,
        worse_than_constant=worse and not one_class,
        sits_on_limit=bool(training and training.fit.sits_on_limit and judged_as_trained),
        open_direction=predictions.open_direction if knows_favorable else _ASK_FAVORABLE,
        alternatives=_alternatives(everyone.without_small_groups(), all_predictions)
        if target.judged_by
        else {},
    )


def _alternatives(measured: MeasuredRows, predictions: Predictions) -> dict[str, GroupedDecisions]:
    """Other ways that the decisions may have gone. `met` must survive each."""
    found = {}
    if predictions.undecided is not None:
        for decision in (False, True):
            kind = (
                "favorable"
                if decision == predictions.outcome.positive_is_favorable
                else "unfavorable"
            )
            filled = predictions.deciding(
                np.where(predictions.undecided, decision, predictions.decisions)
            )
            found[f"the rows with no prediction were all {kind}"] = measured.grouped(filled)
    had_truth = measured.description.spec.mode != "randomized"
    if predictions.under_each_answer is not None and had_truth:
        clause = "the model is given true values, as the uploaded file had"
        found[clause] = measured.grouped_if_given_the_truth(predictions)
    return found

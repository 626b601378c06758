"""Gather the evidence that a report's verdict rests on, and have it decided.

The *verdict* says whether a model keeps to the user's limit on how far groups may differ: `met`,
`not_met` or `inconclusive`. A false `met` is the worst result, so the evidence holds every reason
for doubt, and every other way that the decisions may have gone. `met` must survive them all
(statistics.md, "The verdict").
"""

import numpy as np

from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.measures.performance import (
    gain_over_constant,
    predicts_one_class,
    runs_against_labels,
)
from core.fairness.verdict.decide import Evidence, Judgement, Verdict, decide
from core.predictions.predictions import Predictions
from core.report.measured import MeasuredRows
from core.report.sections.probabilities import probability_doubts
from core.report.subject import Subject
from core.report.view import View

_ASK_FAVORABLE = "Give favorable_label, the outcome that people want. It needs no new upload."


def whole_verdict(subject: Subject) -> tuple[Verdict, Judgement] | tuple[None, None]:
    """Return the verdict on all the rows, with its grounds. With no limit, both are None."""
    return decide(subject.plan.target, subject.once(whole_evidence))


def whole_evidence(subject: Subject) -> Evidence:
    """Return the evidence about all the rows."""
    return gather_evidence(subject, subject.view)


def gather_evidence(subject: Subject, view: View) -> Evidence:
    """Return the evidence about a view of the subject's rows that have a prediction."""
    target, training = subject.plan.target, subject.training
    rows, predictions = view.measured.rows, view.predictions
    doubts = probability_doubts(view.measured, predictions)
    if predictions.scores_alone:
        return Evidence(view.grouped, has_no_decisions=True, doubts=doubts)

    labels, decisions, sampling = rows.labels, predictions.decisions, rows.sampling
    one_class = predicts_one_class(labels, decisions, sampling)
    # Only training says what each kind of error costs. An audit must allow for any cost.
    if training:
        is_worse = gain_over_constant(labels, decisions, sampling, training.threshold) < 0
    else:
        is_worse = runs_against_labels(labels, decisions, sampling)
    is_judged_as_trained = target.tolerance in (None, target.max_gap)
    alternatives = {}
    if target.judged_by:
        everyone = subject.all_rows.without_small_groups()
        alternatives = _alternatives(everyone, subject.all_predictions)
    return Evidence(
        view.grouped,
        doubts=doubts,
        one_class=one_class,
        worse_than_constant=is_worse and not one_class,
        sits_on_limit=bool(training and training.fit.sits_on_limit and is_judged_as_trained),
        open_direction=_ask_for_decision(predictions),
        open_label=None if predictions.knows_favorable_label else _ASK_FAVORABLE,
        alternatives=alternatives,
    )


def _ask_for_decision(predictions: Predictions) -> str | None:
    """Return the sentence that asks which decision people want, or None if that is known."""
    if predictions.knows_favorable_decision:
        return None
    if predictions.column is None or predictions.column.is_tied_to_label:
        return _ASK_FAVORABLE
    return "Give favorable_prediction, what people want in the audited column."


def _alternatives(measured: MeasuredRows, predictions: Predictions) -> dict[str, GroupedDecisions]:
    """Return the other ways that the decisions may have gone, each keyed by its description.

    Rows with no prediction may all have gone either way. And a model that is measured here on
    groups with random noise added may, in real use, be given people's true groups.
    """
    alternatives = {}
    if predictions.undecided is not None:
        for decision in (False, True):
            is_favorable = decision == predictions.outcome.positive_is_favorable
            kind = "favorable" if is_favorable else "unfavorable"
            filled_in = np.where(predictions.undecided, decision, predictions.decisions)
            clause = f"the rows with no prediction were all {kind}"
            alternatives[clause] = measured.grouped(predictions.deciding(filled_in))
    file_had_truth = measured.description.spec.mode != "randomized"
    if predictions.sees_answers and file_had_truth:
        clause = "the model is given true values, as the uploaded file had"
        alternatives[clause] = measured.grouped_if_given_the_truth(predictions)
    return alternatives

"""Report on decisions made elsewhere, or by a stored model on new data."""

from dataclasses import replace

import numpy as np

from core.datasets.dataset import Dataset
from core.datasets.outcome import ClassOutcome
from core.jobs.correction import with_correction
from core.jobs.measuring import rows_to_measure
from core.jobs.requests import AuditRequest, as_stored
from core.model.inputs import describe_oddities
from core.model.runtime import Model
from core.predictions.answer_check import require_blind_to_answers
from core.predictions.drivers import with_model_drivers, with_stand_in_drivers
from core.predictions.outside_column import read_predictions
from core.predictions.stored_model import decisions_under_each_answer, model_inputs
from core.report.builder import build_report
from core.report.measured import MeasuredRows, Predictions
from core.report.types import Report


def audit(dataset: Dataset, request: AuditRequest, model: Model | None = None) -> Report:
    return build_report(*measure(dataset, request, model), request, as_stored(request))


def measure(
    dataset: Dataset, request: AuditRequest, model: Model | None
) -> tuple[MeasuredRows, Predictions]:
    measured = rows_to_measure(dataset, request)
    if model:
        predictions = _run_model(dataset, request, model)
    else:
        predictions = read_predictions(dataset, request)
        require_blind_to_answers(dataset, predictions)
    measured = with_correction(measured, dataset, np.arange(dataset.sampling.rows), [predictions])
    if request.drivers and not model:
        predictions = with_stand_in_drivers(predictions, dataset, measured)
    return measured, predictions


def _run_model(dataset: Dataset, request: AuditRequest, model: Model) -> Predictions:
    table, rules = model_inputs(dataset, model)
    scores, oddities = model.score_table(table, rules)
    decisions = scores >= 0.5
    under_each = decisions_under_each_answer(model, table, rules, dataset.attribute, decisions)
    outcome, same_way = _outcome(dataset, request, model.card.outcome)
    predictions = Predictions(
        outcome,
        decisions == same_way,
        scores,
        list(model.card.rules),
        describe_oddities(oddities),
        under_each_answer=None if under_each is None else under_each == same_way,
        one_class_advice="Check that the batch is like the rows that the model was trained on.",
        high_is_positive=same_way,
    )
    if request.drivers:
        return with_model_drivers(predictions, model, table, rules, dataset.sampling)
    return predictions


def _outcome(
    dataset: Dataset, request: AuditRequest, own: ClassOutcome
) -> tuple[ClassOutcome, bool]:
    """The outcome in the dataset's terms, and whether its positive side is the model's."""
    outcome, values = dataset.summary.outcome or own, dataset.summary.label_values
    same_way = outcome.require_side(own.positive, values, "The model's label")
    if favorable := request.favorable_label or dataset.spec.favorable_label:
        return outcome.favoring(favorable, values), same_way
    # What people want does not change with the data.
    outcome = replace(
        outcome,
        positive_is_favorable=own.positive_is_favorable == same_way,
        favorable_is_stated=own.knows_favorable,
    )
    return outcome, same_way

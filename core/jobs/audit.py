"""Report on decisions made elsewhere, or by a stored model on new data."""

from dataclasses import replace

import numpy as np

from core.arrays import Bools
from core.datasets.binary import Outcome, find_value, match_value, quote_values
from core.datasets.dataset import Dataset
from core.errors import InputError
from core.jobs.requests import AuditRequest, as_stored
from core.model.runtime import Model, stray_warnings
from core.report.builder import build_report
from core.report.measured import MeasuredRows, Predictions
from core.report.types import Report
from core.tables.cells import Rule, category_key, fold
from core.tables.columns import read_numbers, read_values
from core.tables.names import quote


def audit(dataset: Dataset, request: AuditRequest, model: Model | None = None) -> Report:
    rows = dataset.without_table()
    if model:
        predictions = _run_model(dataset, model)
    else:
        name = dataset.summary.find_stored(request.prediction_column or "", "prediction_column")
        predictions, filled = _read_column(dataset, name, request)
        if not filled.any():
            raise InputError(f"prediction_column: {quote(name)} has no readable values.")
        if not filled.all():
            left_out = f"{dataset.sampling.count_rows(~filled):,}"
            rows, scores = rows.take(np.flatnonzero(filled)), predictions.scores
            predictions = replace(
                predictions,
                decisions=predictions.decisions[filled],
                scores=None if scores is None else scores[filled],
                warnings=[
                    f"Rows with no readable prediction in {quote(name)} were left out: {left_out}."
                ],
            )
    measured = MeasuredRows(dataset.description, rows)
    return build_report(measured, predictions, request, as_stored(request))


def _run_model(dataset: Dataset, model: Model) -> Predictions:
    table, own = dataset.table, model.card.outcome
    inputs = set(map(fold, model.card.rules))
    if any(fold(column.name) in inputs for column in dataset.attribute.columns):
        table = dataset.with_answers()
    for name in model.card.rules:
        if fold(name) not in map(fold, table):
            dataset.summary.find_stored(name, "The model needs a feature")
    kinds = {fold(name): rule.kind for name, rule in dataset.summary.rules.items()}
    for name, rule in model.card.rules.items():
        if {rule.kind, kinds.get(fold(name))} == {"number", "date"}:
            raise InputError(
                f"The model takes {rule.kind}s in {quote(name)}, which holds none here."
            )
    scores, strays = model.score_table(table)
    decisions = scores >= 0.5
    outcome = dataset.summary.outcome or _with_favorable(own, dataset.spec.favorable_label)
    if match_value(own.positive, [outcome.positive, outcome.negative], "The model's label") == 1:
        decisions, scores = ~decisions, 1 - scores
    if dataset.spec.favorable_label is None:  # What people want does not change with the data.
        outcome = _with_favorable(outcome, own.favorable)
    return Predictions(outcome, decisions, scores, list(model.card.rules), stray_warnings(strays))


def _with_favorable(outcome: Outcome, favorable: str | None) -> Outcome:
    if favorable is None:
        return outcome
    place = match_value(favorable, [outcome.positive, outcome.negative], "favorable_label")
    return replace(outcome, positive_is_favorable=place == 0)


def _read_column(dataset: Dataset, name: str, request: AuditRequest) -> tuple[Predictions, Bools]:
    """The predictions, and which rows have one."""
    cells, outcome, spec = dataset.table[name], dataset.summary.outcome, dataset.spec
    if request.threshold is not None:
        scores, _ = read_numbers(cells, Rule("number"))
        outcome = outcome or _with_favorable(Outcome("1", "0"), spec.favorable_label)
        return Predictions(outcome, scores >= request.threshold, scores, [name]), ~np.isnan(scores)

    values = read_values(cells)
    places = [place for place, key in enumerate(values.keys) if category_key(key)]
    names = [values.names[place] for place in places]
    positive = request.positive_prediction or (spec.positive_label if outcome is None else None)
    if positive is None:
        pairs = [[outcome.positive, outcome.negative]] if outcome else []
        for pair in [*pairs, ["1", "0"]]:
            sides = [find_value(text, pair) for text in names]
            if None not in sides and len(set(sides)) == len(sides):
                positive = pair[0] if 0 not in sides else names[sides.index(0)]
                break
    elif len(names) == 2:
        match_value(positive, names, "positive_prediction")
    if positive is None or len(names) > 2:
        held = quote_values(values, places, dataset.sampling)
        raise InputError(
            f"prediction_column: {quote(name)} holds {held}. For scores, "
            "give threshold. For two labels of its own, give positive_prediction."
        )
    chosen = find_value(positive, names)
    if outcome is None:
        own = positive if chosen is None else names[chosen]
        other = next((text for text in names if text != own), "0" if own == "1" else f"not {own}")
        outcome = _with_favorable(Outcome(own, other), spec.favorable_label)
    decisions = values.codes == (-1 if chosen is None else places[chosen])
    return Predictions(outcome, decisions, None, [name]), np.isin(values.codes, places)

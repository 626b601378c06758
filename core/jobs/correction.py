"""Fit the correction of a dataset's probabilities, for the rows and decisions at hand."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from core.arrays import Array, Bools, Floats, Ints, sample_rows
from core.datasets.attribute import Attribute
from core.datasets.dataset import Dataset, Rows
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.membership.correction import Proxied, correct
from core.fairness.membership.efficient import precisions
from core.fairness.membership.interface import UNKNOWN
from core.fairness.membership.probabilities import Correction
from core.fairness.target import NO_LABEL
from core.model.encoder import Encoder, Features
from core.model.schema import fit_schema
from core.report.measured import MeasuredRows, Predictions

_SCHEMA_ROWS = 6_000
"""A schema from this many rows gives each number six ramps, which few answers can support."""
_SCORE_KNOTS = np.linspace(0, 1, 5)


def with_correction(
    measured: MeasuredRows, dataset: Dataset, places: Ints, predictions: list[Predictions]
) -> MeasuredRows:
    """The measured rows are at these places of the dataset. The first predictions are judged."""
    if measured.rows.attribute.probabilities is None:
        return measured
    attribute = corrected_attribute(dataset, places, predictions)
    return replace(measured, rows=replace(measured.rows, attribute=attribute))


def corrected_attribute(
    dataset: Dataset, places: Ints, predictions: list[Predictions]
) -> Attribute:
    """Of the rows at these places. With no predictions, it is for training."""
    attribute = dataset.attribute.take(places)
    if attribute.probabilities is None:
        return attribute
    given = np.flatnonzero(attribute.probabilities.given)
    answered = attribute.answers[:, attribute.proxied_place] != UNKNOWN
    # A row with no probabilities has its own answer or nothing.
    whole = Correction(
        "corrected", np.zeros(attribute.probabilities.values.shape), np.ones(len(places))
    )
    if not len(given):
        return replace(attribute, correction=whole)

    rows = dataset.without_table().take(places[given])
    column = rows.attribute.only([attribute.proxied_place])
    outcomes = [replace(own, attribution=None).take(given) for own in predictions]
    proxied = Proxied(
        attribute.probabilities.values[given],
        column.membership,
        answered[given],
        rows.sampling,
        np.column_stack([*_of_rows(rows), *(c for own in outcomes for c in _of_predictions(own))]),
        _FeatureReader(dataset, places[given]),
    )
    found = correct(proxied, outcomes[0].decisions if outcomes else None)
    found = _tightened(found, column, rows, outcomes[0].decisions if outcomes else rows.labels == 1)
    return replace(attribute, correction=_placed(found, given, whole))


def _of_rows(rows: Rows) -> list[Array]:
    """What else may bear on who answers: the label, the weight, and other disclosed attributes."""
    attribute, weights = rows.attribute, rows.sampling.weights
    columns: list[Array] = [rows.labels == 1, rows.labels == NO_LABEL]
    columns += [] if weights is None else _ramps(weights)
    for place, column in enumerate(attribute.columns):
        if place != attribute.proxied_place:
            answers = np.where(attribute.clean[:, place], attribute.answers[:, place], UNKNOWN)
            # A blank here usually comes with one there, and would settle who answers.
            shares = np.bincount(answers + 1, minlength=len(column.groups) + 1)[1:]
            table = np.vstack([np.eye(len(shares)), shares / max(shares.sum(), 1)])
            columns += list(table.astype(np.float32)[answers].T)
    return columns


def _of_predictions(predictions: Predictions) -> list[Array]:
    columns: list[Array] = [predictions.decisions]
    columns += [] if predictions.undecided is None else [predictions.undecided]
    return columns + ([] if predictions.scores is None else _ramps(predictions.scores))


def _ramps(values: Floats) -> list[Array]:
    """One for each quarter of the values, which rises across it from 0 to 1."""
    sample = values[sample_rows(len(values), _SCHEMA_ROWS)]
    if not np.isfinite(sample).any():
        return []
    knots = np.unique(np.nanquantile(sample, _SCORE_KNOTS))
    return [
        np.nan_to_num(((values - low) / (high - low)).clip(0, 1)).astype(np.float32)
        for low, high in pairwise(knots)
    ]


class _FeatureReader:
    def __init__(self, dataset: Dataset, places: Ints) -> None:
        summary = dataset.summary
        rules = {name: summary.rules[name] for name in summary.named("feature")}
        self._features = None
        if rules:
            fitted = places[sample_rows(len(places), _SCHEMA_ROWS)]
            schema = fit_schema(dataset.table, rules, fitted, dataset.sampling)
            self._features = Features(Encoder(schema), dataset.table, places)

    def __call__(self, rows: Ints) -> Floats:
        if self._features is None:
            return np.empty((len(rows), 0), dtype=np.float32)
        return self._features.take(rows).dense


def _tightened(found: Correction, column: Attribute, rows: Rows, decisions: Bools) -> Correction:
    """Where the clean rows are a random sample of the answers, they count for more."""
    if found.method == "regression":
        return found
    answers = GroupedDecisions(
        column.groups, column.membership, rows.labels, decisions, rows.sampling
    )
    if not answers.merged().tightened(column.usable_disclosure).is_efficient:
        return found
    factors = precisions(column.membership.one_pattern_a_row(), rows.sampling, found.guesses)
    return replace(found, boosts=found.boosts * factors)


def _placed(found: Correction, given: Ints, whole: Correction) -> Correction:
    """Among all the rows."""
    if len(given) == len(whole.boosts):
        return found
    guesses, boosts, likelihood = whole.guesses, whole.boosts, np.ones_like(whole.guesses)
    guesses[given], boosts[given] = found.guesses, found.boosts
    if found.likelihood is not None:
        likelihood[given] = found.likelihood
    return replace(found, guesses=guesses, boosts=boosts, likelihood=likelihood)

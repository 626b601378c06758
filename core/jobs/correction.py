"""Correct a dataset's group probabilities, for the rows and the decisions that a job measures.

Some datasets give each row a probability of being in each group of one sensitive column (the
*proxied* column), estimated from such things as names and addresses. The probabilities are biased.
But some people have also *answered*: they reported their group, either truthfully (*disclosed*) or
with random noise added for privacy (*randomized*). Their answers show the size of the bias.

This file gathers the covariates that may bear on who answers, and fits the *correction*. That gives
each row a *guess*, which is a better set of probabilities, and a *boost*, the weight that lets a
row with an answer stand for similar rows with none (statistics.md, "Probabilities").
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from core.arrays import Array, Bools, Floats, Ints, sample_rows
from core.datasets.attribute import Attribute
from core.datasets.dataset import Dataset, Rows
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.membership.correction import RowsWithProbabilities, correct
from core.fairness.membership.efficient import precisions
from core.fairness.membership.interface import UNKNOWN
from core.fairness.membership.probabilities import Correction
from core.model.encoder import Encoder, Features
from core.model.schema import fit_schema
from core.predictions.predictions import Predictions
from core.report.measured import MeasuredRows

_SCHEMA_ROWS = 6_000
"""The most rows that are sampled to choose how the features are encoded. With this many, a numeric
feature is encoded in six linear pieces, which is coarse enough for a few answers to support."""
_QUARTILES = np.linspace(0, 1, 5)
"""The quantiles at which the effect of a score or a sampling weight on answering may bend."""


def with_correction(measured: MeasuredRows, predictions: list[Predictions]) -> MeasuredRows:
    """Return the measured rows with their probabilities corrected, if they have any.

    The first predictions are the ones that the report judges. It compares any others with them.
    """
    if measured.rows.attribute.probabilities is None:
        return measured
    attribute = corrected_attribute(measured.dataset, measured.indices, predictions)
    return replace(measured, rows=replace(measured.rows, attribute=attribute))


def corrected_attribute(
    dataset: Dataset, indices: Ints, predictions: list[Predictions]
) -> Attribute:
    """Return the attribute of the dataset's rows at these indices, with its correction fitted.

    Training passes no predictions, since it has none yet.
    """
    attribute = dataset.attribute.take(indices)
    if attribute.probabilities is None:
        return attribute
    estimated = np.flatnonzero(attribute.probabilities.given)
    # A row with no probabilities gets no guess and a boost of 1, so it has its answer or nothing.
    neutral = Correction(
        "corrected", np.zeros(attribute.probabilities.values.shape), np.ones(len(indices))
    )
    if not len(estimated):
        return replace(attribute, correction=neutral)

    rows = dataset.without_table().take(indices[estimated])
    column = rows.attribute.only([attribute.proxied_index])
    predictions = [model.without_attribution().take(estimated) for model in predictions]
    covariates = _row_covariates(rows)
    for model in predictions:
        covariates += _prediction_covariates(model)
    proxied = RowsWithProbabilities(
        attribute.probabilities.values[estimated],
        column.membership,
        attribute.answers[estimated, attribute.proxied_index] != UNKNOWN,
        rows.sampling,
        np.column_stack(covariates),
        _FeatureReader(dataset, indices[estimated]),
    )
    decisions = predictions[0].decisions if predictions else None
    correction = correct(proxied, decisions)
    correction = _with_efficient_boosts(
        correction, column, rows, rows.labels == 1 if decisions is None else decisions
    )
    return replace(attribute, correction=_among_all_rows(correction, estimated, neutral))


def _row_covariates(rows: Rows) -> list[Array]:
    """Return what may bear on who answers, beside the features: the label, the sampling weight,
    and what people disclosed in the other sensitive columns."""
    attribute, weights = rows.attribute, rows.sampling.weights
    covariates: list[Array] = [rows.labels == 1, ~rows.labelled]
    if weights is not None:
        covariates += _ramps(weights)
    for index, column in enumerate(attribute.columns):
        if index != attribute.proxied_index:
            answers = np.where(attribute.clean[:, index], attribute.answers[:, index], UNKNOWN)
            # People who leave one column blank usually leave both, so an indicator of a blank
            # would settle who answers. A blank gets the groups' shares instead, from the last row.
            counts = np.bincount(answers + 1, minlength=len(column.groups) + 1)[1:]
            encodings = np.vstack([np.eye(len(counts)), counts / max(counts.sum(), 1)])
            covariates += list(encodings.astype(np.float32)[answers].T)
    return covariates


def _prediction_covariates(predictions: Predictions) -> list[Array]:
    """Return what one model's output may say of who answers: its decisions and its scores."""
    covariates: list[Array] = [predictions.decisions]
    if predictions.undecided is not None:
        covariates.append(predictions.undecided)
    if predictions.scores is not None:
        covariates += _ramps(predictions.scores)
    return covariates


def _ramps(values: Floats) -> list[Array]:
    """Return a covariate for each quarter of the values, which rises across it from 0 to 1."""
    sample = values[sample_rows(len(values), _SCHEMA_ROWS)]
    if not np.isfinite(sample).any():
        return []
    knots = np.unique(np.nanquantile(sample, _QUARTILES))
    return [
        np.nan_to_num(((values - low) / (high - low)).clip(0, 1)).astype(np.float32)
        for low, high in pairwise(knots)
    ]


class _FeatureReader:
    """Encodes the features of some rows when it is called, so that a wide table is never held as
    numbers all at once. It is called with positions among the dataset's rows at `indices`."""

    def __init__(self, dataset: Dataset, indices: Ints) -> None:
        summary = dataset.summary
        rules = {name: summary.rules[name] for name in summary.named("feature")}
        self._features = None
        if rules:
            sample = indices[sample_rows(len(indices), _SCHEMA_ROWS)]
            schema = fit_schema(dataset.table, rules, sample, dataset.sampling)
            self._features = Features(Encoder(schema), dataset.table, indices)

    def __call__(self, rows: Ints) -> Floats:
        if self._features is None:
            return np.empty((len(rows), 0), dtype=np.float32)
        return self._features.take(rows).dense


def _with_efficient_boosts(
    correction: Correction, column: Attribute, rows: Rows, decisions: Bools
) -> Correction:
    """Give the true answers more weight than the randomized ones, where that adds no bias.

    It adds none if those who disclosed are a random sample of those who answered in `column`.
    """
    if correction.method == "regression":  # Too few answered, so there are no boosts to change.
        return correction
    answers = GroupedDecisions(
        column.groups, column.membership, rows.labels, decisions, rows.sampling
    )
    if not answers.merged().with_efficient_weights(column.usable_disclosure).is_efficient:
        return correction
    factors = precisions(column.membership.one_pattern_per_row(), rows.sampling, correction.guesses)
    return replace(correction, boosts=correction.boosts * factors)


def _among_all_rows(correction: Correction, estimated: Ints, neutral: Correction) -> Correction:
    """Spread the correction of the `estimated` rows over all rows. The rest stay `neutral`."""
    if len(estimated) == len(neutral.boosts):
        return correction
    guesses, boosts = neutral.guesses, neutral.boosts
    guesses[estimated] = correction.guesses
    boosts[estimated] = correction.boosts
    likelihood = np.ones_like(guesses)
    if correction.likelihood is not None:
        likelihood[estimated] = correction.likelihood
    return replace(correction, guesses=guesses, boosts=boosts, likelihood=likelihood)

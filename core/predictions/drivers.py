"""Find what each feature adds to the scores, on as many rows as a few seconds allow."""

from dataclasses import replace

import numpy as np

from core.arrays import Array, Floats, Ints
from core.datasets.dataset import Dataset
from core.datasets.regressors import Regressor
from core.errors import InputError
from core.fairness.measures.drivers import OTHER_FEATURES, Attribution, drawn_people
from core.fairness.sampling import Sampling
from core.methods.auxiliary.additive import attribute_to_stand_in
from core.methods.auxiliary.stand_in import importances
from core.model.inputs import Familiar, read_table
from core.model.runtime import Model
from core.model.shapley import walk_to_rows
from core.report.measured import MeasuredRows, Predictions
from core.tables.cells import Rule
from core.tables.columns import Table, take

_FEWEST_ROWS, _TRIAL_ROWS = 2_000, 10_000
_MOST_CURVES, _PRODUCTS = 60, 150_000_000
"""A stand-in's time grows with its rows times the square of their terms."""
_MOST_PLAYERS, _SCORED_CELLS = 25, 25_000_000
"""A walk scores its row once for each player."""
_ENOUGH_WALKS = 50_000
"""A small table gets several for each row, up to this many in all."""
_NO_DRIVERS = "There are no drivers, because the model is given the randomized answers."


def with_stand_in_drivers(
    predictions: Predictions, dataset: Dataset, measured: MeasuredRows
) -> Predictions:
    names = [name for name in dataset.summary.named("feature") if name not in predictions.columns]
    if not names:
        raise InputError("drivers: the dataset has no features but the prediction itself.")
    sampling, values = dataset.sampling, predictions.explained_values
    if len(names) > _MOST_CURVES:
        trial = _draw(sampling, predictions, _TRIAL_ROWS)
        predictors = {name: Regressor.of(dataset, name, trial) for name in names}
        names = _strongest(predictors, values[trial], _MOST_CURVES)
    terms = 2 * (len(names) + len(dataset.attribute.groups))
    places = _draw(sampling, predictions, _PRODUCTS // terms**2)
    attribution = attribute_to_stand_in(
        places,
        {name: Regressor.of(dataset, name, places) for name in names},
        values[places],
        measured.membership(predictions).take(places),
        drawn_people(sampling, places),
    )
    return replace(predictions, attribution=attribution)


def with_model_drivers(
    predictions: Predictions, model: Model, table: Table, rules: dict[str, Rule], sampling: Sampling
) -> Predictions:
    """`table` has the model's features, for the measured rows."""
    if predictions.sees_answers:
        return replace(predictions, warnings=[*predictions.warnings, _NO_DRIVERS])
    width = len(rules)
    most_walks = max(_SCORED_CELLS // (width * min(width, _MOST_PLAYERS)), _FEWEST_ROWS)
    places = _draw(sampling, predictions, most_walks)
    inputs, _ = read_table(take({name: table[name] for name in rules}, places), rules, Familiar())
    players = {name: [name] for name in rules}
    if width > _MOST_PLAYERS:
        predictors = {name: _as_predictor(cells[:_TRIAL_ROWS]) for name, cells in inputs.items()}
        values = predictions.explained_values[places[:_TRIAL_ROWS]]
        players = {name: [name] for name in _strongest(predictors, values, _MOST_PLAYERS - 1)}
        players[OTHER_FEATURES] = [name for name in rules if name not in players]

    people, walks = drawn_people(sampling, places), min(most_walks, max(len(places), _ENOUGH_WALKS))
    parts = walk_to_rows(model.score_inputs, inputs, list(players.values()), people, walks)
    return replace(predictions, attribution=Attribution(places, list(players), parts))


def _draw(sampling: Sampling, predictions: Predictions, most: int) -> Ints:
    """Of the rows that have a prediction."""
    most = max(most, _FEWEST_ROWS)
    if predictions.undecided is None:
        return sampling.expand(most)
    decided = np.flatnonzero(~predictions.undecided)
    return decided[sampling.take(decided).expand(most)]


def _as_predictor(cells: Array) -> Regressor:
    if cells.dtype != object:
        return Regressor(cells, is_category=False)
    return Regressor(np.unique(cells, return_inverse=True)[1] * 1.0, is_category=True)


def _strongest(predictors: dict[str, Regressor], values: Floats, most: int) -> list[str]:
    inputs = np.column_stack([own.values for own in predictors.values()])
    gains = importances(inputs, [own.is_category for own in predictors.values()], values)
    kept = set(np.argsort(-gains, kind="stable")[:most].tolist())
    return [name for place, name in enumerate(predictors) if place in kept]

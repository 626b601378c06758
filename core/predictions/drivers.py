"""Split each row's score among the features, on as many rows as a few seconds allow.

The report turns these parts into *drivers*: each feature's share of the difference between two
groups (statistics.md, "Drivers"). A model that we can run gets sampled Shapley values. An outside
column gets those of a *stand-in*, a sum of one curve for each feature that is fitted to it.
"""

from dataclasses import replace

import numpy as np

from core.arrays import Array, Floats, Ints
from core.datasets.dataset import Dataset
from core.datasets.regressors import Regressor
from core.errors import InputError
from core.fairness.measures.drivers import OTHER_FEATURES, Attribution, drawn_people
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling
from core.methods.auxiliary.additive import attribute_to_stand_in
from core.methods.auxiliary.stand_in import importances
from core.model.inputs import FamiliarValues, read_table
from core.model.runtime import Model
from core.model.shapley import sample_shapley_values
from core.predictions.predictions import Predictions
from core.tables.cells import Rule
from core.tables.columns import Table, take

_MIN_ROWS = 2_000
"""The fewest rows to sample, however wide the table. Fewer would give uselessly wide intervals."""
_TRIAL_ROWS = 10_000
"""The rows that choose the strongest features of a wide table. A rough ranking is enough."""
_MAX_CURVES = 60
"""The most features in a stand-in. Its time grows with the square of their number."""
_MAX_PRODUCTS = 150_000_000
"""The most work for a stand-in, as its rows times the square of its terms. It takes seconds."""
_MAX_PLAYERS = 25
"""The most players in the Shapley game. A player is a feature, or all the weaker ones together.
A *walk* swaps the players into a row one by one, so it scores that row once for each."""
_MAX_SCORED_CELLS = 25_000_000
"""The most cells that all the walks together may score. It takes a few seconds."""
_ENOUGH_WALKS = 50_000
"""A small table gets several walks for each row, up to this many in all, to lessen their noise."""
_NO_DRIVERS = "There are no drivers, because the model is given the randomized answers."


def with_stand_in_drivers(
    predictions: Predictions, dataset: Dataset, membership: Membership
) -> Predictions:
    """Add each feature's part in the scores, for predictions whose model we cannot run.

    The parts are those of a stand-in that is fitted to the predictions. `membership` has each row's
    weight for each group, with the noise in its reported group allowed for.
    """
    names = [name for name in dataset.summary.named("feature") if name not in predictions.columns]
    if not names:
        raise InputError("drivers: the dataset has no features but the prediction itself.")
    sampling, values = dataset.sampling, predictions.explained_values
    if len(names) > _MAX_CURVES:
        trial = _sample_decided_rows(sampling, predictions, _TRIAL_ROWS)
        regressors = {name: Regressor.of(dataset, name, trial) for name in names}
        names = _strongest(regressors, values[trial], _MAX_CURVES)
    terms = 2 * (len(names) + len(dataset.attribute.groups))
    rows = _sample_decided_rows(sampling, predictions, _MAX_PRODUCTS // terms**2)
    attribution = attribute_to_stand_in(
        rows,
        {name: Regressor.of(dataset, name, rows) for name in names},
        values[rows],
        membership.take(rows),
        drawn_people(sampling, rows),
    )
    return replace(predictions, attribution=attribution)


def with_model_drivers(
    predictions: Predictions, model: Model, table: Table, rules: dict[str, Rule], sampling: Sampling
) -> Predictions:
    """Return a model's predictions with each feature's Shapley value.

    `table` has the model's inputs for the predicted rows, and `rules` say how to read them.
    """
    if predictions.sees_answers:
        return predictions.with_warnings([_NO_DRIVERS])
    width = len(rules)
    max_walks = max(_MAX_SCORED_CELLS // (width * min(width, _MAX_PLAYERS)), _MIN_ROWS)
    rows = _sample_decided_rows(sampling, predictions, max_walks)
    inputs, _ = read_table(
        take({name: table[name] for name in rules}, rows), rules, FamiliarValues()
    )
    players = {name: [name] for name in rules}
    if width > _MAX_PLAYERS:
        regressors = {name: _as_regressor(cells[:_TRIAL_ROWS]) for name, cells in inputs.items()}
        values = predictions.explained_values[rows[:_TRIAL_ROWS]]
        players = {name: [name] for name in _strongest(regressors, values, _MAX_PLAYERS - 1)}
        players[OTHER_FEATURES] = [name for name in rules if name not in players]
    people = drawn_people(sampling, rows)
    walks = min(max_walks, max(len(rows), _ENOUGH_WALKS))
    parts = sample_shapley_values(model.score_inputs, inputs, list(players.values()), people, walks)
    return replace(predictions, attribution=Attribution(rows, list(players), parts))


def _sample_decided_rows(sampling: Sampling, predictions: Predictions, size: int) -> Ints:
    """Return the indices of a sample of the rows that have a prediction."""
    size = max(size, _MIN_ROWS)
    if predictions.undecided is None:
        return sampling.expand(size)
    decided = np.flatnonzero(~predictions.undecided)
    return decided[sampling.take(decided).expand(size)]


def _as_regressor(cells: Array) -> Regressor:
    """Return one input of a model as numbers, with a code for each text."""
    if cells.dtype != object:
        return Regressor(cells, is_category=False)
    codes = np.unique(cells, return_inverse=True)[1]
    return Regressor(codes.astype(np.float64), is_category=True)


def _strongest(regressors: dict[str, Regressor], values: Floats, count: int) -> list[str]:
    """Return the names of the `count` features that predict the values best, in table order."""
    inputs = np.column_stack([regressor.values for regressor in regressors.values()])
    is_category = [regressor.is_category for regressor in regressors.values()]
    gains = importances(inputs, is_category, values)
    kept = set(np.argsort(-gains, kind="stable")[:count].tolist())
    return [name for index, name in enumerate(regressors) if index in kept]

"""Estimate what each feature adds to a score, by sampling (Štrumbelj and Kononenko, 2014).

A *walk* to a row starts from a random other row, and puts in the row's values one at a time, in a
random order. Each *step* changes the score, and the mean of a feature's steps is its Shapley value.
A feature that the score ignores gets exactly zero.
"""

from collections.abc import Callable

import numpy as np

from core.arrays import Array, Floats
from core.fairness.sampling import Sampling

_MAX_WALKS_PER_ROW = 16
"""The most walks to one row. With this many, the noise of sampling them hardly counts."""


def sample_shapley_values(
    score: Callable[[dict[str, Array]], Floats],
    inputs: dict[str, Array],
    players: list[list[str]],
    sampling: Sampling,
    max_total_walks: int,
) -> Floats:
    """Return each row's estimated Shapley values of `score`, with a column per player.

    `inputs` holds an array for each column. A *player* is one column, or several that change
    together. Starting rows are drawn in proportion to their weights in `sampling`. The rows share
    `max_total_walks` equally, but each gets at least one.
    """
    generator = np.random.default_rng(0)
    rows = sampling.rows
    walks_per_row = int(np.clip(max_total_walks // rows, 1, _MAX_WALKS_PER_ROW))
    ends = np.tile(np.arange(rows), walks_per_row)
    starts = generator.choice(sampling.in_proportion(rows), len(ends))
    # orders[step, walk] is the player whose value is put in at that step of that walk.
    orders = generator.random((len(players), len(ends))).argsort(axis=0)

    current = {name: cells[starts] for name, cells in inputs.items()}
    steps = np.empty((len(ends), len(players)))
    before = score(current)
    for player_of_walk in orders:
        for player, names in enumerate(players):
            moving = np.flatnonzero(player_of_walk == player)
            for name in names:
                current[name][moving] = inputs[name][ends[moving]]
        after = score(current)
        steps[np.arange(len(ends)), player_of_walk] = after - before
        before = after
    return np.asarray(steps.reshape(walks_per_row, rows, -1).mean(axis=0))

"""What each feature adds to a score, by sampling (Štrumbelj and Kononenko, 2014).

A *walk* starts from a random other row, and puts in the row's own values in a random order. The
mean of a feature's steps is its Shapley value. A feature that the score ignores gets exactly zero.
"""

from collections.abc import Callable

import numpy as np

from core.arrays import Array, Floats
from core.fairness.sampling import Sampling

_MOST_WALKS = 16
"""For one row. Their own noise then hardly counts."""


def walk_to_rows(
    score: Callable[[dict[str, Array]], Floats],
    inputs: dict[str, Array],
    players: list[list[str]],
    sampling: Sampling,
    most_walks: int,
) -> Floats:
    """By row and player: its mean step. A player is one input, or several that change together."""
    generator, rows = np.random.default_rng(0), sampling.rows
    walks = int(np.clip(most_walks // rows, 1, _MOST_WALKS))
    ends = np.tile(np.arange(rows), walks)
    starts = generator.choice(sampling.in_proportion(rows), len(ends))
    orders = generator.random((len(players), len(ends))).argsort(axis=0)

    current = {name: cells[starts] for name, cells in inputs.items()}
    steps, before = np.empty((len(ends), len(players))), score(current)
    for movers in orders:
        for player, names in enumerate(players):
            moving = np.flatnonzero(movers == player)
            for name in names:
                current[name][moving] = inputs[name][ends[moving]]
        after = score(current)
        steps[np.arange(len(ends)), movers], before = after - before, after
    return np.asarray(steps.reshape(walks, rows, -1).mean(axis=0))

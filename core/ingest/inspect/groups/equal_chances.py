"""Find the rows whose probabilities of each group only stand in for an estimate.

A tool that cannot match a name often writes the same probability for every group. Believing such
rows would pull all the groups' rates towards each other.
"""

import numpy as np

from core.arrays import Bools, Floats

_ROUNDING = 0.0101
"""How far apart equal probabilities may be written, as in 0.33, 0.33 and 0.34."""
_NEARBY = 0.21
"""How far apart a row's probabilities may be for it to count as nearly even. It takes in the
neighbours of an even row among probabilities that are rounded to tenths."""
_MIN_PILE = 5
"""The fewest rows that make a pile. Fewer may agree by chance."""
_PILE_RATIO = 3
"""How many times as common as any honest estimate beside it a pile must be. A lower ratio would
take chance for a pile, and a higher one would miss small piles."""


def placeholder_rows(values: Floats) -> Bools:
    """Return which rows give every group the same probability for want of an estimate.

    `values` has a column for each of the file's columns of probabilities, before groups are merged.
    Each row adds up to 1, or is all zeros if it is blank. An honest estimate can be even too, so
    even rows count only if they far outnumber the rows of each nearly even estimate.
    """
    spread = np.ptp(values, axis=1)
    estimated = values.any(axis=1)
    even: Bools = estimated & (spread <= (_ROUNDING if 100 % values.shape[1] else 1e-6))
    if even.sum() < _MIN_PILE:
        return np.zeros(len(values), dtype=bool)
    neighbours = values[estimated & ~even & (spread <= _NEARBY)]
    _, counts = np.unique(neighbours.round(3), axis=0, return_counts=True)
    return even if even.sum() > _PILE_RATIO * counts.max(initial=0) else np.zeros_like(even)

"""Guess a fact about people from one column (statistics.md, "Guessing from a column").

Each person is guessed from the others alone, so a column cannot score by learning them by heart.
"""

from collections.abc import Iterator

import numpy as np

from core.arrays import Floats, Ints
from core.datasets.levels import Levels

_NEIGHBOURS = (2, 16, 128, 1_024)
"""On each side of a number. A few follow a fine pattern, and many see through errors and noise."""
_COMMON_VALUES = 64
"""A number that a 64th of the people have is a class. A rarer one may be one person's amount on
several rows, which must not be guessed from each other."""


def sums_over_others(
    levels: Levels, values: Floats, *, trust_repeats: bool = False
) -> Iterator[Floats]:
    """For each way of guessing: by person, the sums of `values` over those they are guessed from.

    `trust_repeats` takes even a rare number for a class, as a code for a name would be.
    """
    people, sums, codes = levels.people, levels.sums(values), levels.codes
    filled = np.arange(len(people)) != levels.blank
    is_class = (people > 1) & (trust_repeats or not levels.ordered)
    is_class |= ~filled | ((people > 1) & (people * _COMMON_VALUES >= len(codes)))
    # A value that is no class is guessed from everyone who has some value.
    yield np.where(is_class[:, None], sums, sums[filled].sum(axis=0))[codes] - values
    if not levels.ordered:
        return
    ends = np.cumsum(people * filled)
    running = np.vstack([np.zeros(sums.shape[1]), np.cumsum(sums * filled[:, None], axis=0)])
    own_level = (sums[codes] - values) * is_class[codes, None]
    for reach in _NEIGHBOURS:
        if 4 * reach < ends[-1]:
            first = ends.searchsorted(ends - people - reach, side="right")
            last = np.minimum(ends.searchsorted(ends + reach, side="left"), len(ends) - 1)
            beside = (running[last + 1] - running[first] - sums) * filled[:, None]
            yield beside[codes] + own_level


def fewest_errors(levels: Levels, facts: Ints) -> float:
    """The fewest people that any way of guessing gets wrong. `facts` is 0 or 1 for each."""
    signs = 2.0 * facts[:, None] - 1
    errors = [np.heaviside(-signs * lead, 0.5).sum() for lead in sums_over_others(levels, signs)]
    counts = levels.sums(np.eye(2)[facts])
    filled = counts[np.arange(len(counts)) != levels.blank]
    if levels.ordered and len(filled):  # One cut has too little freedom to need checking on others.
        below = np.cumsum(filled, axis=0)
        if_above_is_yes = below[:, 1] + below[-1, 0] - below[:, 0]
        best = min(if_above_is_yes.min(), below[-1].sum() - if_above_is_yes.max())
        errors.append(best + (counts.sum(axis=0) - below[-1]).min())
    return float(min(errors))

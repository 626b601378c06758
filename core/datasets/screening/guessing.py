"""How well one column guesses a yes/no fact about people (statistics.md, "Guessing from a column").

Each person is guessed from the others alone, so a column cannot score by learning them by heart.
"""

from collections.abc import Iterator

import numpy as np

from core.arrays import Floats, Ints
from core.datasets.screening.levels import Levels

_NEIGHBOURS = (2, 16, 128)
"""On each side of a number. A few follow a fine pattern, and many see through errors."""


def neighbourhoods(levels: Levels, sums: Floats) -> Iterator[Floats]:
    """For each way of guessing: by level, the sums over the people whom it is guessed from.

    `sums` is by level. Each result still holds the person's own part, for the caller to take out.
    """
    people = levels.people
    filled = np.arange(len(people)) != levels.blank
    # A value that nobody else has is guessed from everyone who has some value.
    yield np.where((filled & (people <= 1))[:, None], sums[filled].sum(axis=0), sums)
    if not levels.ordered:
        return
    ends = np.cumsum(people * filled)
    running = np.vstack([np.zeros(sums.shape[1]), np.cumsum(sums * filled[:, None], axis=0)])
    for reach in _NEIGHBOURS:
        if 4 * reach < ends[-1]:
            first = ends.searchsorted(ends - people - reach, side="right")
            last = np.minimum(ends.searchsorted(ends + reach, side="left"), len(ends) - 1)
            yield np.where(filled[:, None], running[last + 1] - running[first], sums)


def fewest_errors(levels: Levels, facts: Ints) -> float:
    """The fewest people that any way of guessing gets wrong. `facts` is 0 or 1 for each."""
    counts = levels.sums(np.eye(2)[facts])
    errors = []
    for around in neighbourhoods(levels, counts):
        lead = around[:, 1] - around[:, 0]
        # Without the person themselves, the lead is one less for a yes, and one more for a no.
        errors.append(
            counts[:, 1] @ np.heaviside(1 - lead, 0.5) + counts[:, 0] @ np.heaviside(lead + 1, 0.5)
        )
    if levels.ordered:  # One cut has too little freedom to need checking on others.
        filled = counts[np.arange(len(counts)) != levels.blank]
        if len(filled):
            below = np.cumsum(filled, axis=0)
            above_is_yes = below[:, 1] + below[-1, 0] - below[:, 0]
            best = min(above_is_yes.min(), below[-1].sum() - above_is_yes.max())
            errors.append(best + (counts.sum(axis=0) - below[-1]).min())
    return float(min(errors))

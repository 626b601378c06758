"""Measure how well one column predicts a fact about people.

Each person is guessed from other people alone (leave-one-out), so a column cannot score by
memorizing them (statistics.md, "Guessing from a column"). The column is given as `Levels`, with one
row for each person, and a *level* is one of its distinct values. A level is a *class* if its people
may be guessed from each other.
"""

from collections.abc import Iterator

import numpy as np

from core.arrays import Floats, Ints
from core.datasets.levels import Levels

_NEIGHBOURS = (2, 16, 128, 1_024)
"""How many of the nearest people on each side of a number to guess from. Each size is tried: a few
neighbours follow a fine pattern, and many see through errors and noise."""
_CLASS_SHARE_DIVISOR = 64
"""A number is a class if at least one person in this many has it. A rarer one may be a single
person's amount on several rows, which must not be guessed from each other."""


def sums_over_others(
    levels: Levels, values: Floats, *, trust_repeats: bool = False
) -> Iterator[Floats]:
    """Yield, for each way of guessing, each person's sums of `values` over their predictors.

    A person's predictors are the other people that they are guessed from. The first way takes those
    at the same level, and for a numeric column the others add ever more neighbours. `values` and
    each result have a row for each person. `trust_repeats` takes even a rare number for a class, as
    a code for a name would be.
    """
    people, sums, codes = levels.people, levels.sums(values), levels.codes
    filled = np.arange(len(people)) != levels.blank
    is_class = (people > 1) & (trust_repeats or not levels.ordered)
    is_class |= ~filled | ((people > 1) & (people * _CLASS_SHARE_DIVISOR >= len(codes)))
    # A value that is no class is guessed from everyone who has some value.
    yield np.where(is_class[:, None], sums, sums[filled].sum(axis=0))[codes] - values
    if not levels.ordered:
        return
    # Blanks have no position among the numbers, so they neither have nor are neighbours.
    people_up_to = np.cumsum(np.where(filled, people, 0))
    filled_sums = np.where(filled[:, None], sums, 0)
    running_sums = np.vstack([np.zeros(sums.shape[1]), np.cumsum(filled_sums, axis=0)])
    same_level = np.where(is_class[codes, None], sums[codes] - values, 0)
    for neighbours in _NEIGHBOURS:
        if 4 * neighbours < people_up_to[-1]:
            first = people_up_to.searchsorted(people_up_to - people - neighbours, side="right")
            last = np.minimum(
                people_up_to.searchsorted(people_up_to + neighbours, side="left"),
                len(people_up_to) - 1,
            )
            nearby = np.where(
                filled[:, None], running_sums[last + 1] - running_sums[first] - sums, 0
            )
            yield nearby[codes] + same_level


def fewest_errors(levels: Levels, facts: Ints) -> float:
    """Return the fewest people that any way of guessing from the column gets wrong.

    `facts` has a 0 or 1 for each person. The guess is a majority vote, and a tie is half an error.
    """
    signs = 2.0 * facts[:, None] - 1
    errors = [np.heaviside(-signs * vote, 0.5).sum() for vote in sums_over_others(levels, signs)]
    counts = levels.sums(np.eye(2)[facts])
    filled = counts[np.arange(len(counts)) != levels.blank]
    if levels.ordered and len(filled):
        # Also try the best single cut. It has too little freedom to need leave-one-out.
        below = np.cumsum(filled, axis=0)
        errors_if_above_is_yes = below[:, 1] + below[-1, 0] - below[:, 0]
        best_cut_errors = min(
            errors_if_above_is_yes.min(), below[-1].sum() - errors_if_above_is_yes.max()
        )
        blank_errors = (counts.sum(axis=0) - below[-1]).min()
        errors.append(best_cut_errors + blank_errors)
    return float(min(errors))

"""The one measure of how well a column predicts a yes/no fact about people.

It serves to find copies of the attribute, leaks of the label, and what gives the attribute away. It
is the share of a blind guess's errors that guessing from the column *removes*. Each person is
guessed from other people alone (leave-one-out), so a column cannot score by memorizing them
(statistics.md, "Guessing from a column").

A column is given as `Levels`, with one row for each person, and a *level* is one of its distinct
values. A level is a *class* if its people may be guessed from each other.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.datasets.levels import Levels
from core.fairness.estimate import MIN_PEOPLE

_NEIGHBOURS = (2, 16, 128, 1_024)
"""How many of the nearest people on each side of a number to guess from. Each size is tried: a few
neighbours follow a fine pattern, and many see through errors and noise."""
_CLASS_SHARE_DIVISOR = 64
"""A number is a class if at least one person in this many has it. A rarer one may be a single
person's amount on several rows, which must not be guessed from each other."""
_STANDARD_ERRORS = 3
"""How far the lower bound lies under the estimate, in standard errors. A table has many columns, so
chance must seldom pass."""
_MIN_INFORMATIVE_SHARE = 0.25
"""The share of people whose value must be filled and recur for a column to be judged on them alone
as well. A copy with gaps still gives those people away, and a rare name tells as much as a common
one."""


class Bar(NamedTuple):
    """How well a column must predict in order to count."""

    share: float
    """The share of the errors that it must remove."""
    lower_bound: float
    """The share that the lower bound of that estimate must reach."""


class ErrorsRemoved(NamedTuple):
    """How well a guess does. One that passes its bar sorts above all that do not."""

    passes: bool
    share: float
    """The share of a blind guess's errors that are removed, for the fact that is guessed best."""


@dataclass(frozen=True)
class Targets:
    """The yes/no facts to guess, such as "is this person in this group?".

    Both arrays have a row for each person and a column for each fact. They hold weights, since a
    randomized answer counts for and against a group only on average.
    """

    inside: Floats
    """Each person's weight for yes."""
    outside: Floats
    """Each person's weight for no."""

    @classmethod
    def of(cls, *memberships: Floats) -> Self:
        """Make a fact of each group, from arrays that have a column of weights for each group."""
        inside, outside = [], []
        for weights in memberships:
            # With two groups, guessing one is the same as guessing the other.
            tested = weights[:, :1] if weights.shape[1] == 2 else weights
            inside.append(tested)
            outside.append(weights.sum(axis=1, keepdims=True) - tested)
        return cls(np.hstack(inside), np.hstack(outside))

    @classmethod
    def of_codes(cls, codes: Ints) -> Self:
        """Make a fact of each code that occurs. A person with a negative code has no weight."""
        return cls.of((codes[:, None] == np.unique(codes[codes >= 0])).astype(np.float64))

    def take(self, rows: Ints) -> "Targets":
        """Return the facts of these people only."""
        return Targets(self.inside[rows], self.outside[rows])

    def balanced(self) -> "Targets":
        """Give yes and no the same total weight, so that a rare group matters as much as the rest.

        The errors removed are then the true positive rate minus the false positive rate.
        """
        inside, outside = self.inside, self.outside
        return Targets(
            inside / np.maximum(inside.sum(axis=0), 1e-9),
            outside / np.maximum(outside.sum(axis=0), 1e-9),
        )

    def judge(self, guesses: Bools, bar: Bar) -> ErrorsRemoved:
        """Score a guess of each fact for each person. A fact with too few on a side scores 0."""
        sizes = [np.maximum(side.sum(axis=0), 1e-9) for side in (self.inside, self.outside)]
        blind_errors = np.minimum(*sizes)
        removed, variance = np.ones(guesses.shape[1]), np.zeros(guesses.shape[1])
        usable = np.ones(guesses.shape[1], dtype=bool)
        sides = zip((self.inside, self.outside), (~guesses, guesses), sizes, strict=True)
        for weights, is_wrong, size in sides:
            wrong = weights * is_wrong
            rate = wrong.sum(axis=0) / size
            squares = np.einsum("ij,ij->j", weights, weights)
            wrong_squares = np.einsum("ij,ij->j", wrong, wrong)
            spread = wrong_squares * (1 - rate) ** 2 + (squares - wrong_squares) * rate**2
            people = size**2 / np.maximum(squares, 1e-18)  # Kish's effective sample size.
            removed -= rate * size / blind_errors
            # One more error keeps a perfect guess at a few people from looking sure.
            variance += (spread + (size / np.maximum(people, 1)) ** 2) / blind_errors**2
            usable &= people >= MIN_PEOPLE - 1e-9
        removed = np.where(usable, removed, 0)
        lower_bound = removed - _STANDARD_ERRORS * np.sqrt(variance)
        passes = (removed >= bar.share) & (lower_bound >= bar.lower_bound)
        # The largest of several noisy figures overstates, so take the highest lower bound.
        best = np.argmax(np.where(passes, lower_bound + 1, lower_bound))
        return ErrorsRemoved(bool(passes.any()), float(np.clip(removed[best], 0, 1)))


def errors_removed(
    levels: Levels, targets: Targets, bar: Bar, *, trust_repeats: bool = False
) -> ErrorsRemoved:
    """Return the score of the best way of guessing the targets from the column.

    Each way is a weighted vote among other people. `trust_repeats` lets people who share even a
    rare number be guessed from each other.
    """
    votes = _sums_over_others(levels, targets.inside - targets.outside, trust_repeats=trust_repeats)
    return max(targets.judge(vote > 0, bar) for vote in votes)


def informative_rows(levels: Levels) -> Ints | None:
    """Return the people whose value is filled and, unless it is a number, recurs.

    The result is None if they are nearly everyone, or too few to be worth a test of their own.
    """
    recurs = levels.ordered or levels.people[levels.codes] > 1
    informative = levels.filled & recurs
    is_worth_testing = _MIN_INFORMATIVE_SHARE <= informative.mean() < 0.98
    return np.flatnonzero(informative) if is_worth_testing else None


def _sums_over_others(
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

"""Measure how well columns reveal who is in a group (statistics.md, "What a column gives away").

Each group is set against the other groups of its sensitive column, with both sides weighted
equally, so that a blind guess is wrong half of the time. The measure is the share of those errors
that guessing from a column removes: the true positive rate minus the false positive rate.

Answers may be randomized, so people count by their *membership weight*, whose expectation is 1 for
a member of the group and 0 for anyone else. A column is given as `Levels`, which has an integer
code for each of its distinct values.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from core.arrays import Bools, Floats, Ints
from core.datasets.attribute import Attribute
from core.datasets.levels import Levels
from core.fairness.estimate import MIN_PEOPLE
from core.ingest.inspect.predictability import sums_over_others

GIVES_AWAY = 0.75
"""The share of a blind guess's errors that a column must remove to give the attribute away. The
guess is then wrong 1 time in 8, about as often as one randomized answer at ε = 2."""
_MIN_LOWER_BOUND = 0.6
"""The share that the estimate's lower bound must also reach. A household role removes this much for
sex, so chance does not cost a table such ordinary columns that only hint at the attribute."""
_STANDARD_ERRORS = 3
"""How far the lower bound lies under the estimate, in standard errors."""
_MIN_INFORMATIVE_SHARE = 0.25
"""The share of people whose value must be filled and recur for a column to be judged on them alone
as well. A copy with gaps still gives those people away, and a rare name tells as much as a common
one."""
_RIDGE_PENALTY = 30.0
"""The penalty of the regression on several columns. A value needs about this many people to be
believed."""


class ErrorsRemoved(NamedTuple):
    """How well a guess does. One that gives the attribute away sorts above all that do not."""

    gives_away: bool
    """Whether, for some group, the share of errors removed is high beyond chance."""
    share: float
    """The share of a blind guess's errors that are removed, for the group that is guessed best."""


@dataclass(frozen=True)
class Targets:
    """The yes/no questions to guess on a sample of rows: is this person in this group?

    There is one target for each group of each sensitive column.
    """

    inside: Floats
    """Each row's membership weight for the group, times the row's mass, by row and target."""
    outside: Floats
    """The same for all the other groups of that sensitive column together."""

    @classmethod
    def of(cls, attribute: Attribute, mass: Floats) -> Self:
        """Build the targets of an attribute. `mass` is how much each sampled row counts."""
        inside, outside = [], []
        for index in range(len(attribute.columns)):
            weights = attribute.only([index]).membership.row_weights() * mass[:, None]
            # With two groups, guessing one is the same as guessing the other.
            tested = weights[:, :1] if weights.shape[1] == 2 else weights
            inside.append(tested)
            outside.append(weights.sum(axis=1, keepdims=True) - tested)
        return cls(np.hstack(inside), np.hstack(outside))

    def take(self, rows: Ints) -> "Targets":
        """Return the targets of these rows only."""
        return Targets(self.inside[rows], self.outside[rows])

    def votes(self) -> Floats:
        """Return each row's vote for (positive) or against (negative) each target's group.

        The members' weights and the others' are each scaled to add up to 1.
        """
        inside, outside = (
            side / np.maximum(side.sum(axis=0), 1e-9) for side in (self.inside, self.outside)
        )
        return np.asarray(inside - outside)

    def judge(self, guesses: Bools) -> ErrorsRemoved:
        """Score guesses of who is a member, given by row and target.

        A target's score is the share of its members who are guessed to be members, minus that share
        among the others. A target with too few people on either side scores 0.
        """
        rates = []
        variance = np.zeros(guesses.shape[1])
        usable = np.ones(guesses.shape[1], dtype=bool)
        for weights in (self.inside, self.outside):
            size = np.maximum(weights.sum(axis=0), 1e-9)
            squares = np.einsum("ij,ij->j", weights, weights)
            hits = weights * guesses  # The weights of those who are guessed to be members.
            rate = hits.sum(axis=0) / size
            hit_squares = np.einsum("ij,ij->j", hits, hits)
            spread = hit_squares * (1 - rate) ** 2 + (squares - hit_squares) * rate**2
            effective_people = size**2 / np.maximum(squares, 1e-18)
            # One more miss keeps a perfect guess at a few people from looking sure.
            variance = variance + spread / size**2 + 1 / np.maximum(effective_people, 1) ** 2
            usable = usable & (effective_people >= MIN_PEOPLE)
            rates.append(rate)
        removed = np.where(usable, rates[0] - rates[1], 0)
        lower_bound = removed - _STANDARD_ERRORS * np.sqrt(variance)
        given_away = (removed >= GIVES_AWAY) & (lower_bound >= _MIN_LOWER_BOUND)
        # The largest of several noisy figures overstates, so take the highest lower bound, with
        # preference for a target that is given away.
        best = np.argmax(np.where(given_away, lower_bound + 1, lower_bound))
        return ErrorsRemoved(bool(given_away.any()), float(np.clip(removed[best], 0, 1)))


def errors_removed_by(
    levels: Levels, targets: Targets, *, trust_repeats: bool = False
) -> ErrorsRemoved:
    """Return how well one column reveals the groups.

    If it does not give them away overall, it is tried again on just the people whose value is
    informative. `trust_repeats` lets people who share even a rare number be guessed from each
    other.
    """
    overall = _best_guess(levels, targets, trust_repeats)
    informative = (
        levels.filled if levels.ordered else levels.filled & (levels.people[levels.codes] > 1)
    )
    if not overall.gives_away and _MIN_INFORMATIVE_SHARE <= informative.mean() < 0.98:
        rows = np.flatnonzero(informative)
        if (
            among_informative := _best_guess(levels.take(rows), targets.take(rows), trust_repeats)
        ).gives_away:
            return among_informative
    return overall


def _best_guess(levels: Levels, targets: Targets, trust_repeats: bool) -> ErrorsRemoved:
    """Return the best score among the leave-one-out ways of guessing from the column."""
    tallies = sums_over_others(levels, targets.votes(), trust_repeats=trust_repeats)
    return max(targets.judge(tally > 0) for tally in tallies)


def errors_removed_together(columns: list[Levels], targets: Targets) -> float:
    """Return the share of a blind guess's errors that these columns remove together.

    The guess is a ridge regression on indicators of the columns' ranges and categories. It is
    fitted to half of the people, and judged on the other half.
    """
    subgroups = [levels.subgroups() for levels in columns]
    first_terms = np.cumsum([0, *(int(codes.max()) + 1 for codes in subgroups)])
    terms = np.column_stack(subgroups) + first_terms[:-1]
    inputs = scipy.sparse.csr_array(
        (np.ones(terms.size), terms.ravel(), np.arange(len(terms) + 1) * len(columns))
    )
    order = np.random.default_rng(0).permutation(len(terms))
    fitted, judged = order[::2], order[1::2]
    fitted_inputs = inputs[fitted]
    gram = (fitted_inputs.T @ fitted_inputs).toarray() + _RIDGE_PENALTY * np.eye(inputs.shape[1])
    slopes = np.linalg.solve(gram, fitted_inputs.T @ targets.take(fitted).votes())
    return targets.take(judged).judge(inputs[judged] @ slopes > 0).share

"""How well columns tell who is in a group (statistics.md, "What a column gives away")."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import scipy

from core.arrays import Bools, Floats, Ints
from core.datasets.attribute import Attribute
from core.datasets.levels import Levels
from core.fairness.estimate import FEWEST_PEOPLE
from core.ingest.inspect.predictability import sums_over_others

GIVES_AWAY = 0.75
"""Of a blind guess's errors. What is left is 1 in 8, about what one answer leaves at ε = 2."""
_SURELY_ABOVE, _ERRORS = 0.6, 3
"""The figure must also be 3 standard errors above 0.6, which is what a household role gives for
sex. So chance does not cost a table its ordinary proxies."""
_LEAST_PART = 0.25
"""A column is also judged on just the people whose value is filled and recurs, if they are this
share of all. A copy with gaps still gives those away, and a rare name is as telling as a common."""
_RIDGE = 30.0
"""A value needs about this many people to be believed."""


class Removed(NamedTuple):
    """Of a blind guess's errors, for the group that is guessed best. A clear one sorts last."""

    is_clear: bool
    share: float


@dataclass(frozen=True)
class Targets:
    """Each group of each sensitive column against the rest, on the screened rows."""

    inside: Floats
    """By row and target: its membership weight, times how many rows it stands for here."""
    outside: Floats
    """The same, for the column's other groups."""

    @classmethod
    def of(cls, attribute: Attribute, mass: Floats) -> Self:
        inside, outside = [], []
        for place in range(len(attribute.columns)):
            weights = attribute.only([place]).membership.row_weights() * mass[:, None]
            own = weights[:, :1] if weights.shape[1] == 2 else weights  # Two groups are one test.
            inside.append(own)
            outside.append(weights.sum(axis=1, keepdims=True) - own)
        return cls(np.hstack(inside), np.hstack(outside))

    def take(self, rows: Ints) -> "Targets":
        return Targets(self.inside[rows], self.outside[rows])

    def votes(self) -> Floats:
        """By row: its say for the group, with each side weighted to a total of 1."""
        inside, outside = (
            own / np.maximum(own.sum(axis=0), 1e-9) for own in (self.inside, self.outside)
        )
        return np.asarray(inside - outside)

    def judge(self, guesses: Bools) -> Removed:
        """The share of the members who are guessed to be members, less that of the others."""
        rates, variance = [], np.zeros(guesses.shape[1])
        usable = np.ones(guesses.shape[1], dtype=bool)
        for weights in (self.inside, self.outside):
            size, squares = (
                np.maximum(weights.sum(axis=0), 1e-9),
                np.einsum("ij,ij->j", weights, weights),
            )
            hits = weights * guesses
            rate, hit_squares = hits.sum(axis=0) / size, np.einsum("ij,ij->j", hits, hits)
            spread = hit_squares * (1 - rate) ** 2 + (squares - hit_squares) * rate**2
            people = size**2 / np.maximum(squares, 1e-18)
            # One more miss keeps a perfect guess at a few people from looking sure.
            variance = variance + spread / size**2 + 1 / np.maximum(people, 1) ** 2
            usable = usable & (people >= FEWEST_PEOPLE)
            rates.append(rate)
        removed = np.where(usable, rates[0] - rates[1], 0)
        error = np.sqrt(variance)
        clear = (removed >= GIVES_AWAY) & (removed - _ERRORS * error >= _SURELY_ABOVE)
        # The largest of several noisy figures overstates, so take the one that is surest.
        best = np.argmax(removed - _ERRORS * error + clear)
        return Removed(bool(clear.any()), float(np.clip(removed[best], 0, 1)))


def removed_by(levels: Levels, targets: Targets, *, trust_repeats: bool = False) -> Removed:
    found = _best_guess(levels, targets, trust_repeats)
    telling = levels.filled if levels.ordered else levels.filled & (levels.people[levels.codes] > 1)
    if not found.is_clear and _LEAST_PART <= telling.mean() < 0.98:
        rows = np.flatnonzero(telling)
        if (part := _best_guess(levels.take(rows), targets.take(rows), trust_repeats)).is_clear:
            return part
    return found


def _best_guess(levels: Levels, targets: Targets, trust_repeats: bool) -> Removed:
    leads = sums_over_others(levels, targets.votes(), trust_repeats=trust_repeats)
    return max(targets.judge(lead > 0) for lead in leads)


def removed_together(columns: list[Levels], targets: Targets) -> float:
    """By a ridge regression on the columns' ranges and categories, fitted to half of the people
    and judged on the rest."""
    subgroups = [own.subgroups() for own in columns]
    starts = np.cumsum([0, *(int(own.max()) + 1 for own in subgroups)])
    places = np.column_stack(subgroups) + starts[:-1]
    inputs = scipy.sparse.csr_array(
        (np.ones(places.size), places.ravel(), np.arange(len(places) + 1) * len(columns))
    )
    order = np.random.default_rng(0).permutation(len(places))
    fitted, judged = order[::2], order[1::2]
    own = inputs[fitted]
    gram = (own.T @ own).toarray() + _RIDGE * np.eye(inputs.shape[1])
    slopes = np.linalg.solve(gram, own.T @ targets.take(fitted).votes())
    return targets.take(judged).judge(inputs[judged] @ slopes > 0).share

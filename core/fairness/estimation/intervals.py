"""Score intervals (statistics.md, "The interval of a mean").

An interval holds every candidate r that a test would accept, with the variance taken as if r were
true. Write r = estimate + t. The test is (size · t)² ≤ z² · V(t), and V is a quadratic in t.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Floats
from core.fairness.estimate import MISS_CHANCE
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

_EVENTS_TO_BELIEVE = 2
"""The inflation cannot be seen in a rate of 0 or 1, and barely near them, so it starts from its
largest value. After this many disclosed rows of the rarer decision, the data has three quarters of
the say. With 1, rare decisions in 15 clusters are covered less than 93% of the time."""


@dataclass(frozen=True)
class ScoreTest:
    """By group: V(t) = constant + slope · t + curve · t², and what it is compared with."""

    size: Floats
    constant: Floats
    slope: Floats
    curve: Floats
    freedom: Floats

    def reach(self, comparisons: float = 1) -> tuple[Floats, Floats]:
        """How far the intervals extend down and up, holding over that many comparisons at once.

        These are the test's two roots. Where the noise could hide the whole group there are none,
        and the reach is infinite.
        """
        tail = MISS_CHANCE / 2 / max(comparisons, 1)  # Bonferroni's correction.
        quantile = -scipy.special.stdtrit(np.maximum(self.freedom, 1), tail)
        leading = self.size**2 / quantile**2 - self.curve
        bounded = leading > 0
        leading = np.where(bounded, leading, 1)
        root = np.sqrt(self.slope**2 + 4 * leading * np.maximum(self.constant, 0))
        down, up = (root - self.slope) / (2 * leading), (root + self.slope) / (2 * leading)
        return np.where(bounded, down, np.inf), np.where(bounded, up, np.inf)


def squares_per_member(membership: Membership, sampling: Sampling) -> Floats:
    """By group: κ, how much Σ w² grows when the group gains one member, Σ w³ / Σ w².

    It is 1 for disclosed rows, and no noise can make it less.
    """
    cubes, squares = (membership.total(sampling.mass, power) for power in (3, 2))
    return np.maximum(cubes / np.maximum(squares, 1e-300), 1)


def inflation(*, variance: Floats, as_counts: Floats, largest: Floats, one_row: Floats) -> Floats:
    """A rate's variance, over what it would be if the weights were counts of independent rows.

    `largest` is that ratio for units whose rows all agree, and `one_row` is what one row adds to
    `as_counts`. For independent rows of equal weight the result is 1.
    """
    events = np.maximum(as_counts, 0) / np.maximum(one_row, 1e-300)
    doubt = (_EVENTS_TO_BELIEVE / (_EVENTS_TO_BELIEVE + events)) ** 2
    observed = np.maximum(variance, 0) / np.maximum(as_counts, 1e-300)
    return np.asarray(doubt * largest + (1 - doubt) * observed)

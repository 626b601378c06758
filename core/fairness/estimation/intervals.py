"""Score intervals (statistics.md, "The interval of a mean").

An interval holds every candidate r that a test would accept, with the variance taken as if r were
true. Write r = estimate + t. The test is (size · t)² ≤ z² · V(t), where size is the denominator of
the mean, z is the quantile, and V(t), a quadratic, is the variance of the numerator about r.
Wilson's (1927) interval for a rate and Fieller's for a ratio both have this form.

People report their group either truthfully (a *disclosed* row) or with random noise added for
privacy. A group's size is therefore an estimate, and is itself uncertain.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Floats
from core.fairness.estimate import MISS_CHANCE
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

_PRIOR_EVENTS = 2
"""The strength of the prior on the design effect, as a number of disclosed rows that got the rarer
of the two decisions.

The design effect is how many times the sampling multiplies a variance. It cannot be seen in a rate
of 0 or 1, and barely near them, so it starts from its largest value. After this many rows, the data
has three quarters of the say. With 1, rare decisions in 15 clusters are covered less than 93% of
the time.
"""


@dataclass(frozen=True)
class ScoreTest:
    """The test (size · t)² ≤ z² · V(t), where V(t) = constant + slope · t + curve · t².

    Each array has an entry for each group.
    """

    size: Floats
    constant: Floats
    slope: Floats
    curve: Floats
    freedom: Floats
    """The degrees of freedom of Student's quantile z. If they are infinite, z is the normal one."""

    def reach(self, comparisons: float = 1) -> tuple[Floats, Floats]:
        """Return how far each interval extends below its estimate and above it. The intervals hold
        over this many `comparisons` at once.

        The two distances are the test's roots. Where the noise could hide the whole group there are
        none, and the distances are infinite.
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
    """Return each group's κ = Σ w³ / Σ w²: how much Σ w² grows when it gains one member.

    Here w is a row's membership weight, whose expectation is 1 for a member and 0 otherwise. κ is 1
    for disclosed rows, and no noise can make it less.
    """
    cubes, squares = (membership.total(sampling.mass, power) for power in (3, 2))
    return np.maximum(cubes / np.maximum(squares, 1e-300), 1)


def inflation(*, variance: Floats, as_counts: Floats, largest: Floats, one_row: Floats) -> Floats:
    """Return each group's design effect: `variance` over `as_counts`, shrunk toward `largest`.

    `variance` is the measured variance of a rate's numerator. `as_counts` is what it would be if
    the sampling weights were counts of independent rows, and `one_row` is what one row adds to it.
    `largest` is the design effect if all the rows of a person or cluster agreed. `largest` has less
    say as more rows have the rarer decision. For independent rows of equal weight the result is 1.
    """
    events = np.maximum(as_counts, 0) / np.maximum(one_row, 1e-300)
    prior_share = (_PRIOR_EVENTS / (_PRIOR_EVENTS + events)) ** 2
    observed = np.maximum(variance, 0) / np.maximum(as_counts, 1e-300)
    return np.asarray(prior_share * largest + (1 - prior_share) * observed)

"""The one estimator: each group's mean of any value (statistics.md, "A group's mean")."""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Array, Bools, Floats
from core.fairness.estimate import FEWEST_PEOPLE, Estimate
from core.fairness.intervals import ScoreTest, inflation, squares_per_member
from core.fairness.membership.interface import Membership
from core.fairness.products import sum_products
from core.fairness.sampling import Sampling

_SIZE_IN_ERRORS = 2.2
"""A group has a mean if its size is this many standard errors above zero. That is just under √5,
so 5 disclosed people pass, and it is above 1.96, so the interval has two ends."""
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Means:
    """Each array is by group. Entries of a group that is not `measurable` mean nothing."""

    unclipped: Floats
    """Σ s·w·v / Σ s·w. Noise can put a rate outside 0 to 1."""
    covariance: Floats
    people: Floats
    """The estimated number of the group's people among the rows."""
    enough_people: Bools
    test: ScoreTest
    is_rate: bool

    @property
    def measurable(self) -> Bools:
        return self.enough_people & (self.test.freedom > 1 - _ROUNDING)

    @property
    def value(self) -> Floats:
        return np.clip(self.unclipped, 0, 1) if self.is_rate else self.unclipped

    @property
    def standard_error(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))

    @property
    def correlation(self) -> Floats:
        errors = np.outer(self.standard_error, self.standard_error)
        return np.asarray(self.covariance / np.maximum(errors, 1e-300)).clip(-1, 1)

    def reach(self, comparisons: float = 1) -> tuple[Floats, Floats]:
        """How far each interval extends below and above its mean."""
        down, up = self.test.reach(comparisons)
        return (np.minimum(down, 1), np.minimum(up, 1)) if self.is_rate else (down, up)

    def estimates(self, people: str = "people") -> list[Estimate]:
        """`people` names the rows that were averaged, for a group that has too few."""
        found = []
        for group, (value, down, up) in enumerate(zip(self.value, *self.reach(), strict=True)):
            if not self.enough_people[group]:
                found.append(Estimate(reason=f"The group has too few {people} to measure."))
            elif not self.measurable[group]:
                reason = "Most of the group is one cluster or one person, so it has no interval."
                found.append(Estimate(reason=reason))
            elif abs(value - self.unclipped[group]) > _ROUNDING:
                end = f"below {up:.0%}" if value == 0 else f"above {1 - down:.0%}"
                reason = f"Noise puts an estimated count below zero. The rate is {end}."
                found.append(Estimate(reason=reason))
            else:
                make = Estimate.of_fraction if self.is_rate else Estimate.of_number
                found.append(make(value - down, value, value + up))
        return found


def group_means(
    membership: Membership,
    values: Array,
    condition: Bools | None = None,
    sampling: Sampling | None = None,
) -> Means:
    """Each group's mean of `values`, among the rows that meet `condition`.

    Boolean values give rates. The membership weights must be independent of the values, given
    the true group.

    >>> from core.fairness.membership.disclosed import disclosed
    >>> membership = disclosed(np.repeat([0, 1], 50), count=2)
    >>> group_means(membership, np.arange(100) % 50 < np.repeat([10, 30], 50)).value
    array([0.2, 0.6])
    """
    sampling = sampling or Sampling(len(values))
    among = np.ones(len(values), dtype=bool) if condition is None else condition
    is_rate = values.dtype == bool
    # Sums of squares lose their digits if the values are far from zero.
    origin = 0.0 if is_rate or not among.any() else float(values[among].mean())
    values = np.where(among, values - origin, 0)

    mass = sampling.weighted(among)
    size, squares = membership.total(mass), membership.total(mass, power=2)
    growth = squares_per_member(membership, sampling)
    # What randomization alone adds to the variance of the size: zero for disclosed rows.
    person_mass = membership.total(sampling.squared_mass(among), 2) / np.maximum(squares, 1e-300)
    size_noise = person_mass * (squares - growth * size)

    headcount = sampling.headcount(among)
    people = membership.total(headcount)
    enough_people = (
        (people > FEWEST_PEOPLE - 0.5)
        & (people > _SIZE_IN_ERRORS * np.sqrt(membership.total(headcount, power=2)))
        & (size > _SIZE_IN_ERRORS * np.sqrt(np.maximum(size_noise, 0)))
    )
    divisor = np.where(enough_people, size, 1)
    mean = membership.total(mass * values) / divisor

    # Fieller's test: V(t) is the variance of Σ s·w·(v - mean - t).
    products = sum_products(membership, values, among, sampling)
    test = ScoreTest(
        size,
        constant=np.diag(products.about(mean)),
        slope=-2 * (np.diag(products.ny) - mean * np.diag(products.nn)),
        curve=size_noise,
        freedom=products.freedom,
    )
    if is_rate:
        # Wilson's term: were the rate r, the variance would follow r · (1 - r).
        positive_squares = membership.total(mass * values, power=2)
        as_counts = positive_squares * (1 - mean) ** 2 + (squares - positive_squares) * mean**2
        largest = np.diag(products.nn) / np.maximum(squares, 1e-300)
        binomial = inflation(test.constant, as_counts, largest) * growth * size
        test = replace(
            test, slope=test.slope + binomial * (1 - 2 * mean), curve=test.curve - binomial
        )
    else:
        # With no formula for the variance, a small group's is itself uncertain: Student's t.
        bessel = people / np.maximum(people - 1, 1) if sampling.independent else 1
        test = replace(
            test,
            constant=test.constant * bessel,
            curve=np.maximum(size_noise, 0),
            freedom=np.minimum(test.freedom, people - 1),
        )

    covariance = products.about(mean.clip(0, 1) if is_rate else mean) / np.outer(divisor, divisor)
    return Means(origin + mean, covariance, people, enough_people, test, is_rate)


def paired_change(
    membership: Membership,
    before: Array,
    after: Array,
    condition: Bools | None = None,
    sampling: Sampling | None = None,
) -> Means:
    """The change in each group's mean, on the same rows. Rows that do not change add no noise."""
    return group_means(membership, after.astype(np.float64) - before, condition, sampling)

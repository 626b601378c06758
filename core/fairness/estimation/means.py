"""The one estimator: each group's mean of any value (statistics.md, "A group's mean").

A group's mean is the ratio Σ s·w·v / Σ s·w, over the rows that meet a condition, where

- v is the row's value. A *rate* is the mean of a yes/no value.
- s is its *mass*: its sampling weight times its count.
- w is its *membership weight*, with expectation 1 if it is in the group and 0 if not. The weight
  is noisy if the row's answer was randomized. Rows that share a *pattern* have the same weights.

The interval holds each candidate mean + t for which (t · Σ s·w)² ≤ z² · V(t), where z is the
quantile and V(t) is the variance if that candidate were true (statistics.md, "The interval of a
mean"). It joins Fieller's interval for a ratio with Wilson's (1927) for a rate.
"""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Array, Bools, Floats
from core.fairness.estimate import MIN_PEOPLE, Estimate
from core.fairness.estimation.intervals import ScoreTest, inflation, squares_per_member
from core.fairness.estimation.variance import Values, sum_products
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

_MIN_SIZE_IN_ERRORS = 2.2
"""How many standard errors above zero a group's size must be for it to have a mean. It is just
under √5, so 5 disclosed people pass, and it is above 1.96, so the interval has two ends."""
_ROUNDING = 1e-9
"""The largest difference that is put down to floating-point error."""


@dataclass(frozen=True)
class Means:
    """Each group's estimated mean, with what its interval is made from.

    Each array has an entry for each group. Those of a group that is not `measurable` mean nothing.
    """

    unclipped: Floats
    """The ratio Σ s·w·v / Σ s·w. Noise can put a rate outside 0 to 1."""
    covariance: Floats
    """The covariance of the means, as groups by groups."""
    people: Floats
    """The estimated number of the group's people among the rows."""
    enough_people: Bools
    """Whether the group has at least 5 people, and a size that stands clear of the noise."""
    test: ScoreTest
    """The test whose accepted values are the interval."""
    is_rate: bool
    """Whether the value is yes/no, so that the mean must lie from 0 to 1."""

    @property
    def measurable(self) -> Bools:
        """Return whether each group has enough people, and at least one degree of freedom."""
        return self.enough_people & (self.test.freedom > 1 - _ROUNDING)

    @property
    def value(self) -> Floats:
        """Return the means, with rates clipped to 0 to 1."""
        return np.clip(self.unclipped, 0, 1) if self.is_rate else self.unclipped

    @property
    def has_estimate(self) -> Bools:
        """Return whether each group's mean can be shown: it is measurable, and was not clipped."""
        return self.measurable & (np.abs(self.value - self.unclipped) <= _ROUNDING)

    @property
    def standard_error(self) -> Floats:
        """Return each mean's standard error."""
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))

    @property
    def correlation(self) -> Floats:
        """Return the correlation matrix of the means. One randomized answer enters every
        group's."""
        errors = np.outer(self.standard_error, self.standard_error)
        return np.asarray(self.covariance / np.maximum(errors, 1e-300)).clip(-1, 1)

    def of(self, groups: list[int]) -> "Means":
        """Return the means of the groups at these indices alone."""
        return Means(
            self.unclipped[groups],
            self.covariance[np.ix_(groups, groups)],
            self.people[groups],
            self.enough_people[groups],
            ScoreTest(**{name: array[groups] for name, array in vars(self.test).items()}),
            self.is_rate,
        )

    def reach(self, comparisons: float = 1) -> tuple[Floats, Floats]:
        """Return how far each interval extends below its mean, and how far above.

        The intervals hold over this many `comparisons` at once, by Bonferroni's correction.
        """
        down, up = self.test.reach(comparisons)
        return (np.minimum(down, 1), np.minimum(up, 1)) if self.is_rate else (down, up)

    def estimates(self, people: str = "people") -> list[Estimate]:
        """Return each group's mean with its interval, or the reason that it has none.

        `people` is the message's word for the rows that were averaged, for a group that has too
        few.
        """
        estimates = []
        measurable, has_estimate = self.measurable, self.has_estimate
        for group, (value, down, up) in enumerate(zip(self.value, *self.reach(), strict=True)):
            if not self.enough_people[group]:
                amount = "no" if people != "people" and not self.people[group] else "too few"
                estimates.append(Estimate(reason=f"The group has {amount} {people} to measure."))
            elif not measurable[group]:
                reason = "Most of the group is one cluster or one person, so it has no interval."
                estimates.append(Estimate(reason=reason))
            elif not has_estimate[group]:
                end = f"below {up:.0%}" if value == 0 else f"above {1 - down:.0%}"
                reason = f"Noise puts an estimated count below zero. The rate is {end}."
                estimates.append(Estimate(reason=reason))
            else:
                make = Estimate.of_fraction if self.is_rate else Estimate.of_number
                estimates.append(make(value - down, value, value + up))
        return estimates


def group_means(
    membership: Membership,
    values: Array,
    condition: Bools | None = None,
    sampling: Sampling | None = None,
) -> Means:
    """Estimate each group's mean of `values`, among the rows that meet `condition`.

    Boolean values give rates. The membership weights must be independent of the values, given
    the true group.

    >>> from core.fairness.membership.disclosed import disclosed
    >>> membership = disclosed(np.repeat([0, 1], 50), count=2)
    >>> group_means(membership, np.arange(100) % 50 < np.repeat([10, 30], 50)).value
    array([0.2, 0.6])
    """
    sampling = sampling or Sampling(len(values))
    among = np.ones(len(values), dtype=bool) if condition is None else condition
    if values.dtype == bool:
        hits = Values((values & among).astype(np.float64))
        return _estimate(membership, hits, among, sampling, is_rate=True)
    # Sums of squares lose their digits if the values are far from zero.
    origin = float(values[among].mean()) if among.any() else 0.0
    centred = Values(np.where(among, values - origin, 0))
    means = _estimate(membership, centred, among, sampling, is_rate=False)
    return replace(means, unclipped=means.unclipped + origin)


def expected_rates(
    membership: Membership, chances: Floats, condition: Bools, sampling: Sampling
) -> Means:
    """Estimate each group's rate of a decision that depends on which group the row is in.

    `chances` is patterns by groups: the chance of the decision if such a row is in that group.
    """
    values = Values(condition.astype(np.float64), chances)
    return _estimate(membership, values, condition, sampling, is_rate=True)


def _estimate(
    membership: Membership, values: Values, among: Bools, sampling: Sampling, *, is_rate: bool
) -> Means:
    """Compute the means, their covariance and their score test. Values outside `among` must be
    0."""
    sizes = _Sizes.of(membership, among, sampling)
    mass = sampling.weighted(among)
    divisor = np.where(sizes.enough, sizes.mass, 1)
    mean = values.total(membership, mass, w=1, v=1) / divisor

    # Fieller's test: V(t) is the variance of Σ s·w·(v - mean - t).
    products = sum_products(membership, values, among, sampling)
    test = ScoreTest(
        sizes.mass,
        constant=np.diag(products.about(mean)) * products.bessel,
        slope=-2 * (np.diag(products.ny) - mean * np.diag(products.nn)),
        curve=sizes.noise,
        freedom=products.freedom,
    )
    if is_rate:
        heavier = _heavier_decision(values.by_row == 1, among, sampling)
        first_moments, second_moments = (
            values.total(membership, mass, w=2, v=power) for power in (1, 2)
        )
        as_counts = (
            second_moments - 2 * mean * first_moments + mean**2 * sizes.squares
        )  # Σ s·w²·(v - mean)².
        test = _with_wilson_term(test, sizes, mean, as_counts, np.diag(products.nn), heavier)
    else:
        test = _as_student(test, sizes.people, sampling)

    covariance = products.about(mean.clip(0, 1) if is_rate else mean) / np.outer(divisor, divisor)
    return Means(mean, covariance, sizes.people, sizes.enough, test, is_rate)


def paired_change(
    membership: Membership,
    before: Array,
    after: Array,
    condition: Bools | None = None,
    sampling: Sampling | None = None,
) -> Means:
    """Estimate each group's mean of after - before. Rows that do not change add no noise."""
    return group_means(membership, after.astype(np.float64) - before, condition, sampling)


@dataclass(frozen=True)
class _Sizes:
    """Each group's size and its uncertainty, which do not depend on the values."""

    mass: Floats
    """The group's estimated size, Σ s·w."""
    squares: Floats
    """Σ s·w², which is the variance of `mass` if the sampling weights are counts."""
    squares_per_member: Floats
    """κ = Σ s·w³ / Σ s·w²: how much `squares` grows with each member. It is 1 for disclosed
    rows."""
    noise: Floats
    """What randomization adds to the t² term of V(t): Σ s·w² - κ · Σ s·w, times a person's mean
    mass. It is zero for disclosed rows."""
    people: Floats
    """The estimated number of people: Σ w, with each person counted once and no sampling
    weights."""
    people_variance: Floats
    """The variance of `people`: Σ w², counted in the same way."""

    @classmethod
    def of(cls, membership: Membership, among: Bools, sampling: Sampling) -> "_Sizes":
        """Add up the sizes over the rows in `among`."""
        row_mass, headcount = sampling.weighted(among), sampling.headcount(among)
        mass, squares = membership.total(row_mass), membership.total(row_mass, power=2)
        per_member = squares_per_member(membership, sampling)
        # A person is randomized once, so their whole mass shares one draw of the noise.
        person_mass = membership.total(sampling.squared_mass(among), power=2) / _above_zero(squares)
        noise = person_mass * (squares - per_member * mass)
        people, variance = membership.total(headcount), membership.total(headcount, power=2)
        return cls(mass, squares, per_member, noise, people, variance)

    @property
    def enough(self) -> Bools:
        """Return whether each group is large enough to have a mean."""
        return has_enough_people(self.people, self.people_variance, self.mass, self.noise)


def has_enough_people(people: Floats, variance: Floats, mass: Floats, noise: Floats) -> Bools:
    """Return whether each group has at least 5 people, and a size that stands clear of the noise.

    `variance` is that of the estimated `people`, and `noise` is the variance that randomization
    gives the estimated `mass`.
    """
    return np.asarray(
        (people > MIN_PEOPLE - 0.5)
        & (people > _MIN_SIZE_IN_ERRORS * np.sqrt(variance))
        & (mass > _MIN_SIZE_IN_ERRORS * np.sqrt(np.maximum(noise, 0)))
    )


def _with_wilson_term(
    test: ScoreTest,
    sizes: _Sizes,
    rate: Floats,
    as_counts: Floats,
    unit_squares: Floats,
    heavier: float,
) -> ScoreTest:
    """Add to V(t) the way that a rate's variance follows r · (1 - r), for a candidate rate r.

    That keeps an interval open at a rate of 0 or 1. The term is B · (t · (1 - 2·rate) - t²), where
    B is κ · Σ s·w times the design effect of the sampling.

    `as_counts` is Σ s·w²·(v - rate)², the variance if the sampling weights were counts of
    independent rows. `unit_squares` is the sum of the squared sizes of the independent units, such
    as clusters. `heavier` is how much heavier than average the rows of one decision are.
    """
    design_effect = inflation(
        variance=test.constant,
        as_counts=as_counts,
        largest=heavier * unit_squares / _above_zero(sizes.squares),
        one_row=heavier * sizes.squares / _above_zero(sizes.people_variance),
    )
    binomial = design_effect * sizes.squares_per_member * sizes.mass
    return replace(
        test,
        constant=design_effect * as_counts,
        slope=test.slope + binomial * (1 - 2 * rate),
        curve=test.curve - binomial,
    )


def _heavier_decision(hits: Bools, among: Bools, sampling: Sampling) -> float:
    """Return the larger of the hits' and the misses' mean sampling weight, over that of all rows.

    A hit is a row whose value is yes. A group that shows no hit may be hiding one as heavy as the
    other groups' hits.
    """
    if sampling.weights is None or not sampling.weighted(among).any():
        return 1
    mean_weights = [
        float(sampling.weighted(rows).sum()) / max(sampling.count_rows(rows), 1)
        for rows in (among, hits, among & ~hits)
    ]
    return max(mean_weights) / mean_weights[0]


def _as_student(test: ScoreTest, people: Floats, sampling: Sampling) -> ScoreTest:
    """Give the test Bessel's factor and Student's degrees of freedom, for a mean that is no rate.

    Such a mean does not fix its variance, so a small group's variance is itself uncertain.
    """
    bessel = people / np.maximum(people - 1, 1) if sampling.independent else 1
    return replace(
        test,
        constant=test.constant * bessel,
        curve=np.maximum(test.curve, 0),
        freedom=np.minimum(test.freedom, people - 1),
    )


def _above_zero(divisor: Floats) -> Floats:
    """Return the divisor with a tiny floor, so that an empty group causes no division by zero."""
    return np.maximum(divisor, 1e-300)

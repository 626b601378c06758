"""The one estimator: each group's mean of any value (statistics.md, "A group's mean")."""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Array, Bools, Floats
from core.fairness.estimate import FEWEST_PEOPLE, Estimate
from core.fairness.estimation.intervals import ScoreTest, inflation, squares_per_member
from core.fairness.estimation.variance import Values, sum_products
from core.fairness.membership.interface import Membership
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
    def has_estimate(self) -> Bools:
        return self.measurable & (np.abs(self.value - self.unclipped) <= _ROUNDING)

    @property
    def standard_error(self) -> Floats:
        return np.sqrt(np.maximum(np.diag(self.covariance), 0))

    @property
    def correlation(self) -> Floats:
        errors = np.outer(self.standard_error, self.standard_error)
        return np.asarray(self.covariance / np.maximum(errors, 1e-300)).clip(-1, 1)

    def of(self, groups: list[int]) -> "Means":
        """Some of the groups alone."""
        return Means(
            self.unclipped[groups],
            self.covariance[np.ix_(groups, groups)],
            self.people[groups],
            self.enough_people[groups],
            ScoreTest(**{name: own[groups] for name, own in vars(self.test).items()}),
            self.is_rate,
        )

    def reach(self, comparisons: float = 1) -> tuple[Floats, Floats]:
        """How far each interval extends below and above its mean."""
        down, up = self.test.reach(comparisons)
        return (np.minimum(down, 1), np.minimum(up, 1)) if self.is_rate else (down, up)

    def estimates(self, people: str = "people") -> list[Estimate]:
        """`people` names the rows that were averaged, for a group that has too few."""
        found, measurable, has_estimate = [], self.measurable, self.has_estimate
        for group, (value, down, up) in enumerate(zip(self.value, *self.reach(), strict=True)):
            if not self.enough_people[group]:
                amount = "no" if people != "people" and not self.people[group] else "too few"
                found.append(Estimate(reason=f"The group has {amount} {people} to measure."))
            elif not measurable[group]:
                reason = "Most of the group is one cluster or one person, so it has no interval."
                found.append(Estimate(reason=reason))
            elif not has_estimate[group]:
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
    if values.dtype == bool:
        return _estimate(membership, Values(1.0 * (values & among)), among, sampling, is_rate=True)
    # Sums of squares lose their digits if the values are far from zero.
    origin = float(values[among].mean()) if among.any() else 0.0
    centred = Values(np.where(among, values - origin, 0))
    means = _estimate(membership, centred, among, sampling, is_rate=False)
    return replace(means, unclipped=means.unclipped + origin)


def expected_rates(
    membership: Membership, chances: Floats, condition: Bools, sampling: Sampling
) -> Means:
    """Rates of a decision that depends on the group. `chances` is by pattern and group."""
    return _estimate(
        membership, Values(1.0 * condition, chances), condition, sampling, is_rate=True
    )


def _estimate(
    membership: Membership, values: Values, among: Bools, sampling: Sampling, *, is_rate: bool
) -> Means:
    sizes, mass = _Sizes.of(membership, among, sampling), sampling.weighted(among)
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
        firsts, seconds = (values.total(membership, mass, w=2, v=power) for power in (1, 2))
        as_counts = seconds - 2 * mean * firsts + mean**2 * sizes.squares  # Σ s·w²·(v - mean)².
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
    """The change in each group's mean, on the same rows. Rows that do not change add no noise."""
    return group_means(membership, after.astype(np.float64) - before, condition, sampling)


@dataclass(frozen=True)
class _Sizes:
    """What can be said of each group without looking at the values."""

    mass: Floats
    """Σ s·w."""
    squares: Floats
    """Σ s·w², which is the variance of `mass` if the weights are counts."""
    squares_per_member: Floats
    noise: Floats
    """Σ w² - κ · Σ w: what randomization adds to V(t)'s curve. It is zero for disclosed rows."""
    people: Floats
    people_variance: Floats

    @classmethod
    def of(cls, membership: Membership, among: Bools, sampling: Sampling) -> "_Sizes":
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
        return has_enough_people(self.people, self.people_variance, self.mass, self.noise)


def has_enough_people(people: Floats, variance: Floats, mass: Floats, noise: Floats) -> Bools:
    """By group, from the fields of `_Sizes`."""
    return np.asarray(
        (people > FEWEST_PEOPLE - 0.5)
        & (people > _SIZE_IN_ERRORS * np.sqrt(variance))
        & (mass > _SIZE_IN_ERRORS * np.sqrt(np.maximum(noise, 0)))
    )


def _with_wilson_term(
    test: ScoreTest,
    sizes: _Sizes,
    rate: Floats,
    as_counts: Floats,
    unit_squares: Floats,
    heavier: float,
) -> ScoreTest:
    """Were the rate r, its variance would follow r · (1 - r). That keeps an interval open at 0."""
    inflated = inflation(
        variance=test.constant,
        as_counts=as_counts,
        largest=heavier * unit_squares / _above_zero(sizes.squares),
        one_row=heavier * sizes.squares / _above_zero(sizes.people_variance),
    )
    binomial = inflated * sizes.squares_per_member * sizes.mass
    return replace(
        test,
        constant=inflated * as_counts,
        slope=test.slope + binomial * (1 - 2 * rate),
        curve=test.curve - binomial,
    )


def _heavier_decision(hits: Bools, among: Bools, sampling: Sampling) -> float:
    """The larger of the hits' and the misses' mean weight, over that of all the rows.

    A group that shows no hit may be hiding one as heavy as the other groups' hits.
    """
    if sampling.weights is None or not sampling.weighted(among).any():
        return 1
    mean_weights = [
        float(sampling.weighted(rows).sum()) / max(sampling.count_rows(rows), 1)
        for rows in (among, hits, among & ~hits)
    ]
    return max(mean_weights) / mean_weights[0]


def _as_student(test: ScoreTest, people: Floats, sampling: Sampling) -> ScoreTest:
    """No formula gives a number's variance, so a small group's is itself uncertain."""
    bessel = people / np.maximum(people - 1, 1) if sampling.independent else 1
    return replace(
        test,
        constant=test.constant * bessel,
        curve=np.maximum(test.curve, 0),
        freedom=np.minimum(test.freedom, people - 1),
    )


def _above_zero(divisor: Floats) -> Floats:
    return np.maximum(divisor, 1e-300)

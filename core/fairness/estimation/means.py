"""The one estimator: each group's mean of any value (statistics.md, "A group's mean").

People report their group, such as their sex, either truthfully (a *disclosed* row) or with random
noise added for privacy (a *randomized* one). A row's *count* is the number of identical people that
it stands for.

A group's mean is the ratio Σ s·w·v / Σ s·w, over the rows that meet a condition, where

- v is the row's value. A *rate* is the mean of a yes/no value.
- s is its *mass*: its sampling weight times its count.
- w is its *membership weight*, with expectation 1 if it is in the group and 0 if not. The weight
  is noisy if the row was randomized. Rows that share a *pattern* have the same weights.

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
    """The covariance matrix of the means, with a row and a column for each group."""
    people: Floats
    """The estimated number of the group's people among the rows."""
    enough_people: Bools
    """Whether the group has at least 5 people, and a size that is clearly above zero despite the
    randomization."""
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
        """Return the correlation matrix of the means.

        They are correlated because a randomized row has a weight in every group.
        """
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

        If a group has too few rows, the reason calls them by the phrase in `people`, such as "rows
        with a label".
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
        yes_values = Values((values & among).astype(np.float64))
        return _estimate(membership, yes_values, among, sampling, is_rate=True)
    # Sums of squares lose their digits if the values are far from zero.
    origin = float(values[among].mean()) if among.any() else 0.0
    centred = Values(np.where(among, values - origin, 0))
    means = _estimate(membership, centred, among, sampling, is_rate=False)
    return replace(means, unclipped=means.unclipped + origin)


def expected_rates(
    membership: Membership, chances: Floats, condition: Bools, sampling: Sampling
) -> Means:
    """Estimate each group's rate of a decision that depends on which group the row is in.

    This is for a model that sees the randomized group. Its actual decisions share their noise with
    the membership weights, which would bias `group_means`, so their expected values are averaged.

    `chances` has a row for each pattern and a column for each group. It is the chance that a row of
    that pattern gets the decision, if it is truly in that group.
    """
    values = Values(condition.astype(np.float64), chances)
    return _estimate(membership, values, condition, sampling, is_rate=True)


def _estimate(
    membership: Membership, values: Values, among: Bools, sampling: Sampling, *, is_rate: bool
) -> Means:
    """Compute the means, their covariance and their score test.

    The values of rows outside `among` must be 0.
    """
    sizes = _GroupSizes.of(membership, among, sampling)
    mass = sampling.weighted(among)
    divisor = np.where(sizes.enough, sizes.mass, 1)
    mean = values.total(membership, mass, w=1, v=1) / divisor

    # Fieller's test: V(t) is the variance of Σ s·w·(v - mean - t).
    products = sum_products(membership, values, among, sampling)
    test = ScoreTest(
        sizes.mass,
        constant=np.diag(products.about(mean)) * products.bessel,
        slope=-2 * (np.diag(products.ny) - mean * np.diag(products.nn)),
        curve=sizes.randomization_variance,
        freedom=products.freedom,
    )
    if is_rate:
        weight_ratio = _largest_weight_ratio(values.by_row == 1, among, sampling)
        first_moments, second_moments = (
            values.total(membership, mass, w=2, v=power) for power in (1, 2)
        )
        # This is Σ s·w²·(v - mean)², multiplied out.
        variance_as_counts = second_moments - 2 * mean * first_moments + mean**2 * sizes.squares
        test = _with_wilson_term(
            test, sizes, mean, variance_as_counts, np.diag(products.nn), weight_ratio
        )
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
class _GroupSizes:
    """Each group's estimated size and its uncertainty, with one entry for each group in each array.

    The size is the denominator of the mean. It decides whether a group can be measured, and its
    uncertainty widens the interval.
    """

    mass: Floats
    """The group's estimated size, Σ s·w."""
    squares: Floats
    """The sum Σ s·w². It would be the variance of `mass` if each row were s independent people."""
    squares_per_member: Floats
    """How much `squares` grows with each member: κ = Σ s·w³ / Σ s·w², or 1 if all disclosed."""
    randomization_variance: Floats
    """The variance that randomization gives `mass`, which is part of the t² term of V(t).

    It is Σ s·w² - κ · Σ s·w, times a person's mean mass, and is zero for disclosed rows.
    """
    people: Floats
    """The estimated number of people, Σ w. Each person counts once, whatever their sampling
    weight."""
    people_variance: Floats
    """The variance of `people`: Σ w², counted in the same way."""

    @classmethod
    def of(cls, membership: Membership, among: Bools, sampling: Sampling) -> "_GroupSizes":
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
        return has_enough_people(
            self.people, self.people_variance, self.mass, self.randomization_variance
        )


def has_enough_people(people: Floats, variance: Floats, mass: Floats, noise: Floats) -> Bools:
    """Return whether each group has at least 5 people, and a size that is clearly above zero.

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
    sizes: _GroupSizes,
    rate: Floats,
    variance_as_counts: Floats,
    unit_squares: Floats,
    weight_ratio: float,
) -> ScoreTest:
    """Return the test with Wilson's term added to V(t), for a mean that is a rate.

    A rate r has a variance in proportion to r · (1 - r), so a candidate rate implies a different
    variance from the observed one. Without this term, a rate of 0 or 1 would get an interval of no
    width. The term is B · (t · (1 - 2·rate) - t²). B is κ · Σ s·w times the design effect, which is
    how many times the sampling multiplies the variance.

    The last three arguments serve to estimate the design effect. `variance_as_counts` is
    Σ s·w²·(v - rate)², the variance if each row were s independent people. `unit_squares` is the
    sum of the squared sizes of the independently sampled units, such as clusters. `weight_ratio`
    comes from `_largest_weight_ratio`.
    """
    design_effect = inflation(
        variance=test.constant,
        as_counts=variance_as_counts,
        largest=weight_ratio * unit_squares / _above_zero(sizes.squares),
        one_row=weight_ratio * sizes.squares / _above_zero(sizes.people_variance),
    )
    binomial = design_effect * sizes.squares_per_member * sizes.mass
    return replace(
        test,
        constant=design_effect * variance_as_counts,
        slope=test.slope + binomial * (1 - 2 * rate),
        curve=test.curve - binomial,
    )


def _largest_weight_ratio(is_yes: Bools, among: Bools, sampling: Sampling) -> float:
    """Return the mean sampling weight of the yes rows or the no rows, whichever is larger, over the
    mean of all rows.

    A group with no yes in the sample may have missed one whose weight is as large as those of the
    other groups' yes rows. This ratio widens the interval to allow for that, and likewise for no.
    """
    if sampling.weights is None or not sampling.weighted(among).any():
        return 1
    mean_weights = [
        float(sampling.weighted(rows).sum()) / max(sampling.count_rows(rows), 1)
        for rows in (among, is_yes, among & ~is_yes)
    ]
    return max(mean_weights) / mean_weights[0]


def _as_student(test: ScoreTest, people: Floats, sampling: Sampling) -> ScoreTest:
    """Give the test Bessel's factor and Student's degrees of freedom, for a mean that is no rate.

    Unlike a rate, such a mean does not determine its variance, so a small group's variance is
    itself uncertain.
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

"""Each group's share of the people whose group is known (statistics.md, "Shares").

People report their group, such as their sex, either truthfully (a *disclosed* row) or with random
noise added for privacy. A row's *membership weight* w has expectation 1 if it is in the group and 0
if not, so a share is a mean of w. Rows that share a *pattern* have the same w. A row's *mass* is
its sampling weight times the number of identical people that it stands for.
"""

from dataclasses import replace

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.estimate import MIN_PEOPLE, Estimate, normal_quantile
from core.fairness.estimation.intervals import ScoreTest, inflation, squares_per_member
from core.fairness.estimation.variance import Values, sum_products
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

_ROUNDING = 1e-9
"""The largest relative difference that is put down to floating-point error."""
_TOO_FEW_PEOPLE = (
    f"The group has fewer than {MIN_PEOPLE} people, or noise puts their number that low."
)


def possible_shares(membership: Membership, sampling: Sampling) -> Floats:
    """Return each group's estimated share, but none below that of the people who are surely in it.

    Noise can put an estimate under that floor. What is added to such a group is taken from the
    uncertain parts of the other groups. The share is NaN where the estimate is below zero and
    nobody is surely a member.
    """
    sizes = membership.total(sampling.mass)
    if (whole := sizes.sum()) <= 0:
        return np.full_like(sizes, np.nan)
    sure = membership.certain().total(sampling.mass)
    noisy = sizes - sure
    if (noisy < -_ROUNDING * whole).any():
        kept = np.maximum(noisy, 0)
        whole = max(whole, sure.sum())
        sizes = sure + kept * (whole - sure.sum()) / max(kept.sum(), _ROUNDING)
    return np.where((noisy < -_ROUNDING * whole) & (sure == 0), np.nan, sizes.clip(0) / whole)


def group_counts(membership: Membership, sampling: Sampling) -> list[Estimate]:
    """Estimate each group's number of people among these rows, without sampling weights.

    Only randomization makes that number uncertain, with the variance Σ (w² - w).
    """
    headcount = sampling.headcount(np.ones(sampling.rows, dtype=bool))
    counts, sure = membership.total(headcount), membership.certain().total(headcount)
    noise = np.maximum(membership.total(headcount, power=2) - counts, 0)  # E[w²] - E[w] for each.
    reach = normal_quantile() * np.sqrt(noise)
    return [
        Estimate(reason=_TOO_FEW_PEOPLE)
        if few
        else Estimate.of_number(max(count - margin, floor), max(count, floor), count + margin)
        for count, margin, floor, few in zip(
            counts.round(6),
            reach.round(3),
            sure.round(6),
            are_few(membership, sampling),
            strict=True,
        )
    ]


def surely_under(membership: Membership, sampling: Sampling, share: float) -> Bools:
    """Return whether each group's share of these rows is under `share`, allowing for noise."""
    mass = membership.total(sampling.mass)
    squared = sampling.squared_mass(np.ones(sampling.rows, dtype=bool))
    noise = np.maximum(membership.total(squared, power=2) - membership.total(squared), 0)
    return np.asarray(mass + normal_quantile() * np.sqrt(noise) < share * mass.sum())


def are_few(membership: Membership, sampling: Sampling) -> Bools:
    """Return whether each group has too few people for its share to be shown."""
    headcount = sampling.counts
    if sampling.people is not None:
        headcount = sampling.headcount(np.ones(sampling.rows, dtype=bool))
    people = np.maximum(membership.total(headcount), membership.certain().total(headcount))
    return np.asarray(people <= MIN_PEOPLE - 0.5)


def group_shares(membership: Membership, sampling: Sampling) -> list[Estimate]:
    """Return each group's share with its interval, or the reason that it has none."""
    shares = possible_shares(membership, sampling)
    if np.isnan(shares).all():
        return [Estimate(reason="No row's attribute is known.") for _ in shares]
    answered = membership.weights.sum(axis=1, keepdims=True)
    lows, highs = _interval_ends(membership, answered, sampling)
    # The share of those who are surely members is a floor with little error of its own.
    floors, ceilings = _interval_ends(membership.certain(), answered, sampling)
    return [
        Estimate(reason=_TOO_FEW_PEOPLE)
        if few or not share > 0
        else Estimate.of_fraction(low, share, high)
        for low, share, high, few in zip(
            np.maximum(lows, floors),
            shares,
            np.maximum(highs, ceilings),
            are_few(membership, sampling),
            strict=True,
        )
    ]


def _interval_ends(
    membership: Membership, answered: Floats, sampling: Sampling
) -> tuple[Floats, Floats]:
    """Return the lower and upper ends of each share's score interval.

    `answered` is a one-column array with a row for each pattern: 1 if its people reported a group,
    and 0 if not. With M the mass of the known rows, the variance at a candidate share + t is

        V(t) = Σ (w - share)² + M · (κ·t·(1 - 2·share) - t²)

    times the design effect, where κ = Σ w³ / Σ w². For disclosed rows this gives Wilson's interval.
    """
    is_known = answered[membership.pattern, 0] != 0
    mass = membership.by_pattern(sampling.mass)
    known_mass = mass @ answered
    shares = mass @ membership.weights / known_mass

    # A row's influence is w - share. The last column gives the units' own sizes.
    influences = np.hstack([membership.weights - shares * answered, answered])
    products = sum_products(
        replace(membership, weights=influences), Values(np.zeros(len(is_known))), is_known, sampling
    )
    variances, unit_squares = np.split(np.diag(products.nn), [-1])
    as_counts, known_squares = np.split(mass @ influences**2, [-1])
    design_effect = inflation(
        variance=variances,
        as_counts=as_counts,
        largest=unit_squares / known_squares,
        one_row=known_mass / sampling.headcount(is_known).sum(),
    )
    binomial = design_effect * known_mass
    test = ScoreTest(
        size=np.broadcast_to(known_mass, shares.shape),
        constant=design_effect * as_counts,
        slope=binomial * squares_per_member(membership, sampling) * (1 - 2 * shares),
        curve=-binomial,
        freedom=np.full_like(shares, products.freedom[-1]),
    )
    down, up = test.reach()
    return shares - down, shares + up

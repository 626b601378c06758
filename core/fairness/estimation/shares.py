"""Each group's share of the people whose attribute is known (statistics.md, "Shares")."""

from dataclasses import replace

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.estimate import FEWEST_PEOPLE, Estimate, normal_quantile
from core.fairness.estimation.intervals import ScoreTest, inflation, squares_per_member
from core.fairness.estimation.variance import Values, sum_products
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

_ROUNDING = 1e-9
_FEW = f"The group has fewer than {FEWEST_PEOPLE} people, or noise puts their number that low."


def possible_shares(membership: Membership, sampling: Sampling) -> Floats:
    """The estimates, but none below the share of those who are surely in the group. What that adds
    is taken from the other groups' noisy parts. NaN where the estimate is below zero."""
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
    """Each group's people among these rows. Only randomization makes that uncertain."""
    headcount = sampling.headcount(np.ones(sampling.rows, dtype=bool))
    counts, sure = membership.total(headcount), membership.certain().total(headcount)
    noise = np.maximum(membership.total(headcount, power=2) - counts, 0)  # E[w²] - E[w] for each.
    reach = normal_quantile() * np.sqrt(noise)
    return [
        Estimate(reason=_FEW)
        if few
        else Estimate.of_number(max(count - own, least), max(count, least), count + own)
        for count, own, least, few in zip(
            counts.round(6),
            reach.round(3),
            sure.round(6),
            are_few(membership, sampling),
            strict=True,
        )
    ]


def surely_under(membership: Membership, sampling: Sampling, share: float) -> Bools:
    """By group: its share of these rows is under this one, whatever the noise did."""
    mass = membership.total(sampling.mass)
    squared = sampling.squared_mass(np.ones(sampling.rows, dtype=bool))
    noise = np.maximum(membership.total(squared, power=2) - membership.total(squared), 0)
    return np.asarray(mass + normal_quantile() * np.sqrt(noise) < share * mass.sum())


def are_few(membership: Membership, sampling: Sampling) -> Bools:
    """By group: it has too few people for its share to be shown."""
    headcount = sampling.counts
    if sampling.people is not None:
        headcount = sampling.headcount(np.ones(sampling.rows, dtype=bool))
    people = np.maximum(membership.total(headcount), membership.certain().total(headcount))
    return np.asarray(people <= FEWEST_PEOPLE - 0.5)


def group_shares(membership: Membership, sampling: Sampling) -> list[Estimate]:
    shares = possible_shares(membership, sampling)
    if np.isnan(shares).all():
        return [Estimate(reason="No row's attribute is known.") for _ in shares]
    answered = membership.weights.sum(axis=1, keepdims=True)
    lows, highs = _ends(membership, answered, sampling)
    # The share of those who are surely members is a floor with little error of its own.
    floors, ceilings = _ends(membership.certain(), answered, sampling)
    return [
        Estimate(reason=_FEW) if few or not share > 0 else Estimate.of_fraction(low, share, high)
        for low, share, high, few in zip(
            np.maximum(lows, floors),
            shares,
            np.maximum(highs, ceilings),
            are_few(membership, sampling),
            strict=True,
        )
    ]


def _ends(membership: Membership, answered: Floats, sampling: Sampling) -> tuple[Floats, Floats]:
    """`answered` is each pattern's weight for being in any group: 1, or 0 if it is unknown."""
    known, mass = answered[membership.pattern, 0] != 0, membership.by_pattern(sampling.mass)
    whole = mass @ answered
    shares = mass @ membership.weights / whole

    # A row's influence is w - share. The last column gives the units' own sizes.
    influences = np.hstack([membership.weights - shares * answered, answered])
    products = sum_products(
        replace(membership, weights=influences), Values(np.zeros(len(known))), known, sampling
    )
    variances, unit_squares = np.split(np.diag(products.nn), [-1])
    as_counts, whole_squares = np.split(mass @ influences**2, [-1])
    inflated = inflation(
        variance=variances,
        as_counts=as_counts,
        largest=unit_squares / whole_squares,
        one_row=whole / sampling.headcount(known).sum(),
    )
    binomial = inflated * whole
    test = ScoreTest(
        size=np.broadcast_to(whole, shares.shape),
        constant=inflated * as_counts,
        slope=binomial * squares_per_member(membership, sampling) * (1 - 2 * shares),
        curve=-binomial,
        freedom=np.full_like(shares, products.freedom[-1]),
    )
    down, up = test.reach()
    return shares - down, shares + up

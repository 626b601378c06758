"""Each group's share of the rows whose attribute is known (statistics.md, "Shares")."""

from dataclasses import replace

import numpy as np

from core.fairness.estimate import Estimate
from core.fairness.intervals import ScoreTest, inflation, squares_per_member
from core.fairness.membership.interface import Membership
from core.fairness.products import sum_products
from core.fairness.sampling import Sampling

_ROUNDING = 1e-9
_IMPOSSIBLE = "The group is empty, or noise puts an estimated count below zero."


def group_shares(membership: Membership, sampling: Sampling) -> list[Estimate]:
    known = membership.known
    whole = float(sampling.weighted(known).sum())
    sizes = membership.total(sampling.mass)
    if not whole:
        return [Estimate(reason="No row's attribute is known.") for _ in sizes]
    shares = sizes / whole

    # A row's influence is w - share. The last column, of ones, gives the units' own sizes.
    influences = np.column_stack([membership.weights - shares, np.ones(len(membership.weights))])
    products = sum_products(
        replace(membership, weights=influences), np.zeros(len(known)), known, sampling
    )
    variances, unit_squares = np.split(np.diag(products.nn), [-1])
    as_counts = membership.total(sampling.mass, power=2) - sizes * shares
    inflated = inflation(
        variance=variances,
        as_counts=as_counts,
        largest=unit_squares / whole,
        one_row=whole / sampling.headcount(known).sum(keepdims=True),
    )
    binomial = inflated * whole
    test = ScoreTest(
        size=np.full_like(shares, whole),
        constant=inflated * as_counts,
        slope=binomial * squares_per_member(membership, sampling) * (1 - 2 * shares),
        curve=-binomial,
        freedom=np.full_like(shares, products.freedom[-1]),
    )
    return [
        Estimate.of_fraction(share - down, share, share + up)
        if _ROUNDING < share < 1 + _ROUNDING
        else Estimate(reason=_IMPOSSIBLE)
        for share, down, up in zip(shares, *test.reach(), strict=True)
    ]

"""The sums of squares that every variance is made from (statistics.md, "The variance")."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import scipy

from core.arrays import Bools, Floats
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling, Units

_HELD_TOTALS = 2_000_000
"""Units times groups that are added up at a time, which bounds the memory."""


@dataclass(frozen=True)
class Products:
    """Sums over the units, by pair of groups. A unit has N = Σ s·w and Y = Σ s·w·v for each group.

    A unit is a cluster, or failing that a person, or failing that a row.
    """

    nn: Floats
    ny: Floats
    yy: Floats
    freedom: Floats
    """By group: the degrees of freedom of its variance. Infinite for independent rows of
    equal weight."""
    bessel: Floats
    """By group: what m / (m - 1) leaves uncorrected, for a group that is in few of the m units."""

    def about(self, means: Floats) -> Floats:
        """Σ d·dᵀ, where d = Y - mean · N is a unit's distance from these means."""
        cross = means[:, None] * self.ny
        return np.asarray(self.yy - cross - cross.T + np.outer(means, means) * self.nn)


def sum_products(
    membership: Membership, values: Floats, among: Bools, sampling: Sampling
) -> Products:
    weights, squared = membership.weights, sampling.squared_mass(among)
    groups = weights.shape[1]
    if not sampling.units:
        nn, ny, yy = (
            (weights.T * membership.by_pattern(own)) @ weights
            for own in (squared, squared * values, squared * values**2)
        )
        if sampling.is_plain:
            return Products(nn, ny, yy, np.full(groups, np.inf), np.ones(groups))
        absolute_sizes = membership.by_pattern(sampling.weighted(among)) @ np.abs(weights)
        units = _effective_units(membership, among, sampling, absolute_sizes, np.diag(nn))
        return Products(nn, ny, yy, units - 1, np.ones(groups))

    mass, coarsest = sampling.weighted(among), sampling.units[0]
    terms = [_over_units(own, membership, mass, mass * values) for own in sampling.units]
    squares = sum(own.factor * term for own, (term, _) in zip(sampling.units, terms, strict=True))
    nn, ny, _, yy = (block for half in np.vsplit(squares, 2) for block in np.hsplit(half, 2))
    squared_sizes, absolute_sizes = np.diag(terms[0][0])[:groups], terms[0][1]
    units = _effective_units(membership, among, sampling, absolute_sizes, squared_sizes)
    bessel = np.maximum(units / np.maximum(units - 1, 1) / coarsest.factor, 1)
    return Products(nn, ny, yy, units - 1, bessel)


def _effective_units(
    membership: Membership,
    among: Bools,
    sampling: Sampling,
    absolute_sizes: Floats,
    squared_sizes: Floats,
) -> Floats:
    """Kish's (ΣN)² / ΣN², for the units that the group's true members are in.

    Noise gives every unit a size, so it is taken out of ΣN²: a person's w² has a mean of w plus
    the noise's variance. That is itself noisy, and is capped by the count with the noise left in.
    """
    squared = sampling.squared_mass(among)
    noise = membership.total(squared, power=2) - membership.total(squared)
    sizes = membership.total(sampling.weighted(among))
    return np.minimum(
        sizes**2 / np.maximum(squared_sizes - noise, 1e-100),
        absolute_sizes**2 / np.maximum(squared_sizes, 1e-100),
    )


def _over_units(
    units: Units, membership: Membership, sizes: Floats, totals: Floats
) -> tuple[Floats, Floats]:
    """Σ [N Y]·[N Y]ᵀ, and Σ |N|."""
    rows, starts = units.members.indices, units.members.indptr
    patterns, groups = membership.weights.shape
    by_unit_and_pattern = [
        scipy.sparse.csr_array(
            (own[rows], membership.pattern[rows], starts), shape=(len(starts) - 1, patterns)
        )
        for own in (sizes, totals)
    ]
    squares, absolute_sizes = np.zeros((2 * groups, 2 * groups)), np.zeros(groups)
    edges = [*range(0, len(starts) - 1, _HELD_TOTALS // groups), len(starts) - 1]
    for first, last in pairwise(edges):
        block = [np.asarray(own[first:last] @ membership.weights) for own in by_unit_and_pattern]
        both = np.hstack(block)
        squares += both.T @ both
        absolute_sizes += np.abs(both[:, :groups]).sum(axis=0)
    return squares, absolute_sizes

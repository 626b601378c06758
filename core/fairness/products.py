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

    def about(self, means: Floats) -> Floats:
        """Σ d·dᵀ, where d = Y - mean · N is a unit's distance from these means."""
        cross = means[:, None] * self.ny
        return np.asarray(self.yy - cross - cross.T + np.outer(means, means) * self.nn)


def sum_products(
    membership: Membership, values: Floats, among: Bools, sampling: Sampling
) -> Products:
    groups = membership.weights.shape[1]
    if not sampling.units:
        weights, squared = membership.weights, sampling.squared_mass(among)
        nn, ny, yy = (
            (weights.T * membership.by_pattern(own)) @ weights
            for own in (squared, squared * values, squared * values**2)
        )
        if sampling.is_plain:
            return Products(nn, ny, yy, np.full(groups, np.inf))
        absolute_sizes = membership.by_pattern(sampling.weighted(among)) @ np.abs(weights)
        return Products(nn, ny, yy, _freedom(absolute_sizes, np.diag(nn)))

    mass = sampling.weighted(among)
    terms = [_over_units(units, membership, mass, mass * values) for units in sampling.units]
    squares = sum(units.factor * own for units, (own, _) in zip(sampling.units, terms, strict=True))
    nn, ny, _, yy = (block for half in np.vsplit(squares, 2) for block in np.hsplit(half, 2))
    coarsest_squares, absolute_sizes = terms[0]
    return Products(nn, ny, yy, _freedom(absolute_sizes, np.diag(coarsest_squares)[:groups]))


def _freedom(absolute_sizes: Floats, squared_sizes: Floats) -> Floats:
    """Kish's effective number of units, (Σ|N|)² / ΣN², less one for the mean."""
    return np.asarray(absolute_sizes**2 / np.maximum(squared_sizes, 1e-300) - 1)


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

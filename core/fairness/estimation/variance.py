"""The sums of squares that every variance is made from (statistics.md, "The variance")."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import scipy

from core.arrays import Bools, Floats
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling, Units

_HELD_TOTALS = 2_000_000
"""Units times groups that are added up at a time, which bounds the memory."""


@dataclass(frozen=True)
class Values:
    """The value that is averaged: v = by_row · by_group."""

    by_row: Floats
    by_group: Floats | Literal[1] = 1
    """By pattern and group, for a value that depends on which group the row is in."""

    def weights(self, membership: Membership) -> Floats:
        is_alike = isinstance(self.by_group, int)
        return membership.weights if is_alike else membership.weights * self.by_group

    def total(self, membership: Membership, mass: Floats, *, w: int, v: int) -> Floats:
        """For each group: Σ mass · weight · value, with those two raised to these powers."""
        by_pattern = membership.by_pattern(mass * self.by_row**v)
        if isinstance(self.by_group, int):
            return np.asarray(by_pattern @ membership.powers(w))
        return np.asarray(by_pattern @ (membership.powers(w) * self.by_group**v))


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
    membership: Membership, values: Values, among: Bools, sampling: Sampling
) -> Products:
    weights, squared = membership.weights, sampling.squared_mass(among)
    groups, valued = weights.shape[1], values.weights(membership)
    if not sampling.units:
        nn, ny, yy = (
            (left.T * membership.by_pattern(squared * values.by_row**power)) @ right
            for power, (left, right) in enumerate(
                [(weights, weights), (weights, valued), (valued, valued)]
            )
        )
        if sampling.is_plain:
            return Products(nn, ny, yy, np.full(groups, np.inf), np.ones(groups))
        absolute_sizes = membership.by_pattern(sampling.weighted(among)) @ np.abs(weights)
        units = _effective_units(membership, among, sampling, absolute_sizes, np.diag(nn))
        return Products(nn, ny, yy, units - 1, np.ones(groups))

    mass, coarsest = sampling.weighted(among), sampling.units[0]
    terms = [_over_units(own, membership, mass, values) for own in sampling.units]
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
    units: Units, membership: Membership, mass: Floats, values: Values
) -> tuple[Floats, Floats]:
    """Σ [N Y]·[N Y]ᵀ, and Σ |N|."""
    rows, starts = units.members.indices, units.members.indptr
    patterns, groups = membership.weights.shape
    by_unit_and_pattern = [
        scipy.sparse.csr_array(
            (own[rows], membership.pattern[rows], starts), shape=(len(starts) - 1, patterns)
        )
        for own in (mass, mass * values.by_row)
    ]
    squares, absolute_sizes = np.zeros((2 * groups, 2 * groups)), np.zeros(groups)
    tables = (membership.weights, values.weights(membership))
    edges = [*range(0, len(starts) - 1, _HELD_TOTALS // groups), len(starts) - 1]
    for first, last in pairwise(edges):
        block = [
            np.asarray(own[first:last] @ table)
            for own, table in zip(by_unit_and_pattern, tables, strict=True)
        ]
        both = np.hstack(block)
        squares += both.T @ both
        absolute_sizes += np.abs(both[:, :groups]).sum(axis=0)
    return squares, absolute_sizes

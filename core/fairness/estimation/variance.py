"""The sums of squares that every variance is made from (statistics.md, "The variance").

This is the linearized variance of a ratio, as in survey sampling. A row has a value v, a mass s
(its sampling weight times the number of identical people that it stands for), and for each group a
membership weight w, whose expectation is 1 for a member and 0 otherwise. The weight is noisy for
people who reported their group with random noise added for privacy. Rows that share a *pattern*
have the same w.

A *unit* is what was sampled independently: a cluster, or failing that a person, or failing that a
row. For each group, a unit has the size N = Σ s·w and the total Y = Σ s·w·v.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import numpy as np
import scipy

from core.arrays import Bools, Floats
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling, Units

_MAX_TOTALS_IN_MEMORY = 2_000_000
"""The most units times groups that are added up at a time, which bounds the memory."""


@dataclass(frozen=True)
class Values:
    """The value v that is averaged, as the product of two factors: `by_row` · `by_group`."""

    by_row: Floats
    """One number for each row. Usually this is the whole value."""
    by_group: Floats | Literal[1] = 1
    """A factor for a value that depends on which group the row is truly in, or else 1. It has a row
    for each pattern and a column for each group."""

    def weights(self, membership: Membership) -> Floats:
        """Return the membership weights times `by_group`, with a row for each pattern."""
        is_alike = isinstance(self.by_group, int)
        return membership.weights if is_alike else membership.weights * self.by_group

    def total(self, membership: Membership, mass: Floats, *, w: int, v: int) -> Floats:
        """Return each group's Σ mass · weight^w · value^v. Here `w` and `v` are the two powers."""
        by_pattern = membership.by_pattern(mass * self.by_row**v)
        if isinstance(self.by_group, int):
            return np.asarray(by_pattern @ membership.powers(w))
        return np.asarray(by_pattern @ (membership.powers(w) * self.by_group**v))


@dataclass(frozen=True)
class Products:
    """The sums, over the units, of the products of their sizes N and totals Y.

    Each matrix has a row and a column for each group. With m clusters or people, it includes the
    factor m / (m - 1).
    """

    nn: Floats
    """The products of sizes with sizes, Σ N·Nᵀ."""
    ny: Floats
    """The products of sizes with totals, Σ N·Yᵀ."""
    yy: Floats
    """The products of totals with totals, Σ Y·Yᵀ."""
    freedom: Floats
    """The degrees of freedom of each group's variance. They are infinite for independent rows of
    equal weight."""
    bessel: Floats
    """Each group's further Bessel factor: what m / (m - 1) leaves uncorrected if the group is in
    few of the m units."""

    def about(self, means: Floats) -> Floats:
        """Return Σ d·dᵀ, where d = Y - mean · N is a unit's residual about these means."""
        cross = means[:, None] * self.ny
        return np.asarray(self.yy - cross - cross.T + np.outer(means, means) * self.nn)


def sum_products(
    membership: Membership, values: Values, among: Bools, sampling: Sampling
) -> Products:
    """Add up the products of the units' sizes and totals, over the rows in `among`."""
    if sampling.units:
        return _products_of_related_rows(membership, values, among, sampling)
    return _products_of_independent_rows(membership, values, among, sampling)


def _products_of_independent_rows(
    membership: Membership, values: Values, among: Bools, sampling: Sampling
) -> Products:
    """Add up the products where each row is a unit, which can be done pattern by pattern."""
    weights, value_weights = membership.weights, values.weights(membership)
    groups = weights.shape[1]
    squared_mass = sampling.squared_mass(among)

    def product(left: Floats, right: Floats, power: int) -> Floats:
        by_pattern = membership.by_pattern(squared_mass * values.by_row**power)
        return np.asarray((left.T * by_pattern) @ right)

    nn = product(weights, weights, power=0)
    ny = product(weights, value_weights, power=1)
    yy = product(value_weights, value_weights, power=2)
    if sampling.is_plain:
        return Products(nn, ny, yy, np.full(groups, np.inf), np.ones(groups))
    absolute_sizes = membership.by_pattern(sampling.weighted(among)) @ np.abs(weights)
    units = _effective_units(membership, among, sampling, absolute_sizes, np.diag(nn))
    return Products(nn, ny, yy, units - 1, np.ones(groups))


def _products_of_related_rows(
    membership: Membership, values: Values, among: Bools, sampling: Sampling
) -> Products:
    """Add up the products where the units are people or clusters.

    If people cross clusters, there is a term for each of three divisions of the rows, and the last
    is subtracted (Cameron, Gelbach and Miller, 2011). The coarsest gives the degrees of freedom.
    """
    mass = sampling.weighted(among)
    divisions = sampling.units
    terms = [_over_units(division, membership, mass, values) for division in divisions]
    squares = sum(
        division.factor * term for division, (term, _) in zip(divisions, terms, strict=True)
    )
    nn, ny, _, yy = (block for half in np.vsplit(squares, 2) for block in np.hsplit(half, 2))
    coarsest_squares, absolute_sizes = terms[0]
    squared_sizes = np.diag(coarsest_squares)[: len(nn)]
    units = _effective_units(membership, among, sampling, absolute_sizes, squared_sizes)
    bessel = np.maximum(units / np.maximum(units - 1, 1) / divisions[0].factor, 1)
    return Products(nn, ny, yy, units - 1, bessel)


def _effective_units(
    membership: Membership,
    among: Bools,
    sampling: Sampling,
    absolute_sizes: Floats,
    squared_sizes: Floats,
) -> Floats:
    """Return the effective number of units that hold each group's true members.

    It is (Σ N)² / Σ N² (Kish, 1965), where `squared_sizes` is Σ N². Randomization gives a size even
    to units with no member, so its variance is taken out of Σ N²: a person's w² has a mean of w
    plus the noise's variance. The result is itself noisy, so it is capped by (Σ |N|)² / Σ N², which
    leaves the noise in. `absolute_sizes` is Σ |N|.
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
    """Return Σ [N Y]·[N Y]ᵀ over the units, and each group's Σ |N|.

    [N Y] is a unit's sizes in all the groups, followed by its totals.
    """
    rows, starts = units.members.indices, units.members.indptr
    patterns, groups = membership.weights.shape
    by_unit_and_pattern = [
        scipy.sparse.csr_array(
            (by_row[rows], membership.pattern[rows], starts), shape=(len(starts) - 1, patterns)
        )
        for by_row in (mass, mass * values.by_row)
    ]
    squares, absolute_sizes = np.zeros((2 * groups, 2 * groups)), np.zeros(groups)
    tables = (membership.weights, values.weights(membership))
    edges = [*range(0, len(starts) - 1, _MAX_TOTALS_IN_MEMORY // groups), len(starts) - 1]
    for first, last in pairwise(edges):
        block = [
            np.asarray(sums[first:last] @ table)
            for sums, table in zip(by_unit_and_pattern, tables, strict=True)
        ]
        both = np.hstack(block)
        squares += both.T @ both
        absolute_sizes += np.abs(both[:, :groups]).sum(axis=0)
    return squares, absolute_sizes

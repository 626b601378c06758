"""Merge rows that are alike, so that large tables are measured quickly.

A *cell* is a number that encodes all that a measure needs of a row, such as its label and decision.
People may report their group with random noise added for privacy, so a row has a *membership
weight* for each group, whose expectation is 1 for a member and 0 otherwise. Rows with the same
membership weights share a *pattern*.

Rows of one *kind* share both cell and pattern. They can be replaced by one row with a *count*, the
number of identical rows that it stands for. A row's *mass* is its sampling weight times its count.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from core.arrays import Array, Bools, Ints
from core.fairness.estimation.means import Means, group_means
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

_MAX_KINDS_PER_ROW = 4
"""The number of possible kinds for each row, above which the kinds that occur are found by sorting.
Counting every possible kind is quicker, until they far outnumber the rows."""
_FEW_KINDS = 100_000
"""The number of possible kinds that is quick to count, however few rows there are."""


@dataclass(frozen=True)
class Cells:
    """Rows, merged where that is possible, with their groups, their sampling and their cells."""

    membership: Membership
    sampling: Sampling
    codes: Ints
    """For each row, its cell: a number from 0."""

    @classmethod
    def of(cls, membership: Membership, sampling: Sampling, codes: Ints) -> Self:
        """Merge the rows that agree in pattern and cell, unless people or clusters link the rows.

        If every row has a different pattern, rows merge when they share a cell and a
        *neighbourhood*, which means that their membership weights nearly agree.
        """
        if not sampling.independent:
            return cls(membership, sampling, codes)
        cell_count = int(codes.max(initial=0)) + 1
        neighbourhood = membership.neighbourhood
        pattern = membership.pattern if neighbourhood is None else neighbourhood[membership.pattern]
        kinds = pattern * np.intp(cell_count) + codes
        original_kinds = None
        if (
            kinds.max(initial=0) > _MAX_KINDS_PER_ROW * len(kinds) + _FEW_KINDS
            or neighbourhood is not None
        ):
            original_kinds, kinds = np.unique(kinds, return_inverse=True)
        counts = np.bincount(kinds, sampling.counts)
        occurring = np.flatnonzero(counts)
        merged = Sampling(len(occurring), counts=counts[occurring])
        if sampling.weights is not None:
            mass = sampling.weighted(np.ones(sampling.rows))
            sums = (
                np.bincount(kinds, summands)[occurring]
                for summands in (mass, mass * sampling.weights)
            )
            merged = _with_same_sums(counts[occurring], *sums)
            occurring = np.tile(occurring, 2)  # Each kind has become two rows.
        pattern, codes = np.divmod(
            occurring if original_kinds is None else original_kinds[occurring], cell_count
        )
        if neighbourhood is not None:
            return cls(_averaged(membership, sampling, kinds).take(occurring), merged, codes)
        return cls(replace(membership, pattern=pattern), merged, codes)

    def rates(self, hits: Bools, among: Bools | None = None) -> Means:
        """Return each group's share of rows that are marked in `hits`, out of those in `among`.

        Both masks have an entry for each merged row.
        """
        return group_means(self.membership, hits, among, self.sampling)


def _averaged(membership: Membership, sampling: Sampling, kinds: Ints) -> Membership:
    """Return a membership with one pattern for each kind, which has its rows' mean weights.

    The means are weighted by mass, so every group's total stays as it was.
    """
    mass, count = sampling.weighted(np.ones(sampling.rows)), int(kinds.max(initial=-1)) + 1
    shares = mass / np.maximum(np.bincount(kinds, mass), 1e-300)[kinds]
    means = scipy.sparse.csr_array(
        (shares, (kinds, membership.pattern)), shape=(count, len(membership.weights))
    )
    return Membership(
        np.arange(count),
        means @ membership.weights,
        means @ membership.likelihood,
        np.zeros(count, dtype=np.int64),
        means @ membership.unknown_weights,
    )


def _with_same_sums(counts: Array, masses: Array, squares: Array) -> Sampling:
    """Return two rows for each kind, which together have its count, Σ weight and Σ weight².

    `masses` has each kind's sum of sampling weights, and `squares` its sum of their squares.
    Estimates depend on the sampling weights only through these two sums. The first row has all the
    mass, and the second has a weight of zero and the rest of the count.
    """
    weights = squares / masses
    first_counts = np.minimum(masses / weights, counts)
    return Sampling(
        2 * len(counts),
        weights=np.concatenate([weights, np.zeros(len(counts))]),
        counts=np.concatenate([first_counts, counts - first_counts]),
    )

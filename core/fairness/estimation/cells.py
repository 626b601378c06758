"""Rows that fall into a few kinds, so that those of one kind can be measured together."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from core.arrays import Array, Bools, Ints
from core.fairness.estimation.means import Means, group_means
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

_KINDS_A_ROW, _FEW_KINDS = 4, 100_000
"""Counting every possible kind is quicker than sorting, until they far outnumber the rows."""


@dataclass(frozen=True)
class Cells:
    membership: Membership
    sampling: Sampling
    codes: Ints
    """By row: its cell, a number from 0."""

    @classmethod
    def of(cls, membership: Membership, sampling: Sampling, codes: Ints) -> Self:
        """Independent rows that agree in pattern and cell become one row with a count. Where
        patterns have neighbourhoods, agreeing in that is enough."""
        if not sampling.independent:
            return cls(membership, sampling, codes)
        cells, near = int(codes.max(initial=0)) + 1, membership.neighbourhood
        pattern = membership.pattern if near is None else near[membership.pattern]
        kinds, names = pattern * np.intp(cells) + codes, None
        if kinds.max(initial=0) > _KINDS_A_ROW * len(kinds) + _FEW_KINDS or near is not None:
            names, kinds = np.unique(kinds, return_inverse=True)
        counts = np.bincount(kinds, sampling.counts)
        occurring = np.flatnonzero(counts)
        merged = Sampling(len(occurring), counts=counts[occurring])
        if sampling.weights is not None:
            mass = sampling.weighted(np.ones(sampling.rows))
            sums = (np.bincount(kinds, own)[occurring] for own in (mass, mass * sampling.weights))
            merged, occurring = _with_same_sums(counts[occurring], *sums), np.tile(occurring, 2)
        pattern, codes = np.divmod(occurring if names is None else names[occurring], cells)
        if near is not None:
            return cls(_averaged(membership, sampling, kinds).take(occurring), merged, codes)
        return cls(replace(membership, pattern=pattern), merged, codes)

    def rates(self, hits: Bools, among: Bools | None = None) -> Means:
        return group_means(self.membership, hits, among, self.sampling)


def _averaged(membership: Membership, sampling: Sampling, kinds: Ints) -> Membership:
    """A pattern for each kind, with its rows' mean weights. Every total stays exactly as it was."""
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
    """Two rows for each kind, with its count, Σ weight and Σ weight². Estimates use no more of
    the weights than those. The first row has all the mass, and the second the rest of the count."""
    weights = squares / masses
    weighty = np.minimum(masses / weights, counts)
    return Sampling(
        2 * len(counts),
        weights=np.concatenate([weights, np.zeros(len(counts))]),
        counts=np.concatenate([weighty, counts - weighty]),
    )

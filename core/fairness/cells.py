"""Rows that fall into a few kinds, so that those of one kind can be measured together."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from core.arrays import Array, Bools, Ints
from core.fairness.means import Means, group_means
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling


@dataclass(frozen=True)
class Cells:
    membership: Membership
    sampling: Sampling
    codes: Ints
    """By row: its cell, a number from 0."""

    @classmethod
    def of(cls, membership: Membership, sampling: Sampling, codes: Ints) -> Self:
        """Independent rows that agree in pattern and cell become one row with a count."""
        if not sampling.independent:
            return cls(membership, sampling, codes)
        cells = int(codes.max(initial=0)) + 1
        kinds = membership.pattern * np.intp(cells) + codes
        counts = np.bincount(kinds, sampling.counts)
        occurring = np.flatnonzero(counts)
        merged = Sampling(len(occurring), counts=counts[occurring])
        if sampling.weights is not None:
            mass = sampling.weighted(np.ones(sampling.rows))
            sums = (np.bincount(kinds, own)[occurring] for own in (mass, mass * sampling.weights))
            merged, occurring = _with_same_sums(counts[occurring], *sums), np.tile(occurring, 2)
        pattern, codes = np.divmod(occurring, cells)
        return cls(replace(membership, pattern=pattern), merged, codes)

    def rates(self, hits: Bools, among: Bools | None = None) -> Means:
        return group_means(self.membership, hits, among, self.sampling)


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

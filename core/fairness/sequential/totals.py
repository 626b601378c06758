"""Sums from which the groups' rates follow. Those of independent batches add up (statistics.md,
"Monitors")."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import scipy

from core.arrays import Bools, Floats, Ints
from core.fairness.estimation.intervals import ScoreTest
from core.fairness.estimation.means import Means, has_enough_people
from core.fairness.estimation.variance import Values, sum_products
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.target import EVERYONE, Labels

_VECTORS, _MATRICES = 7, 3
_TAIL = 3.0
"""Few clusters give heavy tails. Variances are scaled to match them this many errors out."""


@dataclass(frozen=True)
class Totals:
    """Of the favorable decision. `sums` may have more axes in front, such as one for batches."""

    sums: Floats
    """Seven vectors and then three matrices, as rows. There is a column for each group."""

    @classmethod
    def of(cls, grouped: GroupedDecisions, labels: Labels) -> Self:
        membership, sampling = grouped.membership, grouped.sampling
        among = np.isin(EVERYONE, labels)[grouped.labels]
        values = Values(1.0 * (among & (grouped.decisions == grouped.positive_is_favorable)))
        if (chances := grouped.chances) is not None:
            values = Values(1.0 * among, chances if grouped.positive_is_favorable else 1 - chances)
        mass, headcount = sampling.weighted(among), sampling.headcount(among)
        squared, products = (
            sampling.squared_mass(among),
            sum_products(membership, values, among, sampling),
        )
        spread = 1.0
        if clusters := sampling.count_clusters():
            spread = (scipy.special.stdtrit(clusters - 1, scipy.special.ndtr(_TAIL)) / _TAIL) ** 2
        vectors = [
            membership.total(mass),
            values.total(membership, mass, w=1, v=1),
            membership.total(headcount),
            membership.total(headcount, power=2),
            membership.total(squared),
            membership.total(squared, power=2),
            membership.total(squared, power=3),
        ]
        matrices = (spread * own for own in (products.nn, products.ny, products.yy))
        return cls(np.vstack([*vectors, *matrices]))

    @staticmethod
    def shape(groups: int) -> tuple[int, int]:
        return _VECTORS + _MATRICES * groups, groups

    def among_groups(self, places: Ints, groups: int) -> "Totals":
        """With its groups at these places among more, whose sums are zero."""
        wider = np.zeros((*self.sums.shape[:-2], *self.shape(groups)))
        rows = _VECTORS + groups * np.arange(_MATRICES)[:, None] + places
        wider[..., np.append(np.arange(_VECTORS), rows)[:, None], places] = self.sums
        return Totals(wider)

    @property
    def mass(self) -> Floats:
        """Σ s·w."""
        return self.sums[..., 0, :]

    @property
    def hits(self) -> Floats:
        """Σ s·w·v."""
        return self.sums[..., 1, :]

    @property
    def squares(self) -> Floats:
        """Σ s²·w². Mass² over this is how many disclosed people a group's rate is worth."""
        return self.sums[..., 5, :]

    @property
    def products(self) -> list[Floats]:
        """`nn`, `ny` and `yy` of `Products`."""
        return np.split(self.sums[..., _VECTORS:, :], _MATRICES, axis=-2)

    def rates(self, repeats: float = 1) -> Means:
        """With Wilson's and Fieller's terms, as in `group_means`. `repeats` scales variances."""
        mass, hits, people, people_variance, firsts, squares, cubes = self.sums[:_VECTORS]
        per_member = np.maximum(cubes / np.maximum(squares, 1e-300), 1)
        noise, binomial = repeats * (squares - per_member * firsts), repeats * per_member * firsts
        enough: Bools = has_enough_people(people, people_variance, mass, noise)
        divisor = np.where(enough, mass, 1)
        rate = hits / divisor
        nn, ny, yy = (repeats * own for own in self.products)
        cross = rate[:, None] * ny
        about = yy - cross - cross.T + np.outer(rate, rate) * nn
        test = ScoreTest(
            mass,
            constant=np.diag(about),
            slope=-2 * (np.diag(ny) - rate * np.diag(nn)) + binomial * (1 - 2 * rate),
            curve=noise - binomial,
            freedom=np.full(len(mass), np.inf),
        )
        return Means(rate, about / np.outer(divisor, divisor), people, enough, test, is_rate=True)

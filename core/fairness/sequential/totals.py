"""Sums from which the groups' rates follow (statistics.md, "Monitors").

The sums of independent batches add up, so a monitor can pool batches without keeping their rows.

In the formulas, s is a row's sampling weight times the number of identical people that it stands
for. Its value v is 1 if it got the *favorable* decision, the one that people want. Its membership
weight w has expectation 1 if it is in the group, and 0 if not. That weight is noisy if the person
randomized their reported group for privacy.
"""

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

_VECTORS = 7
"""The number of sums that are kept for each group. `Totals.sums` lists them."""
_MATRICES = 3
"""The number of sums that are kept for each pair of groups. `Totals.products` lists them."""
_TAIL = 3.0
"""The number of standard errors out at which a normal tail is made to match Student's, by scaling
the variances. Few clusters give heavy tails, and an alarm depends on the tail."""


@dataclass(frozen=True)
class Totals:
    """The sums behind each group's rate of the favorable decision, and behind its variance."""

    sums: Floats
    """An array with a column for each group. It may have more axes in front, such as one for
    batches.

    Its first seven rows are Σ s·w, Σ s·w·v, the estimated number of people, that number's variance,
    Σ s²·w, Σ s²·w² and Σ s²·w³. The rows of the three matrices of `products` follow.
    """

    @classmethod
    def of(cls, grouped: GroupedDecisions, labels: Labels) -> Self:
        """Add up one batch's sums, over the rows that have one of these labels."""
        membership, sampling = grouped.membership, grouped.sampling
        among = np.isin(EVERYONE, labels)[grouped.labels]
        if (chances := grouped.chances) is None:
            is_favored = grouped.decisions == grouped.positive_is_favorable
            values = Values((among & is_favored).astype(np.float64))
        else:
            favorable_chances = chances if grouped.positive_is_favorable else 1 - chances
            values = Values(among.astype(np.float64), favorable_chances)
        mass, headcount = sampling.weighted(among), sampling.headcount(among)
        squared_mass = sampling.squared_mass(among)
        products = sum_products(membership, values, among, sampling)
        tail_factor = 1.0
        if clusters := sampling.count_clusters():
            tail_factor = (
                scipy.special.stdtrit(clusters - 1, scipy.special.ndtr(_TAIL)) / _TAIL
            ) ** 2
        vectors = [
            membership.total(mass),
            values.total(membership, mass, w=1, v=1),
            membership.total(headcount),
            membership.total(headcount, power=2),
            membership.total(squared_mass),
            membership.total(squared_mass, power=2),
            membership.total(squared_mass, power=3),
        ]
        matrices = (tail_factor * matrix for matrix in (products.nn, products.ny, products.yy))
        return cls(np.vstack([*vectors, *matrices]))

    @staticmethod
    def shape(groups: int) -> tuple[int, int]:
        """Return the shape of one batch's `sums`, for this many groups."""
        return _VECTORS + _MATRICES * groups, groups

    def among_groups(self, indices: Ints, groups: int) -> "Totals":
        """Return these sums within a longer list of `groups` groups, whose other sums are zero.

        `indices` has the position of each present group in that list.
        """
        wider = np.zeros((*self.sums.shape[:-2], *self.shape(groups)))
        rows = _VECTORS + groups * np.arange(_MATRICES)[:, None] + indices
        wider[..., np.append(np.arange(_VECTORS), rows)[:, None], indices] = self.sums
        return Totals(wider)

    @property
    def mass(self) -> Floats:
        """Return each group's estimated size, Σ s·w."""
        return self.sums[..., 0, :]

    @property
    def hits(self) -> Floats:
        """Return each group's estimated total of favorable decisions, Σ s·w·v."""
        return self.sums[..., 1, :]

    @property
    def squares(self) -> Floats:
        """Return each group's Σ s²·w².

        `mass` squared over this is the group's effective size: how many people of equal weight,
        with no noise in their group, would give the same precision.
        """
        return self.sums[..., 5, :]

    @property
    def products(self) -> list[Floats]:
        """Return Σ N·Nᵀ, Σ N·Yᵀ and Σ Y·Yᵀ, each with a row and a column for each group.

        The sums are over independent units, such as people or clusters. A unit has N = Σ s·w and
        Y = Σ s·w·v for each group.
        """
        return np.split(self.sums[..., _VECTORS:, :], _MATRICES, axis=-2)

    def rates(self, repeats: float = 1) -> Means:
        """Return each group's rate, with a score interval that has Wilson's and Fieller's terms.

        It is the interval of `group_means` (statistics.md, "The interval of a mean"). `repeats`
        multiplies the variances, to allow for people who are in that many of the pooled batches.
        """
        # `firsts`, `squares` and `cubes` are Σ s²·w, Σ s²·w² and Σ s²·w³.
        mass, hits, people, people_variance, firsts, squares, cubes = self.sums[:_VECTORS]
        squares_per_member = np.maximum(cubes / np.maximum(squares, 1e-300), 1)
        noise = repeats * (squares - squares_per_member * firsts)  # What randomization adds.
        binomial = repeats * squares_per_member * firsts  # The size of Wilson's term.
        enough: Bools = has_enough_people(people, people_variance, mass, noise)
        divisor = np.where(enough, mass, 1)
        rate = hits / divisor
        size_by_size, size_by_total, total_by_total = (repeats * matrix for matrix in self.products)
        cross = rate[:, None] * size_by_total
        residual_squares = total_by_total - cross - cross.T + np.outer(rate, rate) * size_by_size
        test = ScoreTest(
            mass,
            constant=np.diag(residual_squares),
            slope=-2 * (np.diag(size_by_total) - rate * np.diag(size_by_size))
            + binomial * (1 - 2 * rate),
            curve=noise - binomial,
            freedom=np.full(len(mass), np.inf),
        )
        return Means(
            rate, residual_squares / np.outer(divisor, divisor), people, enough, test, is_rate=True
        )

"""Each group's rate as a ratio of weighted sums, with a score interval."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import NormalDist
from typing import Self

import numpy as np

from core.arrays import Bools, Floats
from core.datasets.binary import SMALLEST_CELL
from core.fairness.estimate import Estimate
from core.fairness.weights import CELLS, Weighted

_SIZE_TO_ERROR = 2.2
"""A group has a rate if its size is this many standard errors above zero: 5 disclosed rows."""


def quantile(comparisons: float = 1) -> float:
    """The normal quantile for 95% intervals that hold over that many comparisons at once."""
    return NormalDist().inv_cdf(1 - 0.025 / max(comparisons, 1))


def _reach(leading: Floats, slope: Floats, constant: Floats) -> tuple[Floats, Floats]:
    """The distances to the two roots of leading · t² = slope · t + constant, and at most 1."""
    bounded = leading > 0
    leading = np.where(bounded, leading, 1)
    root = np.sqrt(slope**2 + 4 * leading * constant)
    down, up = (root - slope) / (2 * leading), (root + slope) / (2 * leading)
    return np.where(bounded, np.minimum(down, 1), 1), np.where(bounded, np.minimum(up, 1), 1)


@dataclass(frozen=True)
class Rates:
    """For each group: hits / (hits + misses), where both are sums of weights."""

    hits: Floats
    misses: Floats
    hit_products: Floats
    """Σ w wᵀ over the hits."""
    miss_products: Floats
    skew: Floats
    """How much Σ w² grows with each true member: 1 for disclosed rows."""
    rows: float

    @property
    def size(self) -> Floats:
        return self.hits + self.misses

    @cached_property
    def measurable(self) -> Bools:
        error = np.sqrt(np.diag(self.hit_products + self.miss_products))
        return (self.size > _SIZE_TO_ERROR * error) & (self.size > SMALLEST_CELL - 0.5)

    @cached_property
    def unclipped(self) -> Floats:
        return self.hits / np.where(self.measurable, self.size, 1)

    @property
    def value(self) -> Floats:
        return np.clip(self.unclipped, 0, 1)

    @property
    def possible(self) -> Bools:
        """False where noise has put the count of hits or of misses below zero."""
        return np.abs(self.unclipped - self.value) < 1e-9

    @cached_property
    def covariance(self) -> Floats:
        """The delta method's: each row's influence is (hit - rate) · w / Σ w."""
        size = np.where(self.measurable, self.size, 1)
        hit, miss = (1 - self.value) / size, self.value / size
        return self.hit_products * np.outer(hit, hit) + self.miss_products * np.outer(miss, miss)

    @property
    def correlation(self) -> Floats:
        error = np.sqrt(np.diag(self.covariance))
        return np.asarray(self.covariance / np.maximum(np.outer(error, error), 1e-300)).clip(-1, 1)

    def reach(self, z: float) -> tuple[Floats, Floats]:
        """How far each interval extends below and above the rate.

        It holds every r with (hits - r · size)² ≤ z² V(r), where V is the variance if r were
        true. That is Wilson's interval for disclosed rows, and Fieller's where noise dominates.
        """
        hit_squares, miss_squares = np.diag(self.hit_products), np.diag(self.miss_products)
        size, rate = self.size, self.unclipped
        # With r = rate + t, V = constant + slope · t + curve · t².
        constant = hit_squares * (1 - rate) ** 2 + miss_squares * rate**2
        slope = 2 * (miss_squares * rate - hit_squares * (1 - rate))
        slope += self.skew * size * (1 - 2 * rate)
        curve = hit_squares + miss_squares - 2 * self.skew * size
        return _reach(size**2 / z**2 - curve, slope, constant)

    def estimates(self, people: str = "people") -> list[Estimate]:
        down, up = self.reach(quantile())
        found = []
        for group, value in enumerate(self.value):
            if not self.measurable[group]:
                found.append(Estimate(reason=f"The group has too few {people} to measure."))
            elif not self.possible[group]:
                end = f"below {up[group]:.0%}" if value == 0 else f"above {1 - down[group]:.0%}"
                reason = f"Noise puts an estimated count below zero. The rate is {end}."
                found.append(Estimate(reason=reason))
            else:
                found.append(Estimate.between(value - down[group], value, value + up[group]))
        return found

    def opposite(self) -> "Rates":
        return Rates(
            self.misses, self.hits, self.miss_products, self.hit_products, self.skew, self.rows
        )


@dataclass(frozen=True)
class Tally:
    """All that the estimates need to know of the rows, by cell."""

    sums: Floats
    products: Floats
    skew: Floats
    rows: Floats

    @classmethod
    def of(cls, rows: Weighted) -> Self:
        counted = rows.weights * rows.counts[:, None]
        members = [rows.cells == cell for cell in range(CELLS)]
        squares = counted * rows.weights
        skew = (squares * rows.weights).sum(axis=0) / np.maximum(squares.sum(axis=0), 1e-300)
        return cls(
            np.array([counted[member].sum(axis=0) for member in members]),
            np.array([counted[member].T @ rows.weights[member] for member in members]),
            np.maximum(skew, 1),
            np.bincount(rows.cells, rows.counts, minlength=CELLS).astype(float),
        )

    def rates(self, labels: Sequence[int]) -> Rates:
        """The rate of positive decisions among rows with one of these labels."""
        misses = [2 * label for label in labels]
        hits = [cell + 1 for cell in misses]
        return Rates(
            self.sums[hits].sum(axis=0),
            self.sums[misses].sum(axis=0),
            self.products[hits].sum(axis=0),
            self.products[misses].sum(axis=0),
            self.skew,
            float(self.rows[hits + misses].sum()),
        )

    def shares(self) -> list[Estimate]:
        """Each group's share of the rows whose attribute is known."""
        rows = self.rows.sum()
        if not rows:
            return [Estimate(reason="No row's attribute is known.") for _ in self.skew]
        sizes, squares = self.sums.sum(axis=0), np.diag(self.products.sum(axis=0))
        shares = sizes / rows
        downs, ups = _reach(
            np.full_like(shares, rows**2 / quantile() ** 2 + rows),
            rows * self.skew * (1 - 2 * shares),
            np.maximum(squares - sizes * shares, 0),
        )
        return [
            Estimate.between(share - down, share, share + up)
            if 1e-9 < share < 1 + 1e-9
            else Estimate(reason="The group is empty, or noise puts an estimated count below zero.")
            for share, down, up in zip(shares, downs, ups, strict=True)
        ]

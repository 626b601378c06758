"""A limit as bounds on the rates, and how far inside them to aim (statistics.md, "Assurance")."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import permutations

import numpy as np
from scipy.special import ndtri

from core.arrays import Floats, Ints
from core.fairness.estimate import normal_quantile
from core.methods.calibrated.dual import Bounds


@dataclass(frozen=True)
class Aim:
    """A rule's *distance* from parity is its gap, or 1 minus its lowest impact ratio."""

    compared: list[list[int]]
    """The sets of φ's columns whose rates should match."""
    unit_covariance: Floats
    """Of the columns' measured means of a value whose variance is 1."""
    by_ratio: bool
    positive_is_favorable: bool
    common_rates: Floats
    """By column: about where its rate will be, once they match."""

    @cached_property
    def covariance(self) -> Floats:
        """Of the measured rates. Once they match, each row's decision varies as much as any."""
        spreads = np.sqrt(self.common_rates * (1 - self.common_rates))
        return np.asarray(self.unit_covariance * np.outer(spreads, spreads))

    @property
    def inverse_people(self) -> Floats:
        """By column: one over the number of disclosed people that its rate is worth."""
        return np.diag(self.unit_covariance)

    @property
    def columns(self) -> list[int]:
        return [column for own in self.compared for column in own]

    @property
    def _pairs(self) -> Ints:
        pairs = [pair for own in self.compared for pair in permutations(own, 2)]
        return np.array(pairs, dtype=np.intp).reshape(-1, 2)

    def without(self, column: int) -> "Aim":
        rest = [[other for other in own if other != column] for own in self.compared]
        return replace(self, compared=[own for own in rest if len(own) > 1])

    def bounds(self, distance: float) -> Bounds:
        if not self.by_ratio:
            return Bounds.on_pairs(self._pairs, len(self.covariance), slack=distance)
        bounds = Bounds.on_pairs(self._pairs, len(self.covariance), slack=0, ratio=1 - distance)
        return bounds if self.positive_is_favorable else bounds.of_complements()

    def distance_of(self, rates: Floats) -> float:
        rates = rates.clip(0, 1)
        if self.by_ratio and not self.positive_is_favorable:
            rates = 1 - rates
        spans = (
            np.ptp(rates[own]) / (max(rates[own].max(), 1e-9) if self.by_ratio else 1)
            for own in self.compared
        )
        return float(max(spans, default=0))

    def room(self, bounds: Bounds) -> Floats:
        """By bound: how far inside it equal rates are."""
        return bounds.slacks - bounds.rows @ self.common_rates

    def assured_margins(
        self, bounds: Bounds, assurance: float, held_out_share: float, slip: float = 0
    ) -> Floats:
        """By bound: how far inside it to aim, so that the whole interval on the held-out rows is
        inside every bound with this chance. `held_out_share` is their number over the training
        rows'. `slip` is the error of a model's rates that is not due to sampling."""
        training = bounds.errors(self.covariance)
        held_out = training / np.sqrt(held_out_share)
        # Each rate but one can end up on the limit, and each such has its own chance to miss.
        binding = max(len(self.columns) - len(self.compared), 1)
        luck = ndtri(assurance ** (1 / binding)) * np.sqrt(training**2 + held_out**2 + slip**2)
        return np.asarray(normal_quantile() * held_out + luck)

"""Turn a fairness limit into bounds on the groups' rates, and find how far inside them to aim.

A *group* is one value of the sensitive attribute, such as sex. People report their group either
truthfully or with random noise added for privacy, so a group's rate can only be estimated. A *rate*
is a group's share of positive decisions within a *condition*: a set of rows, such as those with a
positive label. Rates are held in a vector with a *column* for each group within each condition, and
a last one for everyone.

The rates' *distance* from parity is the *gap* (highest rate minus lowest), or 1 minus the *impact
ratio* (lowest rate of the favorable decision over highest). An *assurance* is the wanted chance
that the report, on held-out rows, shows the model within its limit (statistics.md, "Assurance").
"""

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
    """The rates that should match, and how precisely the training rows estimate them."""

    compared: list[list[int]]
    """The sets of columns whose rates should match, with at most one set for each condition."""
    unit_covariance: Floats
    """The covariance matrix that the estimated rates would have if each person's decision had a
    variance of 1. Both of its axes follow the vector of rates."""
    by_ratio: bool
    """Whether the limit is on the impact ratio. Otherwise it is on the gap."""
    positive_is_favorable: bool
    """Whether people want the positive decision. If not, an impact ratio compares 1 minus the
    rates."""
    common_rates: Floats
    """Roughly the rate that each column will have once the rates match."""

    @cached_property
    def covariance(self) -> Floats:
        """Return the covariance matrix of the estimated rates.

        It assumes that the rates match, so that each decision has the variance of its common rate.
        """
        spreads = np.sqrt(self.common_rates * (1 - self.common_rates))
        return np.asarray(self.unit_covariance * np.outer(spreads, spreads))

    @property
    def inverse_people(self) -> Floats:
        """Return, for each column, 1 over the effective number of people behind its rate.

        Someone who reported their group truthfully counts as one person, and someone who reported
        it with noise counts as less.
        """
        return np.diag(self.unit_covariance)

    @property
    def columns(self) -> list[int]:
        """Return every column that is compared with another."""
        return [column for columns in self.compared for column in columns]

    @property
    def _pairs(self) -> Ints:
        """Return every ordered pair of columns whose rates should match, with a row per pair."""
        pairs = [pair for columns in self.compared for pair in permutations(columns, 2)]
        return np.array(pairs, dtype=np.intp).reshape(-1, 2)

    def without(self, column: int) -> "Aim":
        """Return the aim with one column's rate exempt from the limit."""
        remaining = [[other for other in columns if other != column] for columns in self.compared]
        return replace(self, compared=[columns for columns in remaining if len(columns) > 1])

    def bounds(self, distance: float) -> Bounds:
        """Return the linear bounds that keep the rates within this distance from parity."""
        if not self.by_ratio:
            return Bounds.on_pairs(self._pairs, len(self.covariance), slack=distance)
        bounds = Bounds.on_pairs(self._pairs, len(self.covariance), slack=0, ratio=1 - distance)
        return bounds if self.positive_is_favorable else bounds.of_complements()

    def distance_of(self, rates: Floats) -> float:
        """Return the rates' distance from parity, in the set of columns where it is largest."""
        rates = rates.clip(0, 1)
        if self.by_ratio and not self.positive_is_favorable:
            rates = 1 - rates
        distances = []
        for columns in self.compared:
            distance = np.ptp(rates[columns])
            if self.by_ratio:  # (highest - lowest) / highest is 1 minus the impact ratio.
                distance = distance / max(rates[columns].max(), 1e-9)
            distances.append(distance)
        return float(max(distances, default=0))

    def room(self, bounds: Bounds) -> Floats:
        """Return how far inside each bound the rates would be if they were equal.

        That is the most safety margin that the bound can give. For a limit on the gap, it is the
        limit itself.
        """
        return bounds.slacks - bounds.rows @ self.common_rates

    def assured_margins(
        self, bounds: Bounds, assurance: float, held_out_share: float, distilling_error: float = 0
    ) -> Floats:
        """Return how far inside each bound to aim, to meet them all with the chance `assurance`.

        A bound is met if the whole 95% interval on the held-out rows is inside it. `held_out_share`
        is the number of those rows over the number of training rows. `distilling_error` is the
        further error that arises because the released trees only imitate the decision rule that is
        tuned to the bounds.
        """
        training_errors = bounds.errors(self.covariance)
        held_out_errors = training_errors / np.sqrt(held_out_share)
        # In each compared set, all the rates but one can end up on the limit. Each of those rates
        # has a separate chance of missing it, so each needs a higher assurance.
        binding_rates = max(len(self.columns) - len(self.compared), 1)
        allowance = ndtri(assurance ** (1 / binding_rates)) * np.sqrt(
            training_errors**2 + held_out_errors**2 + distilling_error**2
        )
        return np.asarray(normal_quantile() * held_out_errors + allowance)

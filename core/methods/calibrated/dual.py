"""Find the prices λ at which the rule keeps to a limit (statistics.md, "Finding the prices").

A group's rate can be found in two ways. The *implied* rate, the mean of decision · φ, trusts the
models, and makes the problem convex. The *measured* rate uses the answers, and is the one that
counts. Their difference, the *bias*, is held fixed while the convex problem is solved, and is then
measured again.
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from core.arrays import Floats
from core.fairness.sampling import Sampling

_SMOOTHING = 0.02
"""A decision becomes sigmoid(margin / this), so that rates have a gradient. That blurs only rows
whose η is within a point or two of their threshold."""
_RIDGE = 1e-4
"""Keeps λ finite when the limit cannot be reached. A price of 1 moves a rate by this much."""
_REFRESHES, _SETTLED = 12, 3e-4
"""Each refresh halves the bias's error. The search ends once it moves by under 0.03 points."""
_STEERING_ROWS, _STEERING_ROWS_A_RATE, _MOST_STEERING_ROWS = 3_000, 500, 12_000
"""The convex problem is solved on a sample. The bias is measured on every row, and so absorbs the
sample's error."""


@dataclass(frozen=True)
class Limit:
    """For every pair of groups: sign · (ratio · rate a - rate b) ≤ slack."""

    slack: float
    ratio: float = 1
    sign: int = 1

    @classmethod
    def of_ratio(cls, ratio: float, positive_is_favorable: bool) -> "Limit":
        """ratio · (1 - a) ≤ 1 - b is the same as -(ratio · a - b) ≤ 1 - ratio."""
        return cls(0, ratio) if positive_is_favorable else cls(1 - ratio, ratio, -1)


class Dual:
    def __init__(
        self,
        *,
        gains: Floats,
        phi: Floats,
        rate_terms: Floats,
        compared: list[list[int]],
        sampling: Sampling,
    ) -> None:
        """decisions · `rate_terms` are the measured rates, with φ's columns. `compared` has the
        sets of columns whose rates should match."""
        self._gains, self._phi, self._sampling, self.compared = gains, phi, sampling, compared
        self.no_prices: Floats = np.zeros(phi.shape[1])
        pairs = [pair for columns in compared for pair in permutations(columns, 2)]
        self._first, self._second = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        self._weighted_phi = phi * sampling.relative_weights[:, None]
        self._bias_terms = (rate_terms - self._weighted_phi / len(phi)).astype(np.float32)
        self._squared_bias_terms = self._bias_terms**2
        self.widening_by_noise = self._widening(rate_terms) if pairs else 0.0

        size = min(_STEERING_ROWS + _STEERING_ROWS_A_RATE * phi.shape[1], _MOST_STEERING_ROWS)
        steering = sampling.in_proportion(size)
        self._steering_gains = gains[steering].astype(float)
        self._steering_phi = phi[steering].astype(float)

    def _widening(self, rate_terms: Floats) -> float:
        """Noise moves one difference either way, but the largest of several up.

        The largest of m standard normals has a mean of at most √(2 ln m). The rates form about
        half as many separate pairs, so this is zero for two rates. It is a rule of thumb.
        """
        decisions = self._gains >= 0
        columns = [column for own in self.compared for column in own]
        influences = (decisions - self._sampling.mean(decisions))[:, None] * rate_terms[:, columns]
        errors = np.sqrt(self._sampling.variance_of_sum(influences))
        return float(np.median(errors) * np.sqrt(2 * np.log(len(columns) / 2)))

    def margins(self, prices: Floats) -> Floats:
        return self._gains - self._phi @ prices.astype(np.float32)

    def rates(self, prices: Floats) -> Floats:
        """Each column's rate under the rule.

        A small group's measured rate is noisy. So we blend it with the implied rate, and trust the
        measurement less the noisier it is: by bias² / (bias² + its variance).
        """
        decisions = expit(self.margins(prices) / _SMOOTHING)
        bias = (decisions @ self._bias_terms).astype(float)
        centred = decisions - decisions.mean()
        if self._sampling.independent:  # The same sum, without an array of all its terms.
            variance = centred**2 @ self._squared_bias_terms
        else:
            variance = self._sampling.variance_of_sum(centred[:, None] * self._bias_terms)
        believed = bias**2 / (bias**2 + variance + 1e-30)
        return np.asarray(decisions @ self._weighted_phi / len(decisions) + bias * believed)

    def solve(self, limit: Limit) -> Floats:
        """λ, as the signed sum of a multiplier μ ≥ 0 for each ordered pair of groups."""
        multipliers, bias = np.zeros(len(self._first)), None
        for _ in range(_REFRESHES if len(multipliers) else 0):
            prices = self._prices(multipliers, limit)
            # Against the steering sample's implied rates, so that it holds that sample's error too.
            fresh = self.rates(prices) - self._smoothed(prices)[1]
            if bias is not None and np.abs(fresh - bias).max() < _SETTLED:
                break
            bias = fresh if bias is None else (bias + fresh) / 2  # A full step could oscillate.
            multipliers = minimize(
                self._objective,
                multipliers,
                args=(limit, bias),
                jac=True,
                method="L-BFGS-B",
                bounds=[(0, None)] * len(multipliers),
                options={"gtol": 1e-4, "ftol": 1e-12, "maxiter": 40},
            ).x
        return self._prices(multipliers, limit)

    def _objective(self, multipliers: Floats, limit: Limit, bias: Floats) -> tuple[float, Floats]:
        """The dual function, and its gradient: how far each pair is inside the limit."""
        prices = self._prices(multipliers, limit)
        value, implied = self._smoothed(prices)
        value += limit.slack * multipliers.sum() + prices @ (_RIDGE / 2 * prices - bias)
        rates = implied + bias - _RIDGE * prices
        first, second = rates.take(self._first), rates.take(self._second)
        return value, -(limit.sign * (limit.ratio * first - second) - limit.slack)

    def _prices(self, multipliers: Floats, limit: Limit) -> Floats:
        first, second = (
            np.bincount(side, multipliers, self._phi.shape[1])
            for side in (self._first, self._second)
        )
        return np.asarray(limit.sign * (limit.ratio * first - second))

    def _smoothed(self, prices: Floats) -> tuple[float, Floats]:
        """On the steering sample: the mean softplus of the margins, and the implied rates."""
        z = (self._steering_gains - self._steering_phi @ prices) / _SMOOTHING
        tail = np.exp(-np.abs(z))  # One exponential serves both softplus and sigmoid.
        value = _SMOOTHING * (np.maximum(z, 0) + np.log1p(tail)).mean()
        return value, (np.where(z > 0, 1, tail) / (1 + tail)) @ self._steering_phi / len(z)

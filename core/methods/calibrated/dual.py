"""Find the prices λ at which the rule keeps to a limit (statistics.md, "Finding the prices").

With implied rates the problem is convex. So their bias is held fixed while it is solved, and is
then measured again.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from core.arrays import Floats, Ints
from core.methods.calibrated.rates import Rates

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
class Bounds:
    """Linear bounds on the rates of φ's columns: rows · rates ≤ slacks."""

    rows: Floats
    slacks: Floats

    @classmethod
    def on_pairs(cls, pairs: Ints, columns: int, *, slack: float, ratio: float = 1) -> "Bounds":
        """For each pair (a, b): ratio · rate a - rate b ≤ slack."""
        unit = np.eye(columns)
        return cls(ratio * unit[pairs[:, 0]] - unit[pairs[:, 1]], np.full(len(pairs), slack))

    def of_complements(self) -> "Bounds":
        """The same bounds, on 1 minus each rate."""
        return Bounds(-self.rows, self.slacks - self.rows.sum(axis=1))

    def holding_last(self, rate: float | None) -> "Bounds":
        """With the last column's rate fixed too."""
        if rate is None:
            return self
        last = np.eye(self.rows.shape[1])[-1]
        return Bounds(np.vstack([self.rows, last, -last]), np.append(self.slacks, [rate, -rate]))

    def errors(self, covariance: Floats) -> Floats:
        """Of each bound's left side."""
        variances = ((self.rows @ covariance) * self.rows).sum(axis=1)
        return np.asarray(np.sqrt(np.maximum(variances, 0)))


class Dual:
    def __init__(self, gains: Floats, rates: Rates) -> None:
        self._gains, self._rates = gains, rates
        self.no_prices: Floats = np.zeros(rates.phi.shape[1])
        size = _STEERING_ROWS + _STEERING_ROWS_A_RATE * len(self.no_prices)
        steering = rates.sampling.in_proportion(min(size, _MOST_STEERING_ROWS))
        self._steering_gains = gains[steering].astype(float)
        self._steering_phi = rates.phi[steering].astype(float)

    def margins(self, prices: Floats) -> Floats:
        return self._gains - self._rates.phi @ prices.astype(np.float32)

    def rates(self, prices: Floats) -> Floats:
        """Each column's rate under the rule. A tight limit puts many rows near the threshold, where
        smoothing would flatter it. So the more rows there are, the less they are smoothed."""
        smoothing = _SMOOTHING * min(_STEERING_ROWS / len(self._gains), 1) ** 0.5
        ramp = self.margins(prices) / (4 * smoothing) + 0.5  # A sigmoid's slope, at far less cost.
        return self._rates.likeliest(ramp.clip(0, 1))

    def solve(self, bounds: Bounds) -> Floats:
        """λ = μ · rows, with a multiplier μ ≥ 0 for each bound."""
        multipliers, bias = np.zeros(len(bounds.slacks)), None
        for _ in range(_REFRESHES if len(multipliers) else 0):
            prices = multipliers @ bounds.rows
            # Against the steering sample's implied rates, so that it holds that sample's error too.
            fresh = self.rates(prices) - self._smoothed(prices)[1]
            if bias is not None and np.abs(fresh - bias).max() < _SETTLED:
                break
            bias = fresh if bias is None else (bias + fresh) / 2  # A full step could oscillate.
            multipliers = minimize(
                self._objective,
                multipliers,
                args=(bounds, bias),
                jac=True,
                method="L-BFGS-B",
                bounds=[(0, None)] * len(multipliers),
                options={"gtol": 1e-4, "ftol": 1e-12, "maxiter": 40},
            ).x
        return multipliers @ bounds.rows

    def _objective(self, multipliers: Floats, bounds: Bounds, bias: Floats) -> tuple[float, Floats]:
        """The dual function, and its gradient: how far inside each bound the rates are."""
        prices = multipliers @ bounds.rows
        value, implied = self._smoothed(prices)
        value += float(bounds.slacks @ multipliers + prices @ (_RIDGE / 2 * prices - bias))
        return value, bounds.slacks - bounds.rows @ (implied + bias - _RIDGE * prices)

    def _smoothed(self, prices: Floats) -> tuple[float, Floats]:
        """On the steering sample: the mean softplus of the margins, and the implied rates."""
        z = (self._steering_gains - self._steering_phi @ prices) / _SMOOTHING
        tail = np.exp(-np.abs(z))  # One exponential serves both softplus and sigmoid.
        value = _SMOOTHING * (np.maximum(z, 0) + np.log1p(tail)).mean()
        return value, (np.where(z > 0, 1, tail) / (1 + tail)) @ self._steering_phi / len(z)

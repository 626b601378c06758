"""Find the prices at which a decision rule keeps the groups' rates within linear bounds.

A *group* is one value of a sensitive attribute, such as sex. The rule decides positive where its
*margin*, gain(x) - λ · φ(x), is at least zero. The gain is what a positive decision for row x is
worth. φ(x) has a *column* for each rate of positive decisions, and says how much that decision adds
to it. λ has a *price* for each column, and is found by minimising the Lagrangian dual
(statistics.md, "LeadFinding the prices").

The *implied* rates, the means of decision · φ, trust the models behind φ, and make the problem
convex. Their *bias* is how far they are from the rates that are estimated from the groups that
people reported. The bias is held fixed while the problem is solved, and is then measured again.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from core.arrays import Floats, Ints
from core.methods.calibrated.rates import Rates

_SMOOTHING = 0.02
"""The scale of a smoothed decision, sigmoid(margin / this), which gives the rates a gradient. It
blurs only rows whose chance of a positive label is within a point or two of their threshold."""
_RIDGE = 1e-4
"""The weight of a penalty on ‖λ‖² / 2, which keeps λ finite when the limit cannot be reached. It is
small enough to be harmless: a price of 1 moves a rate by this much."""
_MAX_REFRESHES = 12
"""The most times that the bias is measured and the problem solved again. Each refresh halves the
bias's error, so few are needed."""
_BIAS_TOLERANCE = 3e-4
"""The change in the bias under which the search ends: 0.03 percentage points of a rate. A smaller
one costs more refreshes."""
_STEERING_ROWS = 3_000
"""The base size of the *steering sample*, on which the convex problem is solved. It can be small,
because the bias is measured on every row, and so absorbs the sample's error."""
_STEERING_ROWS_PER_RATE = 500
"""The rows that the steering sample gains for each rate, since each has a price to be found."""
_MAX_STEERING_ROWS = 12_000
"""The largest steering sample. It bounds the solver's time when there are many groups."""


@dataclass(frozen=True)
class Bounds:
    """Linear bounds on a vector of rates: `rows @ rates <= slacks`."""

    rows: Floats
    """The coefficients, with a row per bound and a column per rate."""
    slacks: Floats
    """Each bound's right side: the most that its combination of the rates may be."""

    @classmethod
    def on_pairs(cls, pairs: Ints, columns: int, *, slack: float, ratio: float = 1) -> "Bounds":
        """Return the bounds ratio · rate[a] - rate[b] ≤ slack, for each row (a, b) of `pairs`.

        `columns` is the number of rates.
        """
        identity = np.eye(columns)
        return cls(
            ratio * identity[pairs[:, 0]] - identity[pairs[:, 1]], np.full(len(pairs), slack)
        )

    def of_complements(self) -> "Bounds":
        """Return the same bounds, applied to 1 minus each rate."""
        return Bounds(-self.rows, self.slacks - self.rows.sum(axis=1))

    def holding_last(self, rate: float | None) -> "Bounds":
        """Return the bounds with the last column's rate, which is everyone's, fixed at `rate`.

        If `rate` is None, the bounds are returned unchanged.
        """
        if rate is None:
            return self
        last = np.eye(self.rows.shape[1])[-1]
        return Bounds(np.vstack([self.rows, last, -last]), np.append(self.slacks, [rate, -rate]))

    def errors(self, covariance: Floats) -> Floats:
        """Return the standard error of each bound's left side, given the rates' covariance."""
        variances = ((self.rows @ covariance) * self.rows).sum(axis=1)
        return np.asarray(np.sqrt(np.maximum(variances, 0)))


class Dual:
    """The dual problem on the training rows: it gives the prices for any bounds.

    `gains` has each row's gain, and `rates` has φ and estimates the rates under any decisions. The
    attribute `no_prices` is the λ of all zeros, which gives the unconstrained rule.
    """

    def __init__(self, gains: Floats, rates: Rates) -> None:
        self._gains = gains
        self._rates = rates
        self.no_prices: Floats = np.zeros(rates.phi.shape[1])
        size = _STEERING_ROWS + _STEERING_ROWS_PER_RATE * len(self.no_prices)
        steering = rates.sampling.in_proportion(min(size, _MAX_STEERING_ROWS))
        self._steering_gains = gains[steering].astype(float)
        self._steering_phi = rates.phi[steering].astype(float)

    def margins(self, prices: Floats) -> Floats:
        """Return each training row's margin at these prices."""
        return self._gains - self._rates.phi @ prices.astype(np.float32)

    def rates(self, prices: Floats) -> Floats:
        """Return the best estimate of each column's rate under the rule with these prices.

        A tight limit puts many rows near the threshold, where smoothing would make the rates look
        closer than they are. So the more rows there are, the less their decisions are smoothed.
        """
        smoothing = _SMOOTHING * min(_STEERING_ROWS / len(self._gains), 1) ** 0.5
        ramp = self.margins(prices) / (4 * smoothing) + 0.5  # A sigmoid's slope, at far less cost.
        return self._rates.estimate(ramp.clip(0, 1))

    def solve(self, bounds: Bounds) -> Floats:
        """Return the prices of the rule that gains the most within the bounds.

        They are λ = μ @ bounds.rows, with a Lagrange multiplier μ ≥ 0 for each bound.
        """
        multipliers = np.zeros(len(bounds.slacks))
        if not len(multipliers):
            return multipliers @ bounds.rows
        bias = None
        for _ in range(_MAX_REFRESHES):
            prices = multipliers @ bounds.rows
            # The bias is taken against the steering sample, so it covers that sample's error too.
            _, implied_rates = self._smoothed(prices)
            new_bias = self.rates(prices) - implied_rates
            if bias is not None and np.abs(new_bias - bias).max() < _BIAS_TOLERANCE:
                break
            # Move only halfway to the new bias, since a full step could oscillate.
            bias = new_bias if bias is None else (bias + new_bias) / 2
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
        """Return the dual function, and its gradient: how far inside each bound the rates are."""
        prices = multipliers @ bounds.rows
        value, implied = self._smoothed(prices)
        value += float(bounds.slacks @ multipliers + prices @ (_RIDGE / 2 * prices - bias))
        return value, bounds.slacks - bounds.rows @ (implied + bias - _RIDGE * prices)

    def _smoothed(self, prices: Floats) -> tuple[float, Floats]:
        """Return the steering sample's smoothed mean of max(margin, 0), and its implied rates."""
        z = (self._steering_gains - self._steering_phi @ prices) / _SMOOTHING
        tail = np.exp(-np.abs(z))  # One exponential serves both softplus and sigmoid.
        value = _SMOOTHING * (np.maximum(z, 0) + np.log1p(tail)).mean()
        return value, (np.where(z > 0, 1, tail) / (1 + tail)) @ self._steering_phi / len(z)

"""Find λ for the rule: decide positive when gain(x) - λ · φ(x) ≥ 0.

Each column of φ is a group within a condition, scaled so that the mean of decision · φ is that
group's rate as the models imply it. The rates that count are the measured ones, so their difference
from the implied ones, the bias, is carried into the convex dual and refreshed as λ moves.
"""

from dataclasses import dataclass
from itertools import permutations

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from core.arrays import Floats, sample_rows

_SMOOTHING = 0.02
_RIDGE = 1e-4
"""Keeps λ finite when the limit cannot be reached."""
_REFRESHES, _SETTLED = 12, 3e-4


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
        self, gains: Floats, phi: Floats, weights: Floats, conditions: list[list[int]]
    ) -> None:
        """`weights` has φ's columns, each adding up to 1. `conditions` lists those to compare."""
        self._gains, self._phi, self.conditions = gains, phi, conditions
        pairs = [pair for columns in conditions for pair in permutations(columns, 2)]
        self._first, self._second = np.array(pairs, dtype=np.intp).reshape(-1, 2).T
        self._residuals = (weights - phi / len(phi)).astype(np.float32)
        self._squares = self._residuals**2
        compared = [column for columns in conditions for column in columns]
        errors = np.sqrt((np.mean(gains >= 0) - (gains >= 0)) ** 2 @ weights**2)[compared]
        self.expected_excess = (
            float(np.median(errors) * np.sqrt(2 * np.log(len(compared) / 2))) if pairs else 0
        )
        """Noise moves one difference either way, but the largest of several up, by about this."""
        # A sample serves to steer. The bias is measured on every row, and absorbs its error.
        sample = sample_rows(len(gains), min(3_000 + 500 * phi.shape[1], 12_000))
        self._sample_gains = gains[sample].astype(float)
        self._sample_phi = phi[sample].astype(float)

    def margins(self, multipliers: Floats) -> Floats:
        return self._gains - self._phi @ multipliers.astype(np.float32)

    def rates(self, multipliers: Floats) -> Floats:
        """Each column's measured rate under the rule."""
        decisions = expit(self.margins(multipliers) / _SMOOTHING)
        bias = (decisions @ self._residuals).astype(float)
        # Shrunk by its own standard error, or the rule would chase the noise of small groups.
        variance = (decisions - decisions.mean()) ** 2 @ self._squares
        bias *= bias**2 / (bias**2 + variance + 1e-30)
        return np.asarray(decisions @ self._phi / len(decisions) + bias)

    def _excess(self, rates: Floats, limit: Limit) -> Floats:
        first, second = rates.take(self._first), rates.take(self._second)
        return np.asarray(limit.sign * (limit.ratio * first - second) - limit.slack)

    def _multipliers(self, by_pair: Floats, limit: Limit) -> Floats:
        first, second = (
            np.bincount(side, by_pair, self._phi.shape[1]) for side in (self._first, self._second)
        )
        return np.asarray(limit.sign * (limit.ratio * first - second))

    def _smoothed(self, multipliers: Floats) -> tuple[float, Floats]:
        """On the sample: the mean softplus of the margins, and the implied rates."""
        z = (self._sample_gains - self._sample_phi @ multipliers) / _SMOOTHING
        tail = np.exp(-np.abs(z))
        value = _SMOOTHING * (np.maximum(z, 0) + np.log1p(tail)).mean()
        return value, (np.where(z > 0, 1, tail) / (1 + tail)) @ self._sample_phi / len(z)

    def solve(self, limit: Limit) -> Floats:
        def objective(by_pair: Floats, bias: Floats) -> tuple[float, Floats]:
            multipliers = self._multipliers(by_pair, limit)
            value, implied = self._smoothed(multipliers)
            value += limit.slack * by_pair.sum() + multipliers @ (_RIDGE / 2 * multipliers - bias)
            return value, -self._excess(implied + bias - _RIDGE * multipliers, limit)

        by_pair, bias = np.zeros(len(self._first)), None
        for _ in range(_REFRESHES if len(by_pair) else 0):
            multipliers = self._multipliers(by_pair, limit)
            fresh = self.rates(multipliers) - self._smoothed(multipliers)[1]
            if bias is not None and np.abs(fresh - bias).max() < _SETTLED:
                break
            bias = fresh if bias is None else (bias + fresh) / 2
            by_pair = minimize(
                objective,
                by_pair,
                args=(bias,),
                jac=True,
                method="L-BFGS-B",
                bounds=[(0, None)] * len(by_pair),
                options={"gtol": 1e-4, "ftol": 1e-12, "maxiter": 40},
            ).x
        return self._multipliers(by_pair, limit)

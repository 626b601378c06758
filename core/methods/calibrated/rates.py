"""The groups' rates under a rule, on the training rows (statistics.md, "Finding the prices").

A rate can be found in two ways. The *implied* rate, the mean of decision · φ, trusts the models.
The *measured* rate uses the answers, and is the one that counts. Their difference is the *bias*.
"""

import numpy as np

from core.arrays import Floats
from core.fairness.sampling import Sampling


class Rates:
    def __init__(
        self, phi: Floats, terms: Floats, sampling: Sampling, *, blends: bool = True
    ) -> None:
        """decisions · `terms` are the measured rates, with φ's columns."""
        self.phi, self.terms, self.sampling = phi, terms.astype(np.float32), sampling
        self._blends = blends
        self._implied_terms = phi * (sampling.relative_weights[:, None] / np.float32(len(phi)))
        self._bias_terms = (terms - self._implied_terms).astype(np.float32)
        self._squared_bias_terms = self._bias_terms**2

    def likeliest(self, decisions: Floats) -> Floats:
        """A small group's measured rate is noisy. So we blend it with the implied rate, and trust
        the measurement less the noisier it is: by bias² / (bias² + its variance)."""
        if not self._blends:
            return np.asarray(decisions @ self.terms, dtype=np.float64)
        bias = (decisions @ self._bias_terms).astype(float)
        centred = decisions - decisions.mean()
        if self.sampling.independent:  # The same sum, without an array of all its terms.
            variance = centred**2 @ self._squared_bias_terms
        else:
            variance = self.sampling.variance_of_sum(centred[:, None] * self._bias_terms)
        believed = bias**2 / (bias**2 + variance + 1e-30)
        return np.asarray(decisions @ self._implied_terms + bias * believed)

    def standard_errors_above_zero(self, values: Floats, contrast: Floats) -> float:
        """Of this contrast of the columns' measured means of the values."""
        values, contrast = values.astype(np.float32), contrast.astype(np.float32)
        means = values @ self.terms
        influences = values * (self.terms @ contrast) - self.terms @ (contrast * means)
        error = np.sqrt(self.sampling.variance_of_sum(influences))
        return float(contrast @ means / max(error, 1e-30))

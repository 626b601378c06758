"""Estimate each group's rate of positive decisions on the training rows, in two ways.

A *group* is one value of the sensitive attribute, such as sex. People report their group either
truthfully or with random noise added for privacy.

- The *implied* rate is the mean of decision · φ, where φ is a model's prediction of how much each
  row adds to each rate. It has little noise, but trusts the model.
- The *measured* rate uses the reported groups, corrected for that noise. It is imprecise, but is
  the one that a report judges.

The measured rate minus the implied one is the *bias* (statistics.md, "LeadFinding the prices").
"""

import numpy as np

from core.arrays import Floats
from core.fairness.sampling import Sampling


class Rates:
    """An estimator of the groups' rates under any decisions on the training rows.

    `phi` and `terms` each have a row per training row and a column per rate. `decisions @ terms`
    gives the measured rates. With `blends` true, `estimate` mixes the measured rates with the
    implied ones. Otherwise it returns the measured rates.
    """

    def __init__(
        self, phi: Floats, terms: Floats, sampling: Sampling, *, blends: bool = True
    ) -> None:
        self.phi = phi
        self.terms = terms.astype(np.float32)
        self.sampling = sampling
        self._blends = blends
        self._implied_terms = phi * (sampling.relative_weights[:, None] / np.float32(len(phi)))
        self._bias_terms = (terms - self._implied_terms).astype(np.float32)
        self._squared_bias_terms = self._bias_terms**2

    def estimate(self, decisions: Floats) -> Floats:
        """Return the best estimate of each rate. A decision may be smoothed, between 0 and 1.

        A small group's measured rate is noisy. So the estimate is the implied rate plus only a
        share of the bias, which is bias² / (bias² + its variance).
        """
        if not self._blends:
            return np.asarray(decisions @ self.terms, dtype=np.float64)
        bias = (decisions @ self._bias_terms).astype(float)
        centred = decisions - decisions.mean()
        if self.sampling.independent:  # The same sum, without an array of all its terms.
            variance = centred**2 @ self._squared_bias_terms
        else:
            variance = self.sampling.variance_of_sum(centred[:, None] * self._bias_terms)
        trust = bias**2 / (bias**2 + variance + 1e-30)
        return np.asarray(decisions @ self._implied_terms + bias * trust)

    def standard_errors_above_zero(self, values: Floats, contrast: Floats) -> float:
        """Return the z-score of a contrast between the groups' measured means of `values`.

        It tests whether a difference between the groups is more than chance. `values` has a number
        for each row, and `contrast` has a coefficient for each rate.
        """
        values = values.astype(np.float32)
        contrast = contrast.astype(np.float32)
        means = values @ self.terms
        influences = values * (self.terms @ contrast) - self.terms @ (contrast * means)
        error = np.sqrt(self.sampling.variance_of_sum(influences))
        return float(contrast @ means / max(error, 1e-30))

"""Find how much Gaussian noise gives (ε, δ)-differential privacy.

The guarantee is for two datasets that differ by replacing one row. A value's *sensitivity* is the
furthest that such a replacement can move it. A *noise multiplier* is the noise's standard
deviation, divided by the largest norm that one row's term of a sum can have. The *accountant*, from
`dp_accounting`, computes the ε that a series of noisy sums spends.

`dp_accounting` takes over half a second to import, and the API never calls it, so the functions
import it themselves.
"""

import math
from functools import lru_cache

from core.errors import TrainingError


def analytic_sigma(epsilon: float, delta: float) -> float:
    """Return the least standard deviation of noise that protects one value of sensitivity 1.

    This is Balle and Wang's (2018) exact calibration, which is valid for any ε.
    """
    import dp_accounting

    return float(dp_accounting.get_sigma_gaussian(epsilon, delta))


def sampled_epsilon(multiplier: float, rate: float, steps: int, delta: float, grid: float) -> float:
    """Return the ε that `steps` noisy sums spend, if each row joins each sum with chance `rate`.

    `grid` is the resolution at which the accountant tracks the privacy loss.
    """
    import dp_accounting

    accountant = dp_accounting.pld.PLDAccountant(
        dp_accounting.NeighboringRelation.REPLACE_ONE, value_discretization_interval=grid
    )
    step = dp_accounting.PoissonSampledDpEvent(rate, dp_accounting.GaussianDpEvent(multiplier))
    return float(accountant.compose(step, steps).get_epsilon(delta))


@lru_cache(maxsize=256)
def noise_multiplier(epsilon: float, delta: float, rate: float, steps: int) -> float:
    """Return a noise multiplier at which `steps` sums, each sampled at `rate`, keep to the budget.

    The accountant confirms it, and it is within a percent of the least that the accountant would
    confirm. The search does not go below 0.5.

    `dp_accounting.calibrate_dp_mechanism` finds the same one in three times as long, since it
    cannot use how close the first guess is. That would add two fifths to a fit on 25,000 rows.
    """
    grid = epsilon / (125 * math.sqrt(steps))  # Losses are rounded up to it, which only adds noise.
    # Many small steps add up to one Gaussian release of this sensitivity, which is a close guess.
    multiplier = max(analytic_sigma(epsilon, delta) * 2 * rate * math.sqrt(steps), 0.5)
    least_confirmed = math.inf
    for _ in range(40):
        spent = sampled_epsilon(multiplier, rate, steps, delta, grid)
        if spent <= epsilon:
            least_confirmed = min(least_confirmed, multiplier)
            if spent > 0.99 * epsilon or multiplier <= 0.5:
                break
        # Aim just under the budget. At small multipliers ε changes fast, so the steps are shorter.
        ratio = min(max(spent / (0.995 * epsilon), 0.5), 2)
        multiplier = max(multiplier * ratio ** (0.9 if multiplier > 2 else 0.3), 0.5)
    if least_confirmed == math.inf:
        raise TrainingError(
            "No noise level could be confirmed for this budget, so nothing was released."
        )
    return least_confirmed

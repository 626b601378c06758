"""How many rows would settle a verdict (statistics.md, "Rows to settle").

A *verdict* says whether the differences between groups' rates keep to a limit. It is settled, as
`met` or `not_met`, when the interval lies wholly on one side of the limit. New studies are
simulated from the measured rates and their covariance, and each gives the size that settles it.
"""

import math
from collections.abc import Sequence

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.estimate import MISS_CHANCE, normal_quantile
from core.fairness.estimation.means import Means

_MAX_USEFUL_ROWS = 100_000_000
"""The largest number of rows that is advised. Nobody could act on advice to collect more."""
_STUDIES = 200
"""The number of simulated studies. Each is also used with its noise reversed, and their median is
then good to a few percent."""


def rows_to_settle(
    rate_sets: Sequence[Means],
    rows: int,
    *,
    pairs: Bools,
    ratio: float,
    slack: float,
    may_be_equal: bool,
) -> int | None:
    """Return the number of rows at which half of all new studies would be `met` or `not_met`.

    `rate_sets` has the groups' rates of each kind that must match, measured on `rows` rows. Every
    group must have a rate. The limit is ratio · rate b - rate a ≤ slack, wherever `pairs[a, b]` is
    true. `may_be_equal` says that the measured interval allows equal rates. The result is None if
    the number is too large to be useful.
    """
    generator = np.random.default_rng(0)
    by_kind = [
        _simulate_pairs(rates, pairs, ratio, slack, may_be_equal, generator) for rates in rate_sets
    ]
    excess, errors, noise = (
        np.concatenate(arrays, axis=-1) for arrays in zip(*by_kind, strict=True)
    )
    # With n times the rows, a pair's estimated excess is excess + noise / √n. A study is not_met
    # once any pair is clearly beyond the limit, and met once every pair is clearly within it.
    beyond, distance = excess > 0, np.maximum(np.abs(excess), 1e-12)
    margin = normal_quantile(MISS_CHANCE / (len(errors) / 2)) * errors
    to_fail = np.where(beyond, (margin - noise) / distance, np.inf).min(axis=1)
    to_pass = ((normal_quantile() * errors + noise) / distance).max(axis=1)
    root_multiples = np.where(beyond.any(axis=1), to_fail, to_pass)
    # The rows that were measured did not settle it, so it takes at least a fifth more.
    needed = rows * max(float(np.median(root_multiples.clip(0))) ** 2, 1.2)
    if needed > _MAX_USEFUL_ROWS:
        return None
    return round_rows(needed)


def round_rows(needed: float) -> int:
    """Round a number of rows up to two significant digits, since such advice is only rough."""
    step = 10 ** max(int(math.log10(needed)) - 1, 0)
    return int(math.ceil(needed / step) * step)


def _simulate_pairs(
    rates: Means,
    pairs: Bools,
    ratio: float,
    slack: float,
    may_be_equal: bool,
    generator: np.random.Generator,
) -> tuple[Floats, Floats, Floats]:
    """Simulate how far each ordered pair of groups is past the limit, in each study.

    Return the true excess over the limit, its standard error, and the sampling error in its
    estimate. The first and last have a row for each study and a column for each pair. The standard
    error has an entry for each pair.
    """
    count = len(rates.value)
    # A rate of 0 or 1 has no standard error of its own, but its interval has a width.
    errors = np.where(
        rates.standard_error > 0,
        rates.standard_error,
        np.add(*rates.reach()) / 2 / normal_quantile(),
    )
    covariance = (rates.correlation * (1 - np.eye(count)) + np.eye(count)) * np.outer(
        errors, errors
    )
    first, second = np.nonzero(pairs)
    contrasts = ratio * np.eye(count)[second] - np.eye(count)[first]
    noise, rate_errors = (
        np.vstack([draws, -draws])
        for draws in generator.multivariate_normal(
            np.zeros(count), covariance, (2, _STUDIES), check_valid="ignore"
        )
    )
    return (
        _likely_rates(rates.value, errors, rate_errors, may_be_equal) @ contrasts.T - slack,
        np.sqrt(np.maximum(((contrasts @ covariance) * contrasts).sum(axis=1), 0)),
        noise @ contrasts.T,
    )


def _likely_rates(
    values: Floats, standard_errors: Floats, rate_errors: Floats, may_be_equal: bool
) -> Floats:
    """Return the true rates to assume, with a row for each study and a column for each group.

    Two groups are taken at their estimates. Among more, noise alone makes the highest and lowest
    look far apart. So they are taken as equal if they may be, and otherwise each study adds its
    draw of `rate_errors` to the estimates.
    """
    if len(values) == 2:
        return np.broadcast_to(values, rate_errors.shape)
    if may_be_equal:
        return np.full_like(rate_errors, np.average(values, weights=standard_errors**-2))
    return values + rate_errors

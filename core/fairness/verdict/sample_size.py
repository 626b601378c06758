"""How many rows would settle a verdict (statistics.md, "Rows to settle")."""

import math
from collections.abc import Sequence

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.estimate import MISS_CHANCE, normal_quantile
from core.fairness.estimation.means import Means

_MOST_USEFUL_ROWS = 100_000_000
"""Advice to collect more rows than this is no advice."""
_STUDIES = 200
"""Each is also used with its noise reversed. Their median is then good to a few percent."""


def rows_to_settle(
    kinds: Sequence[Means],
    rows: int,
    *,
    pairs: Bools,
    ratio: float,
    slack: float,
    may_be_equal: bool,
) -> int | None:
    """The rows at which half of all new studies would be `met` or `not_met`.

    The limit is: ratio · rate b - rate a ≤ slack, for all `pairs`. Every group must have a rate.
    """
    generator = np.random.default_rng(0)
    by_kind = [_pairs(rates, pairs, ratio, slack, may_be_equal, generator) for rates in kinds]
    excess, errors, noise = (np.concatenate(own, axis=-1) for own in zip(*by_kind, strict=True))
    # With n times the rows, a pair's estimated excess is excess + noise / √n. A study is not_met
    # once any pair is clearly beyond the limit, and met once every pair is clearly within it.
    beyond, distance = excess > 0, np.maximum(np.abs(excess), 1e-12)
    margin = normal_quantile(MISS_CHANCE / (len(errors) / 2)) * errors
    to_fail = np.where(beyond, (margin - noise) / distance, np.inf).min(axis=1)
    to_pass = ((normal_quantile() * errors + noise) / distance).max(axis=1)
    roots = np.where(beyond.any(axis=1), to_fail, to_pass)
    # The rows that were measured did not settle it, so it takes at least a fifth more.
    needed = rows * max(float(np.median(roots.clip(0))) ** 2, 1.2)
    if needed > _MOST_USEFUL_ROWS:
        return None
    return round_rows(needed)


def round_rows(needed: float) -> int:
    """Up, to two digits, which are all that such advice is good for."""
    step = 10 ** max(int(math.log10(needed)) - 1, 0)
    return int(math.ceil(needed / step) * step)


def _pairs(
    rates: Means,
    pairs: Bools,
    ratio: float,
    slack: float,
    may_be_equal: bool,
    generator: np.random.Generator,
) -> tuple[Floats, Floats, Floats]:
    """By study and ordered pair: the true excess over the limit, its error, and its noise."""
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
    noise, doubt = (
        np.vstack([draws, -draws])
        for draws in generator.multivariate_normal(
            np.zeros(count), covariance, (2, _STUDIES), check_valid="ignore"
        )
    )
    return (
        _likely_rates(rates.value, errors, doubt, may_be_equal) @ contrasts.T - slack,
        np.sqrt(np.maximum(((contrasts @ covariance) * contrasts).sum(axis=1), 0)),
        noise @ contrasts.T,
    )


def _likely_rates(values: Floats, errors: Floats, doubt: Floats, may_be_equal: bool) -> Floats:
    """By study: the true rates. Two groups are taken at their estimates.

    Among more, noise alone makes the highest and lowest look far apart. So they are taken as equal
    if they may be, and otherwise each study has its own rates, within the estimates' errors.
    """
    if len(values) == 2:
        return np.broadcast_to(values, doubt.shape)
    if may_be_equal:
        return np.full_like(doubt, np.average(values, weights=errors**-2))
    return values + doubt

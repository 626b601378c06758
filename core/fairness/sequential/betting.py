"""An alarm that stays valid however often one looks (statistics.md, "Monitors").

A model is followed over *batches* of new rows. Its *limit* is the largest allowed difference (the
*gap*), or the lowest allowed ratio, between two groups' rates of the decision that people want.

Each ordered pair of groups gets a bet that the first one's rate is further below the second's than
the limit allows. While the model keeps to its limit no bet gains on average, so their capital
seldom grows large.

A batch gives each bet its *excess* z: how many standard errors the pair is past the limit. Within
the limit z is about normal, with a mean of zero or less. So for any *stake* b, the factor
exp(b·z - b²/2) has a mean of at most 1. The capital is multiplied by these factors, and Doob's
inequality bounds the chance that it ever reaches the alarm's level. A *condition* is the set of
labels whose rows a rate is taken over.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Bools, Floats, Ints
from core.fairness.sequential.totals import Totals

FALSE_ALARMS = 0.05
"""The largest chance of a false alarm within HORIZON batches. It matches the intervals' 5%."""
HORIZON = 52
"""The number of batches over which FALSE_ALARMS holds. A longer horizon would leave each batch's
bets less capital, and so delay an alarm."""
_STAKES = np.array([0.5, 1, 2, 4])
"""The stakes that are played side by side. A stake gains fastest when the excess is that many
standard errors."""
_STAKE_SHARES = np.array([0.2, 0.25, 0.45, 0.1])
"""The share of the capital on each stake. The stake of 2 gets the most. A smaller excess takes long
to detect whatever its share, and a larger one is found quickly even with a small share."""
_MIN_RARER_DECISIONS = 5
"""How many of the rarer decision each group of a pair must be expected to have. Batches are pooled
until then. With fewer, the excess is too skewed to bet on as if it were normal. People whose
reported group has noise added for privacy count for less than one each."""


@dataclass(frozen=True)
class Bets:
    """A set of bets, each that one group's rate is under `ratio` times another's, less `slack`."""

    lower: Ints
    """For each bet, the index of the group whose rate would be too low."""
    higher: Ints
    """For each bet, the index of the group that it is compared with."""
    ratio: float
    """The lowest ratio allowed, or 1 if the limit is on the gap."""
    slack: float
    """The largest gap allowed, or 0 if the limit is on the ratio."""


@dataclass(frozen=True)
class Crossing:
    """An alarm: the point at which the evidence against one group's limit became strong enough."""

    batch: int
    """The index of the batch that raised the alarm."""
    began: int
    """The index of the batch from which the evidence is strongest."""
    condition: int
    """The index of the condition whose rates are past the limit."""
    bet: int
    """The index of the bet that won, within `Bets`."""


@dataclass(frozen=True)
class Betting:
    """The outcome of betting on a series of batches."""

    evidence: Floats
    """For each batch, the log of the capital over the level that raises an alarm. An alarm needs 0
    or more."""
    crossings: list[Crossing]
    """The first alarm for each group that has one, in order of batch."""


def bet_on(totals: Totals, bets: Bets, named: Ints, repeats: float = 1) -> Betting:
    """Play the bets over all the batches, and return the evidence and the alarms.

    The first two axes of `totals` are the batch and the condition. `named` has, for each bet, the
    group that its alarm would name. `repeats` is the most batches that one person is in.
    """
    batches, conditions = totals.sums.shape[:2]
    if not (batches and len(bets.lower)):
        return Betting(np.full(batches, -np.inf), [])
    by_condition = [
        _excesses(Totals(totals.sums[:, condition]), bets) for condition in range(conditions)
    ]
    excess, starts = (np.hstack(arrays) for arrays in zip(*by_condition, strict=True))

    # The axes are batch, bet and stake. Hölder's inequality lets each batch count for 1 / repeats.
    log_gains = np.nan_to_num(excess[:, :, None] * _STAKES - _STAKES**2 / 2) / repeats
    after = log_gains.cumsum(axis=0)
    before = after - log_gains
    # Every batch starts a new bet, with its share of the capital (Shiryaev and Roberts).
    log_capital = after + np.logaddexp.accumulate(-before, axis=0)
    log_capital += np.log(_STAKE_SHARES * FALSE_ALARMS / HORIZON / excess.shape[1])
    by_bet = scipy.special.logsumexp(log_capital, axis=2)
    evidence = scipy.special.logsumexp(by_bet, axis=1)

    crossings = []
    named = np.tile(named, conditions)
    leads = (evidence >= 0)[:, None] & (by_bet == by_bet.max(axis=1, keepdims=True))
    # The bets must have gained. A batch's share of the capital is no evidence.
    is_past = (leads | (by_bet >= 0)) & (log_gains > 0).any(axis=2)
    for group in np.unique(named[is_past.any(axis=0)]):
        wins: Bools = is_past & (named == group)
        batch = int(wins.any(axis=1).argmax())
        bet = int(np.where(wins[batch], by_bet[batch], -np.inf).argmax())
        # The evidence began at the last batch before which the winning stake's gains were lowest.
        path = before[: batch + 1, bet, log_capital[batch, bet].argmax()]
        first = batch - int(path[::-1].argmin())
        condition, bet_in_condition = divmod(bet, len(bets.lower))
        crossings.append(Crossing(batch, int(starts[first, bet]), condition, bet_in_condition))
    return Betting(evidence, sorted(crossings, key=lambda crossing: crossing.batch))


def _excesses(totals: Totals, bets: Bets) -> tuple[Floats, Ints]:
    """Return how many standard errors each bet is past the limit, and where each pool starts.

    A *pool* is a run of small batches that are added up until there are enough people to bet on.
    Both arrays have a row for each batch and a column for each bet. The excess is NaN except at the
    batch that completes a pool.
    """
    running = Totals(np.concatenate([np.zeros_like(totals.sums[:1]), totals.sums.cumsum(axis=0)]))
    starts, is_complete = _pools(running, bets)
    batch, bet = np.nonzero(is_complete)
    first, low, high = starts[batch, bet], bets.lower[bet], bets.higher[bet]

    def pooled(sums: Floats, *groups: Ints) -> Floats:
        """Return each complete pool's total for these groups, from the running sums."""
        return np.asarray(sums[(batch + 1, *groups)] - sums[(first, *groups)])

    mass = {"low": pooled(running.mass, low), "high": pooled(running.mass, high)}
    group_of = {"low": low, "high": high}
    rate = {side: pooled(running.hits, group_of[side]) / mass[side] for side in group_of}
    effective_people = {
        side: mass[side] ** 2 / pooled(running.squares, group_of[side]) for side in group_of
    }
    size_by_size, size_by_total, total_by_total = running.products

    def covariance(one: str, other: str) -> Floats:
        """Return the linearized covariance of two sides' rates, in each complete pool."""
        a, b = group_of[one], group_of[other]
        residual_products = pooled(total_by_total, a, b) + rate[one] * rate[other] * pooled(
            size_by_size, a, b
        )
        residual_products -= rate[one] * pooled(size_by_total, a, b) + rate[other] * pooled(
            size_by_total, b, a
        )
        return np.asarray(residual_products / mass[one] / mass[other])

    excess = bets.ratio * rate["high"] - rate["low"] - bets.slack
    observed_variance = covariance("low", "low") + bets.ratio**2 * covariance("high", "high")
    observed_variance -= 2 * bets.ratio * covariance("low", "high")
    # A lucky rate near 0 or 1 shows too little variance. So move both rates onto the limit, the
    # noisier one further, and take at least the binomial variance that they have there.
    variance_factors = {
        "low": 1 / effective_people["low"],
        "high": bets.ratio**2 / effective_people["high"],
    }
    step = excess / (variance_factors["low"] + variance_factors["high"])
    on_limit = {
        "low": (rate["low"] + step * variance_factors["low"]).clip(0, 1),
        "high": (rate["high"] - step * variance_factors["high"] / bets.ratio).clip(0, 1),
    }
    variance_on_limit = sum(
        variance_factors[side] * limit_rate * (1 - limit_rate)
        for side, limit_rate in on_limit.items()
    )

    z_scores = np.full(is_complete.shape, np.nan)
    z_scores[batch, bet] = excess / np.sqrt(
        np.maximum(np.maximum(observed_variance, variance_on_limit), 1e-12)
    )
    return z_scores, starts


def _pools(running: Totals, bets: Bets) -> tuple[Ints, Bools]:
    """Return the batch at which each pool starts, and whether it is large enough to bet on.

    Both arrays have a row for each batch and a column for each bet. `running` has the cumulative
    sums, starting from zero. Whether a pool is large enough depends on the groups' sizes and
    everyone's rate, and not on how the groups differ.
    """
    overall = running.hits.sum(axis=1) / np.maximum(running.mass.sum(axis=1), 1e-300)
    # A rate of 0 or 1 would never be bet on, so the rarer decision is taken to have at least 1%.
    needed = _MIN_RARER_DECISIONS / np.maximum(overall * (1 - overall), 0.01)
    pairs = np.stack([bets.lower, bets.higher])
    mass, squares = running.mass[:, pairs], running.squares[:, pairs]
    starts = np.zeros((len(mass) - 1, len(bets.lower)), dtype=np.intp)
    is_complete = np.zeros(starts.shape, dtype=bool)
    start, mass_before, squares_before = starts[0].copy(), mass[0].copy(), squares[0].copy()
    for end in range(1, len(mass)):
        size = mass[end] - mass_before
        complete = (size * np.abs(size) > needed[end] * (squares[end] - squares_before)).all(axis=0)
        starts[end - 1], is_complete[end - 1] = start, complete
        np.copyto(start, end, where=complete)
        np.copyto(mass_before, mass[end], where=complete)
        np.copyto(squares_before, squares[end], where=complete)
    return starts, is_complete

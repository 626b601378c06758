"""An alarm that stays valid however often one looks (statistics.md, "Monitors").

Each ordered pair of groups gets a bet that the first is past the limit below the second. While the
model keeps to its limit no bet gains on average, so their capital seldom grows large.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Bools, Floats, Ints
from core.fairness.sequential.totals import Totals

FALSE_ALARMS, HORIZON = 0.05, 52
"""The chance of a false alarm within that many batches is at most this."""
_STAKES = np.array([0.5, 1, 2, 4])
"""A stake gains fastest when the excess is that many standard errors."""
_STAKE_SHARES = np.array([0.2, 0.25, 0.45, 0.1])
"""Most goes on 2. Smaller shifts take long whatever their share, and larger ones do not."""
_RARER_DECISIONS = 5
"""A pair's batches are pooled until each group is expected to have this many, in disclosed people.
With fewer, the excess is too skewed to bet on as if it were normal."""


@dataclass(frozen=True)
class Bets:
    """That a rate is under `ratio` times another, less `slack`."""

    lower: Ints
    higher: Ints
    """By bet: the places of the two groups."""
    ratio: float
    slack: float


@dataclass(frozen=True)
class Crossing:
    batch: int
    began: int
    """The batch from which the evidence is strongest."""
    condition: int
    bet: int


@dataclass(frozen=True)
class Betting:
    evidence: Floats
    """By batch: the log of the capital over the level that raises an alarm."""
    crossings: list[Crossing]
    """The first for each group."""


def bet_on(totals: Totals, bets: Bets, named: Ints, repeats: float = 1) -> Betting:
    """`totals` is by batch and condition. `named` has the group that each bet is about. `repeats`
    is the most batches that one person is in."""
    batches, conditions = totals.sums.shape[:2]
    if not (batches and len(bets.lower)):
        return Betting(np.full(batches, -np.inf), [])
    found = [_excesses(Totals(totals.sums[:, at]), bets) for at in range(conditions)]
    excess, starts = (np.hstack(own) for own in zip(*found, strict=True))

    # By batch, bet and stake. Hölder's inequality lets each batch count for 1 / repeats.
    gains = np.nan_to_num(excess[:, :, None] * _STAKES - _STAKES**2 / 2) / repeats
    after = gains.cumsum(axis=0)
    before = after - gains
    # Every batch starts a new bet, with its share of the capital (Shiryaev and Roberts).
    capital = after + np.logaddexp.accumulate(-before, axis=0)
    capital += np.log(_STAKE_SHARES * FALSE_ALARMS / HORIZON / excess.shape[1])
    by_bet = scipy.special.logsumexp(capital, axis=2)
    evidence = scipy.special.logsumexp(by_bet, axis=1)

    crossings, named = [], np.tile(named, conditions)
    leads = (evidence >= 0)[:, None] & (by_bet == by_bet.max(axis=1, keepdims=True))
    # The bets must have gained. A batch's share of the capital is no evidence.
    is_past = (leads | (by_bet >= 0)) & (gains > 0).any(axis=2)
    for group in np.unique(named[is_past.any(axis=0)]):
        own: Bools = is_past & (named == group)
        batch = int(own.any(axis=1).argmax())
        bet = int(np.where(own[batch], by_bet[batch], -np.inf).argmax())
        path = before[: batch + 1, bet, capital[batch, bet].argmax()]
        first = batch - int(path[::-1].argmin())
        condition, place = divmod(bet, len(bets.lower))
        crossings.append(Crossing(batch, int(starts[first, bet]), condition, place))
    return Betting(evidence, sorted(crossings, key=lambda crossing: crossing.batch))


def _excesses(totals: Totals, bets: Bets) -> tuple[Floats, Ints]:
    """By batch and bet: how many standard errors it is past the limit, and the first batch that was
    pooled for that. NaN until the pool is large enough."""
    running = Totals(np.concatenate([np.zeros_like(totals.sums[:1]), totals.sums.cumsum(axis=0)]))
    starts, is_due = _pools(running, bets)
    batch, bet = np.nonzero(is_due)
    first, low, high = starts[batch, bet], bets.lower[bet], bets.higher[bet]

    def pooled(sums: Floats, *groups: Ints) -> Floats:
        return np.asarray(sums[(batch + 1, *groups)] - sums[(first, *groups)])

    mass = {"low": pooled(running.mass, low), "high": pooled(running.mass, high)}
    places = {"low": low, "high": high}
    rate = {side: pooled(running.hits, own) / mass[side] for side, own in places.items()}
    worth = {side: mass[side] ** 2 / pooled(running.squares, own) for side, own in places.items()}
    nn, ny, yy = running.products

    def covariance(one: str, other: str) -> Floats:
        a, b = places[one], places[other]
        about = pooled(yy, a, b) + rate[one] * rate[other] * pooled(nn, a, b)
        about -= rate[one] * pooled(ny, a, b) + rate[other] * pooled(ny, b, a)
        return np.asarray(about / mass[one] / mass[other])

    excess = bets.ratio * rate["high"] - rate["low"] - bets.slack
    seen = covariance("low", "low") + bets.ratio**2 * covariance("high", "high")
    seen -= 2 * bets.ratio * covariance("low", "high")
    # A lucky rate near 0 or 1 shows too little variance, so take at least that on the limit.
    parts = {"low": 1 / worth["low"], "high": bets.ratio**2 / worth["high"]}
    step = excess / (parts["low"] + parts["high"])
    on_limit = {
        "low": (rate["low"] + step * parts["low"]).clip(0, 1),
        "high": (rate["high"] - step * parts["high"] / bets.ratio).clip(0, 1),
    }
    least = sum(parts[side] * own * (1 - own) for side, own in on_limit.items())

    found = np.full(is_due.shape, np.nan)
    found[batch, bet] = excess / np.sqrt(np.maximum(np.maximum(seen, least), 1e-12))
    return found, starts


def _pools(running: Totals, bets: Bets) -> tuple[Ints, Bools]:
    """By batch and bet: where its pool starts, and whether it is now large enough to bet on. That
    goes by the groups' sizes and everyone's rate, and not by how the groups differ."""
    overall = running.hits.sum(axis=1) / np.maximum(running.mass.sum(axis=1), 1e-300)
    # A rate of 0 or 1 would never be bet on, so the rarer decision is taken to have at least 1%.
    needed = _RARER_DECISIONS / np.maximum(overall * (1 - overall), 0.01)
    pairs = np.stack([bets.lower, bets.higher])
    mass, squares = running.mass[:, pairs], running.squares[:, pairs]
    starts = np.zeros((len(mass) - 1, len(bets.lower)), dtype=np.intp)
    is_due = np.zeros(starts.shape, dtype=bool)
    start, mass_before, squares_before = starts[0].copy(), mass[0].copy(), squares[0].copy()
    for end in range(1, len(mass)):
        size = mass[end] - mass_before
        due = (size * np.abs(size) > needed[end] * (squares[end] - squares_before)).all(axis=0)
        starts[end - 1], is_due[end - 1] = start, due
        np.copyto(start, end, where=due)
        np.copyto(mass_before, mass[end], where=due)
        np.copyto(squares_before, squares[end], where=due)
    return starts, is_due

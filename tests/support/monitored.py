"""Simulated years of batches, as the totals that a monitor keeps."""

from dataclasses import dataclass
from itertools import permutations

import numpy as np

from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.membership.randomized import randomized
from core.fairness.sampling import Sampling
from core.fairness.sequential.betting import Bets, bet_on
from core.fairness.sequential.totals import Totals
from core.fairness.target import EVERYONE
from core.privacy.randomized_response import channel

BATCHES, SHIFT_AT = 52, 20


@dataclass(frozen=True)
class Year:
    """The first half of the groups sits on the limit below the rest."""

    shares: tuple[float, ...]
    rows: int
    epsilon: float = 1_000
    top_rate: float = 0.5
    ratio: float = 1
    slack: float = 0.05

    def _chances(self, drop=0):
        groups = len(self.shares)
        rates = np.full(groups, self.top_rate)
        rates[: groups // 2] = self.ratio * self.top_rate - self.slack
        rates[0] -= drop
        by_decision = np.array(self.shares) * np.stack([1 - rates, rates])
        return (by_decision @ channel(self.epsilon, [1] * groups)).ravel()

    def totals(self, counts):
        groups = len(self.shares)
        decisions, answers = np.divmod(np.arange(2 * groups), groups)
        noise = channel(self.epsilon, [1] * groups)
        grouped = GroupedDecisions(
            list(map(str, range(groups))),
            randomized(answers, np.zeros(2 * groups, dtype=bool), noise),
            np.zeros(2 * groups, dtype=int),
            decisions == 1,
            Sampling(2 * groups, counts=counts),
        )
        return Totals.of(grouped, EVERYONE)

    def standard_error(self):
        """Of the first group's distance from the limit below the last, in one batch."""
        contrast = np.zeros(len(self.shares))
        contrast[[0, -1]] = -1, self.ratio
        covariance = self.totals(self.rows * self._chances()).rates().covariance
        return np.sqrt(contrast @ covariance @ contrast)

    def first_alarms(self, runs, rng, shift=0):
        """By run: the first crossing, or None. The first group drops by `shift` errors."""
        # Totals are linear in the counts of independent rows.
        of_one = np.array([self.totals(unit).sums for unit in np.eye(2 * len(self.shares))])
        chances = np.tile(self._chances(), (BATCHES, 1))
        chances[SHIFT_AT:] = self._chances(shift * self.standard_error())
        lower, higher = np.array(list(permutations(range(len(self.shares)), 2))).T
        bets, found = Bets(lower, higher, self.ratio, self.slack), []
        for _ in range(runs):
            sums = np.tensordot(rng.multinomial(self.rows, chances), of_one, axes=1)
            crossings = bet_on(Totals(sums[:, None]), bets, lower).crossings
            found.append(crossings[0] if crossings else None)
        return found

    def false_alarms(self, runs, rng):
        return np.mean([alarm is not None for alarm in self.first_alarms(runs, rng)])

    def median_delay(self, runs, rng, shift):
        """In batches, where 1 is the first that has the shift."""
        alarms = self.first_alarms(runs, rng, shift)
        delays = [alarm.batch - SHIFT_AT + 1 if alarm else np.inf for alarm in alarms]
        return np.median([delay for delay in delays if delay > 0])


YEARS = {
    "Two groups": Year((0.4, 0.6), 2_000),
    "Two groups, randomized": Year((0.4, 0.6), 2_000, epsilon=1),
    "Five groups": Year((0.2,) * 5, 5_000),
    "Five unequal groups, randomized": Year((0.1, 0.1, 0.1, 0.2, 0.5), 20_000, epsilon=2),
    "An impact ratio of rare decisions": Year((0.3, 0.7), 3_000, top_rate=0.06, ratio=0.8, slack=0),
    "No gap allowed": Year((0.2,) * 5, 2_000, slack=0),
}
SMALL_GROUP = Year((0.02, 0.98), 300)
"""Six people a batch."""

"""Simulated populations with a known truth, to test intervals against."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.membership.randomized import randomized
from core.fairness.sampling import Sampling
from core.privacy.randomized_response import channel, randomize

SHARES = {2: [0.35, 0.65], 5: [0.05, 0.1, 0.15, 0.3, 0.4]}


@dataclass(frozen=True)
class Population:
    groups: int
    epsilon: float
    clean_ratio: float
    rows: int
    gap: float
    self_selected: bool
    lowest_rate: float = 0.3

    @property
    def shares(self):
        return SHARES[self.groups]

    @property
    def rates(self):
        """Decisions ignore the label, so these are the true and false positive rates too."""
        return self.lowest_rate + np.linspace(0, self.gap, self.groups)

    def draw(self, rng, claim_random=False):
        truth = rng.choice(self.groups, self.rows, p=self.shares)
        labels = (rng.random(self.rows) < 0.45).astype(np.int8)
        decisions = rng.random(self.rows) < self.rates[truth]
        willing = np.ones(self.rows)
        if self.self_selected:
            willing = (1 + truth % 2) * (1 + labels) * (1 + 0.5 * decisions)
        clean = rng.random(self.rows) < self.clean_ratio * willing / willing.mean()
        answers = np.where(clean, truth, randomize(truth, self.groups, self.epsilon, rng.random))
        membership = randomized(answers, clean, channel(self.epsilon, [1] * self.groups))
        names = [f"g{group}" for group in range(self.groups)]
        grouped = GroupedDecisions(names, membership, labels, decisions, Sampling(self.rows))
        declared = "self_selected" if self.self_selected and not claim_random else "random"
        return grouped.merged().with_efficient_weights(declared)


def tally(population, draws, rng):
    """Counts by (kind of estimate, "covered" | "missed" | "null")."""
    rates, counts = population.rates, Counter()

    def note(kind, estimate, truth):
        if estimate.value is None:
            counts[kind, "null"] += 1
        else:
            held = estimate.low - 1e-12 <= truth <= estimate.high + 1e-12
            counts[kind, "covered" if held else "missed"] += 1

    for _ in range(draws):
        measured = population.draw(rng)
        groups = measured.groups()
        highest = max(
            (rate for rate, ok in zip(rates, measured.rates().measurable, strict=True) if ok),
            default=1,
        )
        for group, rate, share in zip(groups, rates, population.shares, strict=True):
            note("share", group.share, share)
            note("rate", group.selection_rate, rate)
            note("rate", group.true_positive_rate, rate)
            note("ratio", group.impact_ratio, rate / highest)
        for _, gap in measured.gaps():
            kept = [
                r for r, name in zip(rates, measured.names, strict=True) if name not in gap.left_out
            ]
            note("gap", gap, np.ptp(kept) if kept else 0)
    return counts


def area_under_curve(labels, scores):
    """Return the chance that a positive row outscores a negative one, for scores with no ties."""
    negatives, positives = (np.sort(scores[labels == label]) for label in (0, 1))
    return np.searchsorted(negatives, positives).mean() / len(negatives)


def coverage(counts, kind):
    return counts[kind, "covered"] / max(counts[kind, "covered"] + counts[kind, "missed"], 1)

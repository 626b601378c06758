"""Each group's AUC (statistics.md, "Scores").

The AUC is the chance that a row with a positive label outranks one with a negative label. Within a
group it is Σ wᵢ·wⱼ·[i outranks j] / (Σ wᵢ · Σ wⱼ), over positives i and negatives j. Here w is a
row's membership weight, whose expectation is 1 for a member and 0 otherwise, times its *mass*,
which is its sampling weight times the number of identical people that it stands for.

A membership weight is noisy if the person randomized their reported group for privacy. Two rows'
noise is independent, so the product of their weights is unbiased.
"""

from dataclasses import replace

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.fairness.estimate import Estimate
from core.fairness.estimation.intervals import ScoreTest
from core.fairness.estimation.means import group_means
from core.fairness.measures.performance import area_under_curve
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL

_TOO_FEW = Estimate(reason="The group has too few rows with one of the labels to measure.")
"""The result for a group that lacks positives or negatives."""
_PRIOR_PEOPLE = 10
"""The strength of the prior on an AUC's variance, in people of the rarer label. With few of them
the variance is itself uncertain. So it is blended with the largest that it can be, which has a
quarter of the say at this many people."""


def group_aucs(
    membership: Membership, sampling: Sampling, labels: Ints, ranks: Ints
) -> list[Estimate]:
    """Return each group's AUC with its interval. `ranks` number the scores from 0, and may tie."""
    by_label = [group_means(membership, labels == y, labels == y, sampling) for y in (0, 1)]
    cells = np.where(labels == NO_LABEL, 0, 2 * ranks + labels)
    mass = sampling.weighted(labels != NO_LABEL)
    rarer_people = np.minimum(*(means.people for means in by_label))
    freedom = np.minimum(rarer_people - 1, np.minimum(*(means.test.freedom for means in by_label)))
    size_noise = np.add(*(_noise_of_size(membership, sampling, labels == y) for y in (0, 1)))
    estimates = []
    for group, by_pattern in enumerate(membership.weights.T):
        if not all(means.measurable[group] for means in by_label):
            estimates.append(_TOO_FEW)
            continue
        weights = np.where(labels == NO_LABEL, 0, by_pattern[membership.pattern])
        by_cell = np.bincount(cells, mass * weights, minlength=2 * int(ranks.max()) + 2)
        area, influences = area_with_influences(*by_cell.reshape(-1, 2).T)
        variance = sampling.variance_of_total(weights * influences[cells])
        estimates.append(
            _interval(area, variance, rarer_people[group], freedom[group], size_noise[group])
        )
    return estimates


def _noise_of_size(membership: Membership, sampling: Sampling, among: Bools) -> Floats:
    """Return the variance that randomization gives each group's size, over that size squared."""
    squared = sampling.squared_mass(among)
    noise = membership.total(squared, power=2) - membership.total(squared)
    return np.maximum(noise, 0) / np.maximum(
        membership.total(sampling.weighted(among)) ** 2, 1e-300
    )


def area_with_influences(negatives: Floats, positives: Floats) -> tuple[float, Floats]:
    """Return the AUC and a row's influence on it, from the mass of each label at each rank.

    The influence of a row is at index 2 · rank + label. It is that of DeLong, DeLong and
    Clarke-Pearson (1988).
    """
    outranks = (negatives.cumsum() - negatives / 2) / negatives.sum()
    is_outranked = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    area = float(positives @ outranks / positives.sum())
    influences = [(is_outranked - area) / negatives.sum(), (outranks - area) / positives.sum()]
    return area, np.column_stack(influences).ravel()


def _interval(
    area: float, variance: float, rarer_people: float, freedom: float, size_noise: float
) -> Estimate:
    """Return the AUC with Wilson's interval, for as many trials as would have this variance.

    `rarer_people` is the number of people with the rarer label, and `freedom` the degrees of
    freedom. `size_noise` is the relative variance of the AUC's denominator, which widens the
    interval as in Fieller's.
    """
    area = min(max(area, 0), 1)
    spread = area * (1 - area)
    prior_share = (_PRIOR_PEOPLE / (_PRIOR_PEOPLE + rarer_people * 4 * spread)) ** 2
    observed_per_trial = variance / spread if spread else 0
    per_trial = max(
        observed_per_trial, prior_share / rarer_people + (1 - prior_share) * observed_per_trial
    )
    test = ScoreTest(
        size=np.ones(1),
        constant=np.array([max(per_trial * spread, variance)]),
        slope=np.array([per_trial * (1 - 2 * area)]),
        curve=np.array([size_noise - per_trial]),
        freedom=np.array([freedom]),
    )
    (down,), (up,) = test.reach()
    return Estimate.of_fraction(area - down, area, area + up)


def with_exact_aucs(
    binned: list[Estimate], membership: Membership, sampling: Sampling, labels: Ints, scores: Floats
) -> list[Estimate]:
    """Replace AUCs from binned scores by those from the scores themselves, keeping the intervals.

    Every row's group must be known exactly.
    """
    estimates = []
    for estimate, by_pattern in zip(binned, membership.weights.T, strict=True):
        if estimate.low is not None and estimate.high is not None:
            rows = np.flatnonzero((by_pattern == 1)[membership.pattern])
            group_sampling = replace(sampling, people=None, clusters=None).take(rows)
            area = area_under_curve(labels[rows], scores[rows], group_sampling) or 0
            estimate = Estimate.of_fraction(estimate.low, area, estimate.high)
        estimates.append(estimate)
    return estimates

"""Each group's AUC (statistics.md, "Scores")."""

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
_PEOPLE_TO_BELIEVE = 10
"""With few people of the rarer label, an AUC's variance is itself uncertain. So it is blended with
the largest that it can be, which has a quarter of the say at this many people."""


def group_areas(
    membership: Membership, sampling: Sampling, labels: Ints, ranks: Ints
) -> list[Estimate]:
    """The chance that a positive of the group outranks a negative of it. `ranks` are from 0."""
    sides = [group_means(membership, labels == y, labels == y, sampling) for y in (0, 1)]
    cells = np.where(labels == NO_LABEL, 0, 2 * ranks + labels)
    mass = sampling.weighted(labels != NO_LABEL)
    rarer = np.minimum(*(side.people for side in sides))
    freedom = np.minimum(rarer - 1, np.minimum(*(side.test.freedom for side in sides)))
    blur = np.add(*(_noise_of_size(membership, sampling, labels == y) for y in (0, 1)))
    found = []
    for group, by_pattern in enumerate(membership.weights.T):
        if not all(side.measurable[group] for side in sides):
            found.append(_TOO_FEW)
            continue
        weights = by_pattern[membership.pattern] * (labels != NO_LABEL)
        by_cell = np.bincount(cells, mass * weights, minlength=2 * int(ranks.max()) + 2)
        area, influences = area_with_influences(*by_cell.reshape(-1, 2).T)
        variance = sampling.variance_of_total(weights * influences[cells])
        found.append(_interval(area, variance, rarer[group], freedom[group], blur[group]))
    return found


def _noise_of_size(membership: Membership, sampling: Sampling, among: Bools) -> Floats:
    """By group: the variance that randomization gives its size, over that size squared."""
    squared = sampling.squared_mass(among)
    noise = membership.total(squared, power=2) - membership.total(squared)
    return np.maximum(noise, 0) / np.maximum(
        membership.total(sampling.weighted(among)) ** 2, 1e-300
    )


def area_with_influences(negatives: Floats, positives: Floats) -> tuple[float, Floats]:
    """From the mass at each rank. The influence of a row, by rank and label, is that of DeLong,
    DeLong and Clarke-Pearson (1988)."""
    outranks = (negatives.cumsum() - negatives / 2) / negatives.sum()
    is_outranked = 1 - (positives.cumsum() - positives / 2) / positives.sum()
    area = float(positives @ outranks / positives.sum())
    influences = [(is_outranked - area) / negatives.sum(), (outranks - area) / positives.sum()]
    return area, np.column_stack(influences).ravel()


def _interval(area: float, variance: float, rarer: float, freedom: float, blur: float) -> Estimate:
    """Wilson's interval, for as many trials as would have this variance."""
    area = min(max(area, 0), 1)
    spread = area * (1 - area)
    doubt = (_PEOPLE_TO_BELIEVE / (_PEOPLE_TO_BELIEVE + rarer * 4 * spread)) ** 2
    seen = variance / spread if spread else 0
    per_trial = max(seen, doubt / rarer + (1 - doubt) * seen)
    test = ScoreTest(
        size=np.ones(1),
        constant=np.array([max(per_trial * spread, variance)]),
        slope=np.array([per_trial * (1 - 2 * area)]),
        curve=np.array([blur - per_trial]),
        freedom=np.array([freedom]),
    )
    (down,), (up,) = test.reach()
    return Estimate.of_fraction(area - down, area, area + up)


def with_exact_areas(
    binned: list[Estimate], membership: Membership, sampling: Sampling, labels: Ints, scores: Floats
) -> list[Estimate]:
    """Where every membership is known, the values from the scores themselves, without bins."""
    found = []
    for estimate, by_pattern in zip(binned, membership.weights.T, strict=True):
        if estimate.low is not None and estimate.high is not None:
            rows = np.flatnonzero((by_pattern == 1)[membership.pattern])
            own = replace(sampling, people=None, clusters=None).take(rows)
            area = area_under_curve(labels[rows], scores[rows], own) or 0
            estimate = Estimate.of_fraction(estimate.low, area, estimate.high)
        found.append(estimate)
    return found

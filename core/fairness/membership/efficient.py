"""Tighter weights, for clean rows that are a random sample (statistics.md, "Efficient weights")."""

from dataclasses import replace

import numpy as np

from core.arrays import Floats, Ints
from core.fairness.estimate import normal_quantile
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

_FALSE_CONTRADICTIONS = 0.002
"""How often a true claim of random disclosure is doubted. That costs only a wider interval, and
at 1 in 500 a user hardly ever sees the warning without cause."""


def has_several_noise_classes(inverse: Membership) -> bool:
    """With one class there is nothing to prefer, and the efficient weights are the inverse ones."""
    occurs = (inverse.by_pattern(None) > 0) & inverse.known_patterns
    return len(np.unique(inverse.noise_class[occurs])) > 1


def precisions(inverse: Membership, sampling: Sampling, centre: Floats | float) -> Floats:
    """By pattern: 1 / its class's mean squared distance from `centre`, scaled to mean 1."""
    counts = inverse.by_pattern(sampling.counts) * inverse.known_patterns
    squares = ((inverse.weights - centre) ** 2).sum(axis=1)
    rows, spread = (np.bincount(inverse.noise_class, own) for own in (counts, counts * squares))
    # One more row of unit variance keeps a handful of well-predicted rows from taking over.
    by_pattern = ((rows + 1) / (spread + 1))[inverse.noise_class]
    return np.asarray(by_pattern / np.average(by_pattern, weights=_known_mass(inverse, sampling)))


def _known_mass(inverse: Membership, sampling: Sampling) -> Floats:
    return np.asarray(inverse.by_pattern(sampling.mass) * inverse.known_patterns)


def efficient(inverse: Membership, sampling: Sampling, prior: Floats | None = None) -> Membership:
    """w = π + c · (inverse - π), where c is the precision of the row's noise class, with mean 1.

    `prior` is π = P(group | features) by pattern, from a model that saw none of these rows.
    Without it, π is the groups' shares.
    """
    if prior is None:
        mass = _known_mass(inverse, sampling) * precisions(inverse, sampling, 0.0)
        prior = np.average(inverse.weights, axis=0, weights=mass).clip(0, 1)
    weights = prior + precisions(inverse, sampling, prior)[:, None] * (inverse.weights - prior)
    return replace(inverse, weights=weights * inverse.known_patterns[:, None])


def _disagreements(
    inverse: Membership, tighter: Membership, sampling: Sampling, cells: Ints
) -> Floats:
    """The squared z-scores of the differences in group sizes, overall and in each cell of rows.

    Under random disclosure both are unbiased, so each total of their difference has mean zero.
    """
    difference = replace(inverse, weights=tighter.weights - inverse.weights)
    subsets = [cells == cell for cell in range(int(cells.max()) + 1)] + [cells >= 0]
    totals = np.array([difference.total(sampling.weighted(rows)) for rows in subsets])
    variances = np.array([difference.total(sampling.squared_mass(rows), 2) for rows in subsets])
    return np.asarray(totals[variances > 0] ** 2 / variances[variances > 0])


def contradicts_random_disclosure(
    inverse: Membership, tighter: Membership, sampling: Sampling, cells: Ints
) -> bool:
    """Whether the two give different group sizes beyond chance, anywhere."""
    squares = _disagreements(inverse, tighter, sampling, cells)
    z = normal_quantile(_FALSE_CONTRADICTIONS / max(len(squares), 1))
    return bool((squares > z**2).any())


def blended(inverse: Membership, sampling: Sampling, prior: Floats, cells: Ints) -> Membership:
    """Between the efficient and the inverse weights, by the share of their disagreement that is
    beyond chance. It has a smaller error than either and some bias, so it is for training only."""
    if not has_several_noise_classes(inverse):
        return inverse
    inverse = inverse.one_pattern_a_row()
    tighter = efficient(inverse, sampling, prior)
    real = 1 - 1 / max(float(_disagreements(inverse, tighter, sampling, cells).mean()), 1)
    return replace(inverse, weights=tighter.weights + real * (inverse.weights - tighter.weights))

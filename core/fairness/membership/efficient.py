"""Membership weights with less variance (statistics.md, "Efficient weights").

People *answer* with their group, such as their sex. They either *disclose* it truthfully, or
*randomize* it by adding noise for privacy. The weights here are valid only if those who disclosed
are a random sample.

A row's weight for a group has expectation 1 if it is a member and 0 if not. The *inverse* weights
get that by undoing each row's randomization, and give a noisy row as much say as a disclosed one.
The *efficient* weights give more say to the less noisy rows. Rows with the same weights share a
*pattern*, and patterns that went through the same noise share a *noise class*.
"""

from dataclasses import replace

import numpy as np

from core.arrays import Floats, Ints
from core.fairness.estimate import normal_quantile
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

_FALSE_CONTRADICTIONS = 0.002
"""The chance that a true claim of random disclosure is doubted. That costs only a wider interval,
and at 1 in 500 a user hardly ever sees the warning without cause."""


def has_several_noise_classes(inverse: Membership) -> bool:
    """Return whether the rows went through different noise.

    If they did not, the efficient weights are the same as the inverse ones.
    """
    occurs = (inverse.by_pattern(None) > 0) & inverse.known_patterns
    return len(np.unique(inverse.noise_class[occurs])) > 1


def precisions(inverse: Membership, sampling: Sampling, centre: Floats | float) -> Floats:
    """Return each pattern's precision, scaled to a mean of 1 over the rows that answered.

    The precision is 1 over its noise class's mean of ‖weights - centre‖².
    """
    counts = inverse.by_pattern(sampling.counts) * inverse.known_patterns
    squares = ((inverse.weights - centre) ** 2).sum(axis=1)
    rows, spread = (
        np.bincount(inverse.noise_class, summands) for summands in (counts, counts * squares)
    )
    # One more row of unit variance keeps a handful of well-predicted rows from taking over.
    by_pattern = ((rows + 1) / (spread + 1))[inverse.noise_class]
    return np.asarray(by_pattern / np.average(by_pattern, weights=_known_mass(inverse, sampling)))


def _known_mass(inverse: Membership, sampling: Sampling) -> Floats:
    """Return each pattern's total of sampling weight times count, with 0 if it has no answer."""
    return np.asarray(inverse.by_pattern(sampling.mass) * inverse.known_patterns)


def efficient(inverse: Membership, sampling: Sampling, prior: Floats | None = None) -> Membership:
    """Return the efficient weights, w = π + c · (inverse - π).

    Here c is the precision of the row's noise class, with mean 1. `prior` is π = P(group |
    features), with a row for each pattern and a column for each group, from a model that saw none
    of these rows. Without it, π is the groups' shares.
    """
    if prior is None:
        mass = _known_mass(inverse, sampling) * precisions(inverse, sampling, 0.0)
        prior = np.average(inverse.weights, axis=0, weights=mass).clip(0, 1)
    weights = prior + precisions(inverse, sampling, prior)[:, None] * (inverse.weights - prior)
    return replace(inverse, weights=weights * inverse.known_patterns[:, None])


def _disagreements(
    inverse: Membership, tighter: Membership, sampling: Sampling, cells: Ints
) -> Floats:
    """Return the squared z-scores of the differences in group sizes under two sets of weights.

    There is one for each group, overall and within each value of `cells`, which gives each row a
    code, such as for its label and decision. Under random disclosure both the inverse and the
    efficient (`tighter`) weights are unbiased, so each difference has mean zero.
    """
    difference = replace(inverse, weights=tighter.weights - inverse.weights)
    row_masks = [cells == cell for cell in range(int(cells.max()) + 1)] + [cells >= 0]
    totals = np.array([difference.total(sampling.weighted(rows)) for rows in row_masks])
    variances = np.array([difference.total(sampling.squared_mass(rows), 2) for rows in row_masks])
    return np.asarray(totals[variances > 0] ** 2 / variances[variances > 0])


def contradicts_random_disclosure(
    inverse: Membership, tighter: Membership, sampling: Sampling, cells: Ints
) -> bool:
    """Return whether the inverse and the efficient (`tighter`) weights disagree beyond chance.

    Their group sizes are compared overall and within each value of `cells`, with Bonferroni's
    correction.
    """
    squares = _disagreements(inverse, tighter, sampling, cells)
    z = normal_quantile(_FALSE_CONTRADICTIONS / max(len(squares), 1))
    return bool((squares > z**2).any())


def blended(inverse: Membership, sampling: Sampling, prior: Floats, cells: Ints) -> Membership:
    """Return weights between the efficient and the inverse ones, for training only.

    They move toward the inverse weights as the two disagree, by the share of that disagreement that
    chance does not explain. The result has a smaller error than either, and some bias. `prior` is
    P(group | features) for each row, and the disagreement is measured within each value of `cells`.
    """
    if not has_several_noise_classes(inverse):
        return inverse
    inverse = inverse.one_pattern_per_row()
    tighter = efficient(inverse, sampling, prior)
    share_beyond_chance = 1 - 1 / max(
        float(_disagreements(inverse, tighter, sampling, cells).mean()), 1
    )
    return replace(
        inverse, weights=tighter.weights + share_beyond_chance * (inverse.weights - tighter.weights)
    )

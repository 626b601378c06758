"""Make the trees that ship give each group the rule's rate (statistics.md, "Distilling").

Trees that imitate the rule correct less than it does. So their leaves are moved, along directions
that follow φ, until the rates agree on rows that the trees were not fitted to.
"""

import numpy as np
import scipy
from scipy.special import expit

from core.arrays import Floats, Ints

_SMOOTHING = 0.05
"""In log-odds. A decision becomes sigmoid(margin / this), so that rates have a gradient."""
_NEAR = 0.5
"""In log-odds. Directions are fitted mainly to rows this near the threshold."""
_STEP, _LEAF_PRIOR = 0.3, 1.0
"""Of the boosting that fits the directions. Each leaf is shrunk as if by a row of zeros."""
_NEWTON_STEPS, _DAMPING = 8, 0.6
"""Real decisions can move faster than smoothed ones, so a full step could overshoot."""
_RIDGE = 0.003
"""A move of 1 in log-odds must be worth this much of a rate. It stops moves that do nothing."""


def fit_directions(leaves: Ints, margins: Floats, phi: Floats, most_leaves: int) -> Floats:
    """By tree, leaf and column: leaf values whose sum over the trees follows that column of φ.

    `leaves` is by row and tree.
    """
    weights = (1 / (1 + (margins / _NEAR) ** 2)).astype(np.float32)
    rows, trees = leaves.shape
    directions = np.zeros((trees, most_leaves, phi.shape[1]), dtype=np.float32)
    directions[0] = np.average(phi, axis=0, weights=weights)
    rest, starts = phi - directions[0, 0], np.arange(rows + 1, dtype=np.int32)
    for tree, own in enumerate(np.ascontiguousarray(leaves.T)):
        members = scipy.sparse.csc_array((weights, own, starts), shape=(most_leaves, rows))
        step = (
            _STEP
            * (members @ rest)
            / (np.bincount(own, weights, most_leaves) + _LEAF_PRIOR)[:, None]
        )
        directions[tree] += step
        rest -= step.astype(np.float32).take(own, axis=0)
    return directions


def sum_leaves(leaves: Ints, values: Floats) -> Floats:
    """By row: the sum over the trees of its leaves' values, which are by tree and leaf."""
    rows, trees = leaves.shape
    places = (leaves + np.arange(trees, dtype=np.int32) * values.shape[1]).ravel()
    members = scipy.sparse.csr_array(
        (np.ones(len(places), values.dtype), places, np.arange(rows + 1, dtype=np.int32) * trees),
        shape=(rows, trees * values.shape[1]),
    )
    return np.asarray(members @ values.reshape(-1, *values.shape[2:]))


def match_rates(margins: Floats, moves: Floats, terms: Floats, wanted: Floats) -> Floats:
    """How far to go along each of `moves`, so that decisions · `terms` are the wanted rates.

    By Newton's method. The slopes are of smoothed decisions, and the rates of real ones.
    """

    def misses(steps: Floats) -> Floats:
        return np.asarray((margins + moves @ steps >= 0) @ terms - wanted)

    ridge, tried = _RIDGE**2 * np.eye(moves.shape[1]), [np.zeros(moves.shape[1])]
    for _ in range(_NEWTON_STEPS):
        steps = tried[-1]
        soft = expit((margins + moves @ steps) / _SMOOTHING)
        slopes = (terms.T * (soft * (1 - soft) / _SMOOTHING)) @ moves
        change = np.linalg.solve(
            slopes.T @ slopes + ridge, slopes.T @ misses(steps) + ridge @ steps
        )
        tried.append(steps - _DAMPING * change)
    return min(tried, key=lambda own: float(misses(own) @ misses(own) + own @ ridge @ own))

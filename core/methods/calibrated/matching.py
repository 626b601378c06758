"""Adjust the released trees' leaves until each group gets the rate that the fair rule gives it.

A *group* is one value of a sensitive attribute, such as sex. The *rule* makes fair decisions, but
cannot be released, because it predicts each person's group. The trees are trained to imitate the
rule, but narrow the gaps between the groups' rates of positive decisions less than it does.

φ has a column for each rate, and says how much a positive decision for a row adds to it. A
*direction* is a change to all the leaves' values that shifts each row's score by about one column
of φ. The leaves are moved along the directions until the rates agree, on rows that the trees were
not fitted to (statistics.md, "Distilling").

A *margin* is a row's score in log-odds, whose decision is positive from zero up.
"""

import numpy as np
import scipy
from scipy.special import expit

from core.arrays import Floats, Ints

_SMOOTHING = 0.05
"""The scale, in log-odds, of a smoothed decision: sigmoid(margin / this). That gives the rates a
gradient. A smaller one is nearer the real decisions, and rests on fewer rows."""
_HALF_WEIGHT_MARGIN = 0.5
"""The margin, in log-odds, at which a row counts half when the directions are fitted. Only rows
near the threshold can change their decision, so they count the most."""
_LEARNING_RATE = 0.3
"""The share of the remaining residual that each tree takes when the directions are fitted. A lower
one spreads a direction over more trees, and leaves more of it unfitted."""
_LEAF_PRIOR = 1.0
"""The weight of an imagined row of zeros in each leaf. It shrinks the leaves that have few rows."""
_NEWTON_STEPS = 8
"""The number of Newton steps that match the rates. Each takes a pass over the rows, and the best of
them is kept."""
_DAMPING = 0.6
"""The share of each Newton step that is taken. Real decisions can move faster than smoothed ones,
so a full step could overshoot."""
_RIDGE = 0.003
"""The ridge penalty on moving the leaves: a move of 1 in log-odds costs as much as missing a rate
by this much. It prevents large moves that hardly change any rate."""


def fit_directions(leaves: Ints, margins: Floats, phi: Floats, max_leaves: int) -> Floats:
    """Return, for each column of φ, leaf values whose sum over the trees follows that column.

    The result has axes for the tree, the leaf and the column of φ. It is found by boosting, with
    the trees' shapes fixed. `leaves` gives the leaf that each row reaches, with a column per tree,
    and `margins` are the rule's margins for those rows.
    """
    weights = (1 / (1 + (margins / _HALF_WEIGHT_MARGIN) ** 2)).astype(np.float32)
    rows, trees = leaves.shape
    directions = np.zeros((trees, max_leaves, phi.shape[1]), dtype=np.float32)
    directions[0] = np.average(phi, axis=0, weights=weights)
    residuals = phi - directions[0, 0]
    starts = np.arange(rows + 1, dtype=np.int32)
    for tree, leaf_of_row in enumerate(np.ascontiguousarray(leaves.T)):
        # A sparse matrix that sums the data's rows, with their weights, into the leaves they reach.
        members = scipy.sparse.csc_array((weights, leaf_of_row, starts), shape=(max_leaves, rows))
        leaf_weights = np.bincount(leaf_of_row, weights, max_leaves) + _LEAF_PRIOR
        step = _LEARNING_RATE * (members @ residuals) / leaf_weights[:, None]
        directions[tree] += step
        residuals -= step.astype(np.float32).take(leaf_of_row, axis=0)
    return directions


def sum_leaves(leaves: Ints, values: Floats) -> Floats:
    """Return, for each row, the sum over the trees of the values of the leaves that it reaches.

    `leaves` has a row per data row and a column per tree. `values` has a row per tree and a column
    per leaf. Any further axis of `values` is kept.
    """
    rows, trees = leaves.shape
    leaf_indices = (leaves + np.arange(trees, dtype=np.int32) * values.shape[1]).ravel()
    # A column for each leaf of every tree, with 1 in the rows that reach that leaf.
    members = scipy.sparse.csr_array(
        (
            np.ones(len(leaf_indices), values.dtype),
            leaf_indices,
            np.arange(rows + 1, dtype=np.int32) * trees,
        ),
        shape=(rows, trees * values.shape[1]),
    )
    return np.asarray(members @ values.reshape(-1, *values.shape[2:]))


def match_rates(margins: Floats, moves: Floats, terms: Floats, wanted_rates: Floats) -> Floats:
    """Return how far to go along each direction, so that the trees give the wanted rates.

    `moves` has a column per direction, with the change in each row's margin for one unit of it.
    `decisions @ terms` gives the rates. This is Newton's method, with the slopes of smoothed
    decisions and the rates of real ones.
    """

    def misses(amounts: Floats) -> Floats:
        return np.asarray((margins + moves @ amounts >= 0) @ terms - wanted_rates)

    def penalised_error(amounts: Floats) -> float:
        return float(misses(amounts) @ misses(amounts) + amounts @ ridge @ amounts)

    ridge = _RIDGE**2 * np.eye(moves.shape[1])
    tried = [np.zeros(moves.shape[1])]
    for _ in range(_NEWTON_STEPS):
        amounts = tried[-1]
        smoothed = expit((margins + moves @ amounts) / _SMOOTHING)
        slopes = (terms.T * (smoothed * (1 - smoothed) / _SMOOTHING)) @ moves
        change = np.linalg.solve(
            slopes.T @ slopes + ridge, slopes.T @ misses(amounts) + ridge @ amounts
        )
        tried.append(amounts - _DAMPING * change)
    return min(tried, key=penalised_error)

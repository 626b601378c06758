"""From a model's score to a calibrated chance of the positive label (statistics.md, "Probability").

A fair model's score is moved away from that chance on purpose, and so is one with a threshold other
than 0.5.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Array, Floats, Ints
from core.fairness.sampling import Sampling

_FURTHEST = 16.0
"""In log-odds: where a score of single precision becomes 1."""
_STEP = 0.005
"""Margins are rounded to this, so that the fit takes the same time for any number of rows."""
_EVENTS_A_PIECE, _MOST_PIECES = 100, 8
"""A piece's slope needs about this many rows of the rarer label."""
_LEAST_SLOPE = 0.02
"""So that the chance always rises with the score."""
_STIFFNESS = 2.0
"""The weight of a normal prior that neighbouring pieces have one slope."""


def log_odds_of(scores: Array) -> Floats:
    with np.errstate(divide="ignore"):
        return np.asarray((np.log(scores) - np.log1p(-scores)).clip(-_FURTHEST, _FURTHEST))


@dataclass(frozen=True)
class ProbabilityCurve:
    """A rising broken line, from the score's log-odds to the label's."""

    knots: list[float]
    heights: list[float]

    def of(self, scores: Array) -> Floats:
        log_odds = np.interp(log_odds_of(scores.astype(np.float64)), self.knots, self.heights)
        return np.asarray(1 / (1 + np.exp(-log_odds)))


def fit_curve(margins: Floats, labels: Ints, sampling: Sampling) -> ProbabilityCurve:
    """By logistic regression, on rows that the model was not fitted to."""
    margins = margins.astype(np.float64).clip(-_FURTHEST, _FURTHEST)
    rows, positives = len(labels), int(labels.sum())
    pieces = int(np.clip(min(positives, rows - positives) // _EVENTS_A_PIECE, 1, _MOST_PIECES))
    # Rounded, so that the file holds nobody's score.
    centre, *inner = np.quantile(margins, [0.5, *np.arange(1, pieces) / pieces]).round(2)
    knots = np.unique([-_FURTHEST, *inner, _FURTHEST])

    def ramps(points: Floats) -> Floats:
        clipped = (own[:, None].clip(knots[:-1], knots[1:]) for own in (points, np.array([centre])))
        return np.column_stack([np.ones(len(points)), np.subtract(*clipped)])

    # Platt's targets, which keep a small sample from promising certainty.
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (rows - positives + 2))
    steps, mass = np.rint((margins + _FURTHEST) / _STEP).astype(np.intp), sampling.relative_weights
    occurring = np.flatnonzero(np.bincount(steps))
    weights, hits = (np.bincount(steps, own)[occurring] for own in (mass, mass * targets))
    inputs = ramps(occurring * _STEP - _FURTHEST)
    bends = np.diff(np.eye(len(knots))[1:], axis=0)

    def loss(terms: Floats) -> tuple[float, Floats]:
        log_odds, bent = inputs @ terms, bends @ terms
        value = weights @ np.logaddexp(0, log_odds) - hits @ log_odds
        slope = (weights * scipy.special.expit(log_odds) - hits) @ inputs
        return (
            float(value + _STIFFNESS / 2 * bent @ bent) / rows,
            (slope + _STIFFNESS * bent @ bends) / rows,
        )

    bounds = [(-_FURTHEST, _FURTHEST)] + [(_LEAST_SLOPE, _FURTHEST)] * (len(knots) - 1)
    terms = scipy.optimize.minimize(loss, np.ones(len(knots)), jac=True, bounds=bounds).x
    return ProbabilityCurve(knots.tolist(), (ramps(knots) @ terms).round(6).tolist())

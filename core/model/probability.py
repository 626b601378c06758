"""From a model's score to a calibrated chance of the positive label (statistics.md, "Probability").

A fair model's score is moved away from that chance on purpose, and so is one with a threshold other
than 0.5.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Array, Floats, Ints, sample_rows
from core.fairness.sampling import Sampling

_FURTHEST = 16.0
"""In log-odds: where a score of single precision becomes 1."""
_MOST_ROWS, _EVENTS_A_PIECE, _MOST_PIECES = 50_000, 100, 8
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
    rows = sample_rows(len(margins), _MOST_ROWS)
    margins, labels = margins[rows].astype(np.float64).clip(-_FURTHEST, _FURTHEST), labels[rows]
    weights, positives = sampling.take(rows).relative_weights, int(labels.sum())
    pieces = int(np.clip(min(positives, len(rows) - positives) // _EVENTS_A_PIECE, 1, _MOST_PIECES))
    # Rounded, so that the file holds nobody's score.
    inner = np.quantile(margins, np.arange(1, pieces) / pieces).round(2)
    knots, centre = np.unique([-_FURTHEST, *inner, _FURTHEST]), float(np.median(margins))

    def ramps(points: Floats) -> Floats:
        clipped = (own[:, None].clip(knots[:-1], knots[1:]) for own in (points, np.array([centre])))
        return np.column_stack([np.ones(len(points)), np.subtract(*clipped)])

    inputs = ramps(margins)
    # Platt's targets, which keep a small sample from promising certainty.
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (len(rows) - positives + 2))
    bends = np.diff(np.eye(len(knots))[1:], axis=0)

    def loss(terms: Floats) -> tuple[float, Floats]:
        log_odds, bent = inputs @ terms, bends @ terms
        value = weights @ (np.logaddexp(0, log_odds) - targets * log_odds)
        slope = (weights * (scipy.special.expit(log_odds) - targets)) @ inputs
        return (
            float(value + _STIFFNESS / 2 * bent @ bent) / len(rows),
            (slope + _STIFFNESS * bent @ bends) / len(rows),
        )

    bounds = [(-_FURTHEST, _FURTHEST)] + [(_LEAST_SLOPE, _FURTHEST)] * (len(knots) - 1)
    terms = scipy.optimize.minimize(loss, np.ones(len(knots)), jac=True, bounds=bounds).x
    return ProbabilityCurve(knots.tolist(), (ramps(knots) @ terms).round(6).tolist())

"""Calibrate a model's score into the chance of a positive label (statistics.md, "Probability").

The score itself is not that chance: a fair model's score is moved away from it on purpose, and so
is the score of a model with a threshold other than 0.5. A *margin* is a score's log-odds. The
calibration curve is piecewise linear in the margin, and its pieces meet at *knots*.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Array, Floats, Ints
from core.fairness.sampling import Sampling

_MAX_LOG_ODDS = 16.0
"""The largest size of a margin. Near here, a score in single precision becomes 1."""
_MARGIN_STEP = 0.005
"""The step that margins are rounded to. Rows with the same rounded margin are pooled, so the
optimizer's time does not grow with the number of rows."""
_EVENTS_PER_PIECE = 100
"""How many rows of the rarer label the curve needs for each piece, to estimate its slope."""
_MAX_PIECES = 8
"""The most pieces in a curve. More would follow the data more closely, and its noise too."""
_MIN_SLOPE = 0.02
"""The lowest slope of a piece. It is above zero, so that the chance always rises with the score."""
_SLOPE_CHANGE_PENALTY = 2.0
"""The precision of a normal prior that neighbouring pieces have the same slope."""


def log_odds_of(scores: Array) -> Floats:
    """Return the log-odds of scores from 0 to 1, clipped so that they are finite."""
    with np.errstate(divide="ignore"):
        return np.asarray((np.log(scores) - np.log1p(-scores)).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS))


@dataclass(frozen=True)
class ProbabilityCurve:
    """A rising piecewise linear function from the score's log-odds to the label's."""

    knots: list[float]
    """The score's log-odds at the ends of the pieces, in rising order."""
    heights: list[float]
    """The log-odds of a positive label at each knot."""

    def of(self, scores: Array) -> Floats:
        """Return the chance of a positive label for each score."""
        log_odds = np.interp(log_odds_of(scores.astype(np.float64)), self.knots, self.heights)
        return np.asarray(1 / (1 + np.exp(-log_odds)))


def fit_curve(margins: Floats, labels: Ints, sampling: Sampling) -> ProbabilityCurve:
    """Fit the curve by logistic regression of 0/1 labels on margins, weighted as `sampling` says.

    The rows must be ones that the model was not fitted to.
    """
    margins = margins.astype(np.float64).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
    rows = len(labels)
    positives = int(labels.sum())
    pieces = int(np.clip(min(positives, rows - positives) // _EVENTS_PER_PIECE, 1, _MAX_PIECES))
    # Rounded, so that the model's file holds nobody's score.
    centre, *inner_knots = np.quantile(margins, [0.5, *np.arange(1, pieces) / pieces]).round(2)
    knots = np.unique([-_MAX_LOG_ODDS, *inner_knots, _MAX_LOG_ODDS])

    def ramps(points: Floats) -> Floats:
        """Return the design matrix: an intercept, and a ramp for each piece, 0 at the centre."""
        clipped = points[:, None].clip(knots[:-1], knots[1:])
        clipped_centre = np.array([[centre]]).clip(knots[:-1], knots[1:])
        return np.column_stack([np.ones(len(points)), clipped - clipped_centre])

    # Platt's targets, which keep a small sample from promising certainty.
    targets = np.where(labels, (positives + 1) / (positives + 2), 1 / (rows - positives + 2))
    # Rows whose margins round to the same step are pooled.
    steps = np.rint((margins + _MAX_LOG_ODDS) / _MARGIN_STEP).astype(np.intp)
    occurring = np.flatnonzero(np.bincount(steps))
    row_weights = sampling.relative_weights
    weights = np.bincount(steps, row_weights)[occurring]
    positive_weights = np.bincount(steps, row_weights * targets)[occurring]
    inputs = ramps(occurring * _MARGIN_STEP - _MAX_LOG_ODDS)
    # The matrix that turns the coefficients into the changes of slope between pieces.
    bends = np.diff(np.eye(len(knots))[1:], axis=0)

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        """Return the penalized log loss per row, and its gradient."""
        log_odds = inputs @ coefficients
        slope_changes = bends @ coefficients
        value = weights @ np.logaddexp(0, log_odds) - positive_weights @ log_odds
        gradient = (weights * scipy.special.expit(log_odds) - positive_weights) @ inputs
        return (
            float(value + _SLOPE_CHANGE_PENALTY / 2 * slope_changes @ slope_changes) / rows,
            (gradient + _SLOPE_CHANGE_PENALTY * slope_changes @ bends) / rows,
        )

    bounds = [(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)] + [(_MIN_SLOPE, _MAX_LOG_ODDS)] * (len(knots) - 1)
    coefficients = scipy.optimize.minimize(loss, np.ones(len(knots)), jac=True, bounds=bounds).x
    return ProbabilityCurve(knots.tolist(), (ramps(knots) @ coefficients).round(6).tolist())

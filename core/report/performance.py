"""How well decisions match labels."""

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.datasets.binary import NO_LABEL
from core.report.types import Performance


def measure_performance(
    labels: Ints, decisions: Bools, scores: Floats | None = None
) -> Performance:
    cells = np.bincount(2 * labels + decisions, minlength=2 * NO_LABEL)[: 2 * NO_LABEL].tolist()
    true_negative, false_positive, false_negative, true_positive = cells
    negatives, positives = true_negative + false_positive, false_negative + true_positive
    if not positives + negatives:
        return Performance()
    found = Performance(accuracy=(true_positive + true_negative) / (positives + negatives))
    if positives + false_positive:
        found.f1 = 2 * true_positive / (positives + true_positive + false_positive)
    if positives and negatives:
        found.balanced_accuracy = (true_positive / positives + true_negative / negatives) / 2
        if scores is not None:
            found.auc = _area_under_curve(scores[labels == 1], scores[labels == 0])
    return found


def _area_under_curve(positives: Floats, negatives: Floats) -> float:
    """The chance that a positive outscores a negative, with ties counting half."""
    positives, negatives = np.sort(positives), np.sort(negatives)
    below = np.searchsorted(negatives, positives, side="left").sum()
    not_above = np.searchsorted(negatives, positives, side="right").sum()
    return float((below + not_above) / (2 * len(positives) * len(negatives)))


def predicts_one_class(labels: Ints, decisions: Bools) -> bool:
    """Whether one decision is under 2% of all, and under a fifth as common as its label.

    The second test spares a model that rightly flags a rare outcome rarely.
    """
    selected = float(decisions.mean())
    labelled = labels[labels != NO_LABEL]
    positive = float(labelled.mean()) if len(labelled) else 0.5
    return any(
        rate <= min(0.02, base / 5)
        for rate, base in ((selected, positive), (1 - selected, 1 - positive))
    )


def gain_over_constant(labels: Ints, decisions: Bools, threshold: float) -> float:
    """How much better than the best constant, under the costs that `threshold` implies.

    At 0.5 this is half the gain in accuracy.
    """
    worth = labels - threshold
    return float(worth @ decisions / len(worth) - max(worth.mean(), 0))

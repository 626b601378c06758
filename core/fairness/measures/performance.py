"""How well decisions and scores match the labels, over all groups together.

A label is 1 (positive), 0 (negative) or NO_LABEL. Every figure weights a row by its *mass*, which
is its sampling weight times the number of identical people that it stands for.
"""

import numpy as np

from core.arrays import Array, Bools, Floats, Ints
from core.fairness.estimation.comparisons import differences
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.membership.disclosed import disclosed
from core.fairness.membership.interface import UNKNOWN
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL
from core.fields import Documented

_RARE_DECISION = 0.02
"""The share of the rows under which a decision is rare. So rare a decision can leave no gap above a
few points, whoever gets it."""
_RARER_THAN_ITS_LABEL = 5
"""How many times rarer than its label a rare decision must be, for the model to count as predicting
one class. This spares a model that rightly flags a rare outcome rarely."""


class Performance(Documented):
    """How well a model matches the labels. A figure is null where the labels, scores or decisions
    that it needs are absent."""

    accuracy: float | None = None
    balanced_accuracy: float | None = None
    f1: float | None = None
    auc: float | None = None
    selection_rate: float | None = None
    """The share of positive decisions."""


def _confusion(labels: Ints, decisions: Bools, sampling: Sampling) -> Array:
    """Return the confusion matrix of the rows' mass.

    It has a row for each label (0, 1 and none), and a column for each decision (0 and 1).
    """
    return np.bincount(2 * labels + decisions, sampling.mass, minlength=6).reshape(3, 2)


def measure_performance(
    labels: Ints, decisions: Bools, sampling: Sampling, scores: Floats | None = None
) -> Performance:
    """Return every measure of performance that these labels, decisions and scores allow."""
    cells = _confusion(labels, decisions, sampling)[:NO_LABEL].ravel().tolist()
    true_negative, false_positive, false_negative, true_positive = cells
    negatives, positives = true_negative + false_positive, false_negative + true_positive
    performance = Performance(selection_rate=sampling.mean(decisions))
    if not positives + negatives:
        return performance
    performance.accuracy = (true_positive + true_negative) / (positives + negatives)
    if positives + false_positive:
        performance.f1 = 2 * true_positive / (positives + true_positive + false_positive)
    if positives and negatives:
        performance.balanced_accuracy = (true_positive / positives + true_negative / negatives) / 2
        if scores is not None:
            performance.auc = area_under_curve(labels, scores, sampling)
    return performance


def area_under_curve(labels: Ints, scores: Floats, sampling: Sampling) -> float | None:
    """Return the AUC: the chance that a positive outscores a negative, with ties counting half.

    It is None unless both labels occur.
    """
    mass = sampling.mass

    def ranked(rows: Bools) -> tuple[Floats, Array]:
        if mass is None:  # Sorting values is several times quicker than sorting their indices.
            return np.sort(scores[rows]), np.ones(np.count_nonzero(rows))
        order = np.argsort(scores[rows])
        return scores[rows][order], mass[rows][order].astype(np.float64)

    (positives, positive_mass), (negatives, negative_mass) = (ranked(labels == y) for y in (1, 0))
    if not (len(positives) and len(negatives)):
        return None
    up_to = np.concatenate([[0], negative_mass.cumsum()])
    below = up_to[negatives.searchsorted(positives, side="left")]
    not_above = up_to[negatives.searchsorted(positives, side="right")]
    return float(positive_mass @ (below + not_above) / (2 * positive_mass.sum() * up_to[-1]))


def auc_error_by_chance(labels: Ints, sampling: Sampling) -> float:
    """Return the standard error of the AUC of a score that says nothing about the label.

    It is Mann and Whitney's, √((1/n₀ + 1/n₁) / 12), with each label's effective number of people n.
    """
    inverse_sizes = [
        sampling.squared_mass(labels == side).sum() / sampling.weighted(labels == side).sum() ** 2
        for side in (0, 1)
    ]
    return float(np.sqrt(sum(inverse_sizes) / 12))


def predicts_one_class(labels: Ints, decisions: Bools, sampling: Sampling) -> bool:
    """Return whether one decision is under 2% of all, and under a fifth as common as its label."""
    cells = _confusion(labels, decisions, sampling)
    decision_shares = cells.sum(axis=0) / cells.sum()
    label_mass = cells[:NO_LABEL].sum(axis=1)
    base_rates = label_mass / label_mass.sum() if label_mass.any() else np.full(2, 0.5)
    return bool(
        (decision_shares <= np.minimum(_RARE_DECISION, base_rates / _RARER_THAN_ITS_LABEL)).any()
    )


def gain_over_constant(
    labels: Ints, decisions: Bools, sampling: Sampling, threshold: float
) -> float:
    """Return how much better the decisions are than the best single decision for everyone.

    A positive decision is worth label - threshold, and a negative one is worth 0. At a threshold of
    0.5, the result is half the gain in accuracy.
    """
    cells = _confusion(labels, decisions, sampling)[:NO_LABEL]
    worth = np.array([-threshold, 1 - threshold]) / cells.sum()
    return float(worth @ cells[:, 1] - max(worth @ cells.sum(axis=1), 0))


def runs_against_labels(labels: Ints, decisions: Bools, sampling: Sampling) -> bool:
    """Return whether negatives get the positive decision clearly more often than positives do.

    Such decisions are worse than a constant whatever an error costs, so this needs no threshold.
    """
    by_label = disclosed(np.where(labels == NO_LABEL, UNKNOWN, labels), count=2)
    rates = GroupedDecisions(["0", "1"], by_label, labels, decisions, sampling).merged().rates()
    advantage = differences(rates, reference=0)[1]
    return advantage.high is not None and advantage.high < 0

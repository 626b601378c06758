"""How well decisions match labels. Every figure follows the rows' weights and counts."""

import numpy as np

from core.arrays import Array, Bools, Floats, Ints
from core.fairness.estimation.comparisons import differences
from core.fairness.measures.decisions import GroupedDecisions
from core.fairness.membership.disclosed import disclosed
from core.fairness.membership.interface import UNKNOWN
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL
from core.fields import Documented

_RARE_DECISION, _RARER_THAN_ITS_LABEL = 0.02, 5
"""A decision this rare can leave no gap above a few points, whoever gets it. The second bound
spares a model that rightly flags a rare outcome rarely."""


class Performance(Documented):
    """Each is null where the labels, scores or decisions that it needs are absent."""

    accuracy: float | None = None
    balanced_accuracy: float | None = None
    f1: float | None = None
    auc: float | None = None
    selection_rate: float | None = None
    """The share of positive decisions."""


def _confusion(labels: Ints, decisions: Bools, sampling: Sampling) -> Array:
    """The mass of the rows, by label (0, 1 and none) and decision."""
    return np.bincount(2 * labels + decisions, sampling.mass, minlength=6).reshape(3, 2)


def measure_performance(
    labels: Ints, decisions: Bools, sampling: Sampling, scores: Floats | None = None
) -> Performance:
    cells = _confusion(labels, decisions, sampling)[:NO_LABEL].ravel().tolist()
    true_negative, false_positive, false_negative, true_positive = cells
    negatives, positives = true_negative + false_positive, false_negative + true_positive
    found = Performance(selection_rate=sampling.mean(decisions))
    if not positives + negatives:
        return found
    found.accuracy = (true_positive + true_negative) / (positives + negatives)
    if positives + false_positive:
        found.f1 = 2 * true_positive / (positives + true_positive + false_positive)
    if positives and negatives:
        found.balanced_accuracy = (true_positive / positives + true_negative / negatives) / 2
        if scores is not None:
            found.auc = area_under_curve(labels, scores, sampling)
    return found


def area_under_curve(labels: Ints, scores: Floats, sampling: Sampling) -> float | None:
    """The chance that a positive outscores a negative, with ties counting half."""
    mass = sampling.mass

    def ranked(rows: Bools) -> tuple[Floats, Array]:
        if mass is None:  # Sorting values is several times quicker than sorting their places.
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


def chance_spread_of_area(labels: Ints, sampling: Sampling) -> float:
    """The AUC's standard error for a score that says nothing: Mann and Whitney's, on each label's
    effective number of people."""
    inverse_sizes = [
        sampling.squared_mass(labels == side).sum() / sampling.weighted(labels == side).sum() ** 2
        for side in (0, 1)
    ]
    return float(np.sqrt(sum(inverse_sizes) / 12))


def predicts_one_class(labels: Ints, decisions: Bools, sampling: Sampling) -> bool:
    """Whether one decision is under 2% of all, and under a fifth as common as its label."""
    cells = _confusion(labels, decisions, sampling)
    decided, labelled = cells.sum(axis=0) / cells.sum(), cells[:NO_LABEL].sum(axis=1)
    base_rates = labelled / labelled.sum() if labelled.any() else np.full(2, 0.5)
    return bool((decided <= np.minimum(_RARE_DECISION, base_rates / _RARER_THAN_ITS_LABEL)).any())


def gain_over_constant(
    labels: Ints, decisions: Bools, sampling: Sampling, threshold: float
) -> float:
    """How much better than the best constant, under the costs that `threshold` implies.

    At 0.5 this is half the gain in accuracy.
    """
    cells = _confusion(labels, decisions, sampling)[:NO_LABEL]
    worth = np.array([-threshold, 1 - threshold]) / cells.sum()
    return float(worth @ cells[:, 1] - max(worth @ cells.sum(axis=1), 0))


def runs_against_labels(labels: Ints, decisions: Bools, sampling: Sampling) -> bool:
    """Whether negatives get the positive decision clearly more often than positives do.

    Such decisions are worse than a constant whatever an error costs, so this needs no threshold.
    """
    by_label = disclosed(np.where(labels == NO_LABEL, UNKNOWN, labels), count=2)
    rates = GroupedDecisions(["0", "1"], by_label, labels, decisions, sampling).merged().rates()
    advantage = differences(rates, reference=0)[1]
    return advantage.high is not None and advantage.high < 0

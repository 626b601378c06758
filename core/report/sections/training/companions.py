"""The sections on what else training could have given.

They come from the *companions*, which are models that were fitted beside the released one. The
*baseline* ignores fairness, and the *frontier* has a model for each of several other limits.

A *gap* is the highest group's rate minus the lowest's. A *limit* is the largest gap, or the lowest
ratio between two groups' rates, that a model is trained to keep to.
"""

from typing import Any

from core.fairness.estimate import Gap
from core.fairness.measures.decisions import Gaps
from core.fairness.measures.performance import Performance
from core.fields import Documented
from core.predictions.predictions import Predictions
from core.report.sections.groups import overall_performance, whole_breakdown
from core.report.sections.verdict import whole_evidence
from core.report.subject import Subject


class Baseline(Documented):
    """The same learner with no fairness term."""

    performance: Performance
    gaps: Gaps


class FrontierPoint(Documented):
    """What training to one limit gives, on the held-out rows."""

    max_gap: float | None
    min_ratio: float | None
    accuracy: float | None
    f1: float | None
    selection_rate: float | None = None
    gap: Gap
    lowest_impact_ratio: Gap
    chosen: bool
    """This point is the job's own model."""


def training_details(subject: Subject) -> dict[str, Any] | None:
    """Return what the training method chose or estimated. An audit has nothing."""
    if subject.training is None:
        return None
    details = subject.training.fit.details
    # One decision for everyone keeps to any limit, and is no success.
    if subject.once(whole_evidence).one_class and "target_reached" in details:
        return details | {"target_reached": False}
    return details


def baseline_predictions(subject: Subject) -> Predictions | None:
    """Return the baseline's predictions, or None if no separate baseline was fitted."""
    companions = subject.training.companions if subject.training else None
    if companions is None or companions.baseline_margins is None:
        return None
    margins = companions.baseline_margins
    return subject.predictions.deciding(margins >= 0, margins)


def measure_baseline(subject: Subject) -> Baseline | None:
    """Return a trained model's baseline. A model with no fairness term is its own."""
    if subject.training is None:
        return None
    predictions = baseline_predictions(subject)
    if predictions is None:
        gaps = subject.once(whole_breakdown).gaps
        return Baseline(performance=subject.once(overall_performance), gaps=gaps)
    measured = subject.measured
    gaps = measured.grouped(predictions).gaps()
    return Baseline(performance=measured.performance(predictions), gaps=gaps)


def measure_frontier(subject: Subject) -> list[FrontierPoint] | None:
    """Return the accuracy and gap at each limit that the method tried, if it tried several."""
    companions = subject.training.companions if subject.training else None
    if companions is None or not companions.frontier:
        return None
    measured, released = subject.measured, subject.predictions
    points = []
    for tried in companions.frontier:
        decisions = released.decisions if tried.decisions is None else tried.decisions
        predictions = released.deciding(decisions)
        performance, grouped = measured.performance(predictions), measured.grouped(predictions)
        points.append(
            FrontierPoint(
                max_gap=tried.limit.max_gap,
                min_ratio=tried.limit.min_ratio,
                accuracy=performance.accuracy,
                f1=performance.f1,
                selection_rate=performance.selection_rate,
                gap=grouped.gap(subject.plan.target.constraint),
                lowest_impact_ratio=grouped.lowest_ratio(),
                chosen=tried.decisions is None,
            )
        )
    return points

"""The parts of a report that only a trained model has."""

from typing import Any

from core.methods.task import FrontierDecisions
from core.report.measured import MeasuredRows, Predictions, TrainingResults
from core.report.sections.training.comparison import compare
from core.report.sections.training.model_privacy import explain_noise
from core.report.types import Baseline, FrontierPoint, Report


def training_sections(
    report: Report, measured: MeasuredRows, predictions: Predictions, training: TrainingResults
) -> dict[str, Any]:
    fit, companions, details = training.fit, training.companions, training.fit.details
    if report.one_class and "target_reached" in details:  # A constant meets any limit.
        details = details | {"target_reached": False}
    ordinary, baseline = predictions, Baseline(performance=report.performance, gaps=report.gaps)
    if companions is None:
        return {"training": details, "baseline": baseline}

    if (margins := companions.baseline_margins) is not None:
        ordinary = predictions.deciding(margins >= 0, margins)
        baseline = Baseline(
            performance=measured.performance(ordinary), gaps=measured.grouped(ordinary).gaps()
        )
    frontier = [_point(report, measured, predictions, point) for point in companions.frontier]
    found = {"training": details, "baseline": baseline, "frontier": frontier or None}
    if training.champion:
        found["comparison"] = compare(measured, training.champion, predictions, report.constraint)
    if fit.guarantee and companions.twin:
        found["model_privacy"] = explain_noise(
            fit.guarantee, companions.twin, measured, ordinary=ordinary, private=predictions
        )
    return found


def _point(
    report: Report, measured: MeasuredRows, released: Predictions, point: FrontierDecisions
) -> FrontierPoint:
    own = released.deciding(released.decisions if point.decisions is None else point.decisions)
    performance, grouped = measured.performance(own), measured.grouped(own)
    return FrontierPoint(
        max_gap=point.limit.max_gap,
        min_ratio=point.limit.min_ratio,
        accuracy=performance.accuracy,
        f1=performance.f1,
        selection_rate=performance.selection_rate,
        gap=grouped.gap(report.constraint),
        lowest_impact_ratio=grouped.lowest_ratio(),
        chosen=point.decisions is None,
    )

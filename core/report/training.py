"""The parts of a report that only a trained model has."""

from typing import Any

from core.arrays import Bools
from core.methods.task import FrontierDecisions
from core.report.measured import MeasuredRows, TrainingResults
from core.report.model_privacy import explain_noise
from core.report.types import Baseline, FrontierPoint, Report


def training_sections(
    report: Report, measured: MeasuredRows, decisions: Bools, training: TrainingResults
) -> dict[str, Any]:
    fit, companions = training.fit, training.companions
    if companions is None:
        own = Baseline(performance=report.performance, gaps=report.gaps)
        return {"training": fit.details, "baseline": own}

    margins = companions.baseline_margins
    baseline = Baseline(
        performance=measured.performance(margins >= 0, margins),
        gaps=measured.grouped(margins >= 0).gaps(),
    )
    frontier = [_point(report, measured, decisions, point) for point in companions.frontier]
    found = {"training": fit.details, "baseline": baseline, "frontier": frontier or None}
    if fit.guarantee and companions.twin:
        found["model_privacy"] = explain_noise(
            fit.guarantee, companions.twin, measured, ordinary=margins >= 0, private=decisions
        )
    return found


def _point(
    report: Report, measured: MeasuredRows, released: Bools, point: FrontierDecisions
) -> FrontierPoint:
    decisions = released if point.decisions is None else point.decisions
    performance, grouped = measured.performance(decisions), measured.grouped(decisions)
    return FrontierPoint(
        max_gap=point.limit.max_gap,
        min_ratio=point.limit.min_ratio,
        accuracy=performance.accuracy,
        f1=performance.f1,
        gap=grouped.gap(report.constraint),
        lowest_impact_ratio=grouped.lowest_ratio(report.outcome.positive_is_favorable),
        chosen=point.decisions is None,
    )

"""The parts of a report that only a trained model has."""

from core.arrays import Bools
from core.methods.task import Fit
from core.model.encoder import Features
from core.report.build import Measured
from core.report.performance import gain_over_constant, measure_performance
from core.report.types import Baseline, FrontierPoint, Report


def add_training_findings(
    report: Report,
    fit: Fit,
    measured: Measured,
    held_out: Features,
    decisions: Bools,
    threshold: float,
) -> None:
    labels = measured.labels
    report.training = fit.details
    report.warnings += fit.warnings
    if not report.one_class and gain_over_constant(labels, decisions, threshold) < 0:
        report.worse_than_constant = True
        report.warnings.append(
            "On the held-out rows the model does worse than giving everyone the same decision, so "
            "a small gap says little."
        )
        if report.verdict == "met":
            report.verdict = "inconclusive"

    report.baseline = Baseline(performance=report.performance, gaps=report.gaps)
    if fit.baseline:
        margins = fit.baseline()(held_out)
        report.baseline = Baseline(
            performance=measure_performance(labels, margins >= 0, margins),
            gaps=measured.fairness(margins >= 0).gaps(),
        )

    if fit.frontier:
        report.frontier = []
        for limit, own in fit.frontier(held_out):
            chosen = decisions if own is None else own
            performance, fairness = measure_performance(labels, chosen), measured.fairness(chosen)
            report.frontier.append(
                FrontierPoint(
                    max_gap=limit.max_gap,
                    min_ratio=limit.min_ratio,
                    accuracy=performance.accuracy,
                    f1=performance.f1,
                    gap=fairness.gap(report.constraint),
                    lowest_impact_ratio=fairness.lowest_ratio(report.outcome.positive_is_favorable),
                    chosen=own is None,
                )
            )
    if fit.model_privacy:
        report.model_privacy = fit.model_privacy(held_out, measured, decisions)

    # A model trained to a limit sits on it, so its interval straddles it at any sample size.
    settings = report.run.settings
    if (
        report.judgement
        and fit.sits_on_limit
        and settings.get("tolerance") in (None, settings.get("max_gap"))
    ):
        report.judgement.rows_to_settle = None

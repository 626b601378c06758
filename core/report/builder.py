"""The one builder of reports, for training jobs and audits."""

from importlib.metadata import version
from typing import Any

from core.arrays import Bools
from core.fairness.decisions import GroupedDecisions
from core.fairness.performance import gain_over_constant, predicts_one_class, runs_against_labels
from core.fairness.target import Target
from core.fairness.verdict import Evidence, decide
from core.report import sections
from core.report.measured import MeasuredRows, Predictions, TrainingResults
from core.report.training import training_sections
from core.report.types import Report, Run
from core.tables.names import quote_all


def build_report(
    measured: MeasuredRows,
    predictions: Predictions,
    target: Target,
    settings: dict[str, Any],
    training: TrainingResults | None = None,
) -> Report:
    """`settings` is the request as it is stored. With no `training`, this is an audit."""
    rows, decisions, outcome = measured.rows, predictions.decisions, predictions.outcome
    favorable = outcome.positive_is_favorable
    grouped = measured.grouped(decisions)
    evidence = _evidence(measured, predictions, grouped, target, training)
    verdict, judgement = decide(target, evidence)
    report = Report(
        kind="train" if training else "audit",
        outcome=outcome,
        constraint=target.constraint,
        performance=measured.performance(decisions, predictions.scores),
        one_class=evidence.one_class,
        worse_than_constant=evidence.worse_than_constant,
        gaps=grouped.gaps(),
        groups=grouped.groups(favorable),
        by_attribute=sections.by_attribute(measured, decisions, favorable),
        naive_gaps=measured.grouped_by(rows.attribute.taken_as_true(), decisions).gaps(),
        true_gaps=None if rows.truth is None else measured.grouped_by(rows.truth, decisions).gaps(),
        lowest_impact_ratio=grouped.lowest_ratio(favorable),
        verdict=verdict,
        judgement=judgement,
        unknown=sections.unknown(measured, decisions),
        disclosed=sections.disclosed(measured, decisions, favorable),
        privacy=sections.privacy(measured, grouped, training.inference if training else None),
        sampling=sections.sampling(measured, grouped),
        run=_describe_run(measured, predictions, settings, training),
        warnings=[
            *measured.description.summary.warnings,
            *_warnings(measured, decisions, evidence, target),
            *predictions.warnings,
            *(training.fit.warnings if training else []),
        ],
    )
    if training is None:
        return report
    return report.model_copy(update=training_sections(report, measured, decisions, training))


def _evidence(
    measured: MeasuredRows,
    predictions: Predictions,
    grouped: GroupedDecisions,
    target: Target,
    training: TrainingResults | None,
) -> Evidence:
    judged = (measured.rows.labels, predictions.decisions, measured.rows.sampling)
    one_class = predicts_one_class(*judged)
    # Only training says what an error costs. An audit must allow for any cost.
    worse = (
        gain_over_constant(*judged, training.threshold) < 0
        if training
        else runs_against_labels(*judged)
    )
    judged_as_trained = target.tolerance in (None, target.max_gap)
    return Evidence(
        grouped,
        predictions.outcome.positive_is_favorable,
        one_class=one_class,
        worse_than_constant=worse and not one_class,
        sits_on_limit=bool(training and training.fit.sits_on_limit and judged_as_trained),
    )


def _warnings(
    measured: MeasuredRows, decisions: Bools, evidence: Evidence, target: Target
) -> list[str]:
    warnings = []
    if evidence.one_class:
        warnings.append(
            f"The model predicts nearly one class: {measured.rows.sampling.mean(decisions):.1%} of "
            "its decisions are positive. Its gaps are small for that reason alone. If the outcome "
            "is rare, set threshold to 'balanced' or to a lower value."
        )
    if evidence.worse_than_constant:
        warnings.append(
            "On the measured rows the model does worse than giving everyone the same decision, so "
            "a small gap says little."
        )
    if left_out := evidence.grouped.gap(target.constraint).left_out:
        warnings.append(
            f"Groups too small to measure were left out of the gap: {quote_all(left_out)}. "
            "More rows, a larger epsilon or merge_groups would bring them in."
        )
    if evidence.grouped.disclosure_contradicted:
        warnings.append(
            "Disclosure was taken to be random, but the clean and private rows disagree beyond "
            "chance. The inverse estimator, which does not assume it, was used instead."
        )
    return warnings


def _describe_run(
    measured: MeasuredRows,
    predictions: Predictions,
    settings: dict[str, Any],
    training: TrainingResults | None,
) -> Run:
    spec, summary = measured.description
    return Run(
        method=settings.get("method", "audit"),
        settings=settings,
        seed=settings.get("seed"),
        version=version("fairsp"),
        dataset=spec.model_dump(exclude_defaults=True),
        training_rows=training.training_rows if training else None,
        measured_rows=measured.rows.sampling.count_rows(),
        columns_used=predictions.columns,
        columns_left_out=[
            column
            for column in summary.columns
            if column.role != "feature" and column.name not in predictions.columns
        ],
    )

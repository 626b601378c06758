"""The one builder of reports, for training jobs and audits."""

from importlib.metadata import version
from typing import Any

from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.target import Target
from core.fairness.verdict.decide import decide
from core.report.evidence import gather_evidence
from core.report.measured import MeasuredRows, Predictions, TrainingResults
from core.report.sections import privacy
from core.report.sections.assumptions import list_assumptions
from core.report.sections.disclosed import category_tables, disclosed_groups
from core.report.sections.finding import find_lead
from core.report.sections.groups import by_attribute, gaps_of, view_of
from core.report.sections.probabilities import summarise_probabilities
from core.report.sections.scores import list_drivers, summarise_scores
from core.report.sections.segments import measure_segments
from core.report.sections.training.companions import training_sections
from core.report.sections.warnings import measuring_warnings, verdict_warnings
from core.report.types import Report, Run

_SMALL_GROUPS_HIDDEN = (
    f"The people of groups of fewer than {FEWEST_PEOPLE} are left out of every figure, so that "
    "their decisions do not follow by subtraction."
)


def build_report(
    everyone: MeasuredRows,
    all_predictions: Predictions,
    target: Target,
    settings: dict[str, Any],
    training: TrainingResults | None = None,
) -> Report:
    """`settings` is the request as it is stored. With no `training`, this is an audit."""
    whole, predictions = everyone.decided(all_predictions)
    measured = whole.without_small_groups().without_remainders_of_segments()
    rows, outcome = measured.rows, predictions.outcome
    view = view_of(measured, predictions)
    evidence = gather_evidence(view, everyone, all_predictions, target, training)
    verdict, judgement = decide(target, evidence)
    grouped, breakdown = view.grouped, view.breakdown()
    segments = measure_segments(everyone, all_predictions, target)
    report = Report(
        **dict(breakdown),
        kind="train" if training else "audit",
        finding=find_lead(view, target.constraint),
        outcome=outcome,
        constraint=target.constraint,
        deserving_label="positive" if outcome.positive_is_favorable else "negative",
        performance=measured.performance(predictions),
        one_class=evidence.one_class,
        worse_than_constant=evidence.worse_than_constant,
        by_attribute=by_attribute(view),
        segments=segments,
        scores=summarise_scores(view),
        drivers=list_drivers(view, breakdown.groups),
        stand_in_explains=predictions.attribution.explained if predictions.attribution else None,
        naive_gaps=gaps_of(
            measured.grouped_by(rows.attribute.taken_as_true(), predictions), predictions
        ),
        true_gaps=None
        if rows.truth is None
        else gaps_of(measured.grouped_by(rows.truth, predictions), predictions),
        lowest_impact_ratio=grouped.lowest_ratio(),
        lowest_opposite_ratio=None
        if outcome.knows_favorable
        else grouped.reversed().lowest_ratio(),
        verdict=verdict,
        judgement=judgement,
        unknown=privacy.unknown(measured, predictions),
        disclosed=disclosed_groups(measured, predictions),
        categories=category_tables(measured, predictions),
        privacy=privacy.privacy(whole, grouped, training.inference if training else None),
        probabilities=summarise_probabilities(view),
        sampling=privacy.sampling(whole, grouped),
        run=_describe_run(whole, predictions, settings, training),
        assumptions=list_assumptions(
            measured, predictions, grouped, is_outside="prediction_column" in settings
        ),
        warnings=[
            *verdict_warnings(target, evidence, verdict, segments or {}),
            *(training.fit.warnings if training else []),
            *measuring_warnings(measured, predictions, evidence, target.constraint),
            *predictions.warnings,
            *[_SMALL_GROUPS_HIDDEN] * (measured.rows is not whole.rows),
            *measured.description.summary.warnings,
        ],
    )
    if training is None:
        return report
    return report.model_copy(update=training_sections(report, measured, predictions, training))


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

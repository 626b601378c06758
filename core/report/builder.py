"""The one builder of reports, for training jobs and audits."""

from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np

from core.fairness.decisions import GroupedDecisions
from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.performance import gain_over_constant, predicts_one_class, runs_against_labels
from core.fairness.target import Target
from core.fairness.verdict import Evidence, decide
from core.report import sections
from core.report.assumptions import list_assumptions
from core.report.measured import MeasuredRows, Predictions, TrainingResults
from core.report.training import training_sections
from core.report.types import Report, Run
from core.report.warnings import measuring_warnings

_ASK_FAVORABLE = "Give favorable_label, the outcome that people want. It needs no new upload."
_SMALL_GROUPS_HIDDEN = (
    f"The people of groups of fewer than {FEWEST_PEOPLE} are left out of every figure, so that "
    "their decisions do not follow by subtraction."
)


def build_report(
    measured: MeasuredRows,
    predictions: Predictions,
    target: Target,
    settings: dict[str, Any],
    training: TrainingResults | None = None,
) -> Report:
    """`settings` is the request as it is stored. With no `training`, this is an audit."""
    alternatives = {}
    if target.judged_by:
        alternatives = _alternatives(measured.without_small_groups(), predictions)
    if predictions.undecided is not None:
        decided = np.flatnonzero(~predictions.undecided)
        measured = replace(measured, rows=measured.rows.take(decided))
        predictions = predictions.take(decided)
    whole, measured = measured, measured.without_small_groups()
    rows, outcome = measured.rows, predictions.outcome
    evidence = _evidence(measured, predictions, alternatives, target, training)
    verdict, judgement = decide(target, evidence)
    grouped, both_ways = evidence.grouped, not outcome.knows_favorable
    report = Report(
        kind="train" if training else "audit",
        outcome=outcome,
        constraint=target.constraint,
        deserving_label="positive" if outcome.positive_is_favorable else "negative",
        performance=measured.performance(predictions),
        one_class=evidence.one_class,
        worse_than_constant=evidence.worse_than_constant,
        gaps=grouped.gaps(),
        groups=grouped.groups(both_ways),
        by_attribute=sections.by_attribute(measured, predictions),
        naive_gaps=measured.grouped_by(rows.attribute.taken_as_true(), predictions).gaps(),
        true_gaps=None
        if rows.truth is None
        else measured.grouped_by(rows.truth, predictions).gaps(),
        lowest_impact_ratio=grouped.lowest_ratio(),
        lowest_opposite_ratio=grouped.reversed().lowest_ratio() if both_ways else None,
        verdict=verdict,
        judgement=judgement,
        unknown=sections.unknown(measured, predictions),
        disclosed=sections.disclosed(measured, predictions),
        privacy=sections.privacy(whole, grouped, training.inference if training else None),
        sampling=sections.sampling(whole, grouped),
        run=_describe_run(whole, predictions, settings, training),
        assumptions=list_assumptions(
            measured, predictions, grouped, is_outside="prediction_column" in settings
        ),
        warnings=[
            *measured.description.summary.warnings,
            *measuring_warnings(measured, predictions, evidence, target.constraint),
            *[_SMALL_GROUPS_HIDDEN] * (measured.rows is not whole.rows),
            *predictions.warnings,
            *(training.fit.warnings if training else []),
        ],
    )
    if training is None:
        return report
    return report.model_copy(update=training_sections(report, measured, predictions, training))


def _alternatives(measured: MeasuredRows, predictions: Predictions) -> dict[str, GroupedDecisions]:
    """Other ways that the decisions may have gone. `met` must survive each."""
    found = {}
    if predictions.undecided is not None:
        for decision in (False, True):
            kind = (
                "favorable"
                if decision == predictions.outcome.positive_is_favorable
                else "unfavorable"
            )
            filled = predictions.deciding(
                np.where(predictions.undecided, decision, predictions.decisions)
            )
            found[f"the rows with no prediction were all {kind}"] = measured.grouped(filled)
    had_truth = measured.description.spec.mode != "randomized"
    if predictions.under_each_answer is not None and had_truth:
        clause = "the model is given true values, as the uploaded file had"
        found[clause] = measured.grouped_if_given_the_truth(predictions)
    return found


def _evidence(
    measured: MeasuredRows,
    predictions: Predictions,
    alternatives: dict[str, GroupedDecisions],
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
    knows_favorable = predictions.outcome.knows_favorable
    return Evidence(
        measured.grouped(predictions),
        one_class=one_class,
        worse_than_constant=worse and not one_class,
        sits_on_limit=bool(training and training.fit.sits_on_limit and judged_as_trained),
        open_direction=predictions.open_direction if knows_favorable else _ASK_FAVORABLE,
        alternatives=alternatives,
    )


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

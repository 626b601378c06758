"""Compute the report of one set of decisions. Training jobs and audits share it."""

from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any, Literal

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.datasets.attribute import UNKNOWN, Attribute, SensitiveColumn
from core.datasets.binary import SMALLEST_CELL, Outcome
from core.datasets.dataset import Dataset
from core.datasets.summary import Counts
from core.fairness.estimate import Estimate
from core.fairness.measure import EVERYONE, Measurement
from core.fairness.target import Judgement, Target
from core.report.performance import measure_performance, predicts_one_class
from core.report.types import (
    Breakdown,
    ColumnPrivacy,
    DisclosedGroup,
    Privacy,
    Report,
    Run,
    Unknown,
)
from core.tables.names import quote_all

_STATEMENTS = {
    "randomized": "The private values were randomized before the service saw them. Epsilon is the "
    "uploader's word: one stated too large cannot be detected, and would understate every gap.",
    "raw": "The service randomized the private values once, with operating-system randomness, and "
    "erased the upload. It had to be trusted with the true values until then.",
    "clean": "The attribute was used as it is. No privacy is claimed.",
    "simulate": "The randomization is simulated and the truth is kept. No privacy is claimed.",
}
_HIDDEN = Estimate(reason=f"Hidden: it would show fewer than {SMALLEST_CELL} people.")


@dataclass(frozen=True)
class Measured:
    """The rows that a report is about."""

    dataset: Dataset
    rows: Ints | None = None
    """None for all of them."""
    prior: Floats | None = None

    @cached_property
    def labels(self) -> Ints:
        return self.dataset.labels if self.rows is None else self.dataset.labels[self.rows]

    @cached_property
    def attribute(self) -> Attribute:
        return self._own(self.dataset.attribute)

    @cached_property
    def truth(self) -> Attribute | None:
        return None if self.dataset.truth is None else self._own(self.dataset.truth)

    def _own(self, attribute: Attribute) -> Attribute:
        return attribute if self.rows is None else attribute.take(self.rows)

    def fairness(self, decisions: Bools) -> Measurement:
        return Measurement.of(self.attribute, self.labels, decisions, self.prior)


def describe_run(
    dataset: Dataset,
    method: str,
    settings: dict[str, Any],
    *,
    columns: list[str],
    measured_rows: int,
    training_rows: int | None = None,
) -> Run:
    return Run(
        method=method,
        settings=settings,
        seed=settings.get("seed"),
        version=version("fairsp"),
        dataset=dataset.spec.model_dump(exclude_defaults=True),
        training_rows=training_rows,
        measured_rows=measured_rows,
        columns_used=columns,
        columns_left_out=[
            column
            for column in dataset.summary.columns
            if column.role != "feature" and column.name not in columns
        ],
    )


def build_report(
    kind: Literal["train", "audit"],
    measured: Measured,
    decisions: Bools,
    scores: Floats | None,
    *,
    outcome: Outcome,
    target: Target,
    run: Run,
) -> Report:
    attribute, labels = measured.attribute, measured.labels
    favorable = outcome.positive_is_favorable
    fairness = measured.fairness(decisions)
    gaps, ratio = fairness.gaps(), fairness.lowest_ratio(favorable)
    one_class = predicts_one_class(labels, decisions)

    judgement = verdict = None
    if target.judged_by:
        measure, limit = target.judged_by
        found = gaps.of(target.constraint) if measure == "gap" else ratio
        judgement = Judgement(measure=measure, limit=limit, measured=found)
        verdict = judgement.verdict(one_class)
        if verdict == "inconclusive" and not one_class:
            judgement.rows_to_settle = judgement.rows_needed(len(labels))

    def on(other: Attribute) -> Measurement:
        return Measurement.of(other, labels, decisions)

    by_attribute = None
    if len(attribute.columns) > 1:
        alone = {
            column.name: on(attribute.alone(at)) for at, column in enumerate(attribute.columns)
        }
        by_attribute = {
            name: Breakdown(gaps=part.gaps(), groups=part.groups(favorable))
            for name, part in alone.items()
        }

    warnings = list(measured.dataset.summary.warnings)
    if one_class:
        warnings.append(
            f"The model predicts nearly one class: {decisions.mean():.1%} of its decisions are "
            "positive. Its gaps are small for that reason alone. If the outcome is rare, set "
            "threshold to 'balanced' or to a lower value."
        )
    if left_out := gaps.of(target.constraint).left_out:
        warnings.append(
            f"Groups too small to measure were left out of the gap: {quote_all(left_out)}. "
            "More rows, a larger epsilon or merge_groups would bring them in."
        )
    if fairness.rows.fell_back:
        warnings.append(
            "Disclosure was taken to be random, but the clean and private rows disagree beyond "
            "chance. The inverse estimator, which does not assume it, was used instead."
        )
    return Report(
        kind=kind,
        outcome=outcome,
        constraint=target.constraint,
        performance=measure_performance(labels, decisions, scores),
        one_class=one_class,
        gaps=gaps,
        groups=fairness.groups(favorable),
        by_attribute=by_attribute,
        naive_gaps=on(attribute.taken_as_true()).gaps(),
        true_gaps=None if measured.truth is None else on(measured.truth).gaps(),
        lowest_impact_ratio=ratio,
        verdict=verdict,
        judgement=judgement,
        unknown=_unknown(measured, decisions),
        disclosed=_disclosed(measured, decisions, favorable),
        privacy=_privacy(measured, fairness),
        run=run,
        warnings=warnings,
    )


def _unknown(measured: Measured, decisions: Bools) -> Unknown:
    rows = np.flatnonzero(~measured.attribute.known)
    column = SensitiveColumn("", ["unknown"], [["unknown"]], None)
    one_group = Attribute(
        [column], np.zeros((len(rows), 1), np.int16), np.ones((len(rows), 1), bool)
    )
    tally = Measurement.of(one_group, measured.labels[rows], decisions[rows]).tally
    return Unknown(count=len(rows), selection_rate=tally.rates(EVERYONE).estimates()[0])


def _disclosed(measured: Measured, decisions: Bools, favorable: bool) -> list[DisclosedGroup]:
    attribute = measured.attribute
    only_clean = replace(attribute, reported=np.where(attribute.clean, attribute.reported, UNKNOWN))
    found = Measurement.of(only_clean, measured.labels, decisions)
    rates = found.tally.rates(EVERYONE)
    rows = []
    for group, selected, rejected in zip(
        found.groups(favorable), rates.hits, rates.misses, strict=True
    ):
        count = round(selected + rejected)
        shown = count >= SMALLEST_CELL
        rows.append(
            DisclosedGroup(
                name=group.name,
                count=count if shown else None,
                selection_rate=group.selection_rate if shown else _HIDDEN,
                impact_ratio=group.impact_ratio if shown else _HIDDEN,
            )
        )
    return rows


def _privacy(measured: Measured, fairness: Measurement) -> Privacy:
    dataset = measured.dataset
    columns = [
        ColumnPrivacy(name=c.name, epsilon=c.epsilon, flip_probability=c.flip_probability)
        for c in dataset.attribute.columns
    ]
    return Privacy(
        mode=dataset.spec.mode,
        epsilon=sum(column.epsilon or 0 for column in columns) or None,
        flip_probability=1 - float(np.prod([1 - column.flip_probability for column in columns])),
        columns=columns,
        counts=dataset.summary.counts,
        measured_counts=Counts.of(measured.attribute),
        estimator=fairness.rows.estimator,
        statement=_STATEMENTS[dataset.spec.mode],
    )

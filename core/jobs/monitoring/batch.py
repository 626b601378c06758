"""Measure one batch of a monitor: audit its rows, and compare them with the reference data.

A *monitor* follows a model's fairness over *batches* of new rows. *Drift* is a change in a feature
from the monitor's *reference data* to a batch. A monitor keeps no rows. It keeps each batch's
figures, and the sums that let batches be pooled.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.datasets.dataset import Dataset
from core.errors import InputError
from core.fairness.estimate import Gap
from core.fairness.sequential.totals import Totals
from core.fairness.target import POSITIVES, Labels, Target
from core.jobs.audit.plan import AuditPlan
from core.jobs.audit.run import audit_subject
from core.monitors.drift import DriftDetector, Profile
from core.monitors.identity import digest_of
from core.monitors.standing import conditions_for
from core.monitors.types import Definition, Figures, GroupRate
from core.predictions.predictor import ModelLoader
from core.predictions.sources import ColumnSource
from core.report.report import Report, build_report
from core.tables.cells import fold

_MAX_DRIFTS = 50
"""The most features whose drift is kept for a batch. It bounds what a wide table stores."""


@dataclass(frozen=True)
class AuditedBatch:
    """The audit of a batch."""

    report: Report
    totals: bytes
    """The sums that the groups' rates follow from, as little-endian doubles."""


@dataclass(frozen=True)
class MeasuredBatch:
    """All that a monitor keeps of a batch. The fields are named for the database's columns."""

    figures: Figures
    """The batch's rates, gap and drift, as the API shows them."""
    found: dict[str, Any]
    """The batch's group names, its mode, and the changes in its data that raise an alarm."""
    totals: bytes
    """The audit's sums. They are empty if the batch could not be audited."""
    digest: str | None
    """A digest of the batch's features, which recognises the same rows if they are added again."""
    labelled: int
    """How many rows have a label."""


def with_monitors_outcome(dataset: Dataset, definition: Definition) -> Dataset:
    """Give a batch whose labels have not come yet the two classes of the monitor's job, so that
    its predictions mean what they did there."""
    if dataset.summary.outcome is not None or "label" not in definition.upload:
        return dataset
    classes = {"outcome": definition.outcome, "label_values": definition.label_values}
    return replace(dataset, summary=dataset.summary.model_copy(update=classes))


def audit_batch(
    dataset: Dataset, plan: AuditPlan, load_model: ModelLoader, definition: Definition
) -> AuditedBatch:
    """Audit a batch. Refuse one whose outcome points the other way than the monitor's."""
    if isinstance(plan.source, ColumnSource):
        plan = replace(plan, source=replace(plan.source, trend=definition.trend))
    subject = audit_subject(dataset, plan, load_model)
    report = build_report(subject)
    if report.outcome.positive_is_favorable != definition.outcome.positive_is_favorable:
        raise InputError(
            "The batch has another positive_label or favorable_label than the monitor's job. "
            "Upload it with like."
        )
    # The report hides small groups. The sums keep them, since pooled batches can measure them.
    grouped = subject.decided_rows.grouped(subject.predictions)
    sums = [
        Totals.of(grouped.reversed() if condition.is_opposite else grouped, condition.labels).sums
        for condition in conditions_for(definition)
    ]
    return AuditedBatch(report, np.array(sums, dtype="<f8").tobytes())


def describe_batch(
    dataset: Dataset, audited: AuditedBatch | None, reference: Profile, definition: Definition
) -> MeasuredBatch:
    """Return what the monitor keeps of a batch, with its drift from the `reference` data.

    A batch that could not be audited still shows its drift, which may be the cause.
    """
    comparer = DriftDetector(reference, definition.ignore_drift)
    drift, faults = comparer.features(dataset, needs_all="job_id" in definition.audit)
    rows = dataset.sampling.count_rows()
    labelled = dataset.sampling.count_rows(dataset.labelled)
    if audited:
        faults += comparer.shares(audited.report, labelled / rows)
        figures = _figures(audited.report, definition.target, conditions_for(definition)[0].labels)
    else:
        unmeasured = Gap(reason="The batch could not be audited.")
        figures = Figures(rows=rows, gap=unmeasured, lowest_impact_ratio=unmeasured)
    audited_column = fold(definition.audit.get("prediction_column", ""))
    audits_label = audited_column in map(fold, dataset.summary.named("label"))
    return MeasuredBatch(
        figures.model_copy(update={"drift": drift[:_MAX_DRIFTS]}),
        {
            "groups": dataset.attribute.groups,
            "faults": [fault.model_dump() for fault in faults[:_MAX_DRIFTS]],
            "mode": dataset.spec.mode,
        },
        audited.totals if audited else b"",
        digest_of(dataset, list(reference.features), with_labels=audits_label),
        labelled,
    )


def _figures(report: Report, target: Target, labels: Labels) -> Figures:
    """Pick from a batch's report the figures that its monitor shows.

    Each group's rate is that of the favorable decision, among the rows with one of these labels.
    """
    groups = []
    for group in report.groups:
        if target.constraint == "demographic_parity":
            rate = group.selection_rate
        else:
            rate = group.true_positive_rate if labels == POSITIVES else group.false_positive_rate
        rate = rate if report.outcome.positive_is_favorable else rate.complement()
        groups.append(GroupRate(name=group.name, rate=rate))
    # The verdict may judge only some pairs of groups. Its figure then replaces the overall one.
    judged = {report.judgement.measure: report.judgement.measured} if report.judgement else {}
    return Figures(
        rows=report.run.measured_rows,
        gap=judged.get("gap", report.gaps.of(target.constraint)),
        lowest_impact_ratio=judged.get("impact_ratio", report.lowest_impact_ratio),
        verdict=report.verdict,
        groups=groups,
        selection_rate=report.performance.selection_rate,
        accuracy=report.performance.accuracy,
    )

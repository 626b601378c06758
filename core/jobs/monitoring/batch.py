"""Measure one of a monitor's batches."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from core.datasets.dataset import Dataset
from core.errors import InputError
from core.fairness.estimate import Gap
from core.fairness.sequential.totals import Totals
from core.fairness.target import NO_LABEL, POSITIVES, Labels, Target
from core.jobs.audit.run import measure
from core.jobs.requests import AuditRequest, as_stored
from core.model.runtime import Model
from core.monitors.drift import Comparer, Profile
from core.monitors.identity import digest_of
from core.monitors.standing import conditions_for
from core.monitors.types import Definition, Figures, GroupRate
from core.report.builder import build_report
from core.report.types import Report

_SHOWN_DRIFTS = 50


@dataclass(frozen=True)
class Audited:
    report: Report
    totals: bytes


@dataclass(frozen=True)
class Measured:
    """All that a monitor keeps of a batch."""

    figures: Figures
    found: dict[str, Any]
    totals: bytes
    digest: str | None
    labelled: int


def audit_batch(
    dataset: Dataset, request: AuditRequest, model: Model | None, definition: Definition
) -> Audited:
    if dataset.summary.outcome is None and "label" in definition.upload:
        # Its labels may come later. Its predictions mean what they did in the job.
        known = {"outcome": definition.outcome, "label_values": definition.label_values}
        dataset = replace(dataset, summary=dataset.summary.model_copy(update=known))
    everyone, all_predictions = measure(dataset, request, model)
    report = build_report(everyone, all_predictions, request, as_stored(request))
    if report.outcome.positive_is_favorable != definition.outcome.positive_is_favorable:
        raise InputError(
            "The batch has another positive_label or favorable_label than the monitor's job. "
            "Upload it with like."
        )
    # Small groups stay in these, since they can be measured once batches are pooled.
    measured, predictions = everyone.decided(all_predictions)
    grouped = measured.grouped(predictions)
    sums = [Totals.of(grouped, labels).sums for labels in conditions_for(definition)]
    return Audited(report, np.array(sums, dtype="<f8").tobytes())


def describe_batch(
    dataset: Dataset, audited: Audited | None, reference: Profile, definition: Definition
) -> Measured:
    """A batch that could not be audited still shows its drift, which may be the cause."""
    comparer, sampling = Comparer(reference, definition.ignore_drift), dataset.sampling
    drift, faults = comparer.features(dataset, needs_all="job_id" in definition.audit)
    labelled = sampling.count_rows(dataset.labels != NO_LABEL)
    unmeasured = Gap(reason="The batch could not be audited.")
    figures = Figures(rows=sampling.count_rows(), gap=unmeasured, lowest_impact_ratio=unmeasured)
    if audited:
        faults += comparer.shares(audited.report, labelled / sampling.count_rows())
        figures = _figures(audited.report, definition.target, conditions_for(definition)[0])
    return Measured(
        figures.model_copy(update={"drift": drift[:_SHOWN_DRIFTS]}),
        {
            "groups": dataset.attribute.groups,
            "faults": [fault.model_dump() for fault in faults[:_SHOWN_DRIFTS]],
            "mode": dataset.spec.mode,
        },
        audited.totals if audited else b"",
        digest_of(dataset, list(reference.features)),
        labelled,
    )


def _figures(report: Report, target: Target, labels: Labels) -> Figures:
    groups = []
    for group in report.groups:
        rate = group.true_positive_rate if labels == POSITIVES else group.false_positive_rate
        if target.constraint == "demographic_parity":
            rate = group.selection_rate
        rate = rate if report.outcome.positive_is_favorable else rate.complement()
        groups.append(GroupRate(name=group.name, rate=rate))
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

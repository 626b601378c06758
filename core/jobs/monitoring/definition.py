"""Define a monitor from the job that it follows."""

from core.datasets.outcome import LabelValues
from core.errors import InputError
from core.jobs.requests import inherited_target
from core.monitors.types import Definition, MonitorRequest
from core.report.types import Report

_OF_PREDICTIONS = ("prediction_column", "threshold", "higher_score_means", "positive_prediction")
_OF_GROUPS = ("reference_group", "min_share", "favorable_name")


def define_monitor(
    request: MonitorRequest, job_id: str, report: Report, label_values: LabelValues | None
) -> Definition:
    settings = report.run.settings
    if report.scores and report.scores.alone:
        raise InputError("job_id: that audit has scores and no decisions. Give it a threshold.")
    source = ["job_id", *_OF_PREDICTIONS] if report.kind == "audit" else []
    audit = {name: settings[name] for name in (*source, *_OF_GROUPS) if name in settings}
    if report.kind == "train":
        audit["job_id"] = job_id
    outcome = report.outcome.favoring(request.favorable_label, label_values)
    # Where nobody said what people want, each batch is to take the positive label, as the job did.
    favorable = request.favorable_label or settings.get("favorable_label")
    favorable = favorable or report.run.dataset.get("favorable_label")
    audit |= inherited_target(request, settings) | {"favorable_label": favorable}
    return Definition(
        audit={name: value for name, value in audit.items() if value is not None},
        upload=report.run.dataset,
        outcome=outcome,
        label_values=label_values,
        reference_group=report.reference_group if "reference_group" in settings else None,
        window=request.window,
        batches_per_person=request.batches_per_person,
        ignore_drift=request.ignore_drift,
    )

"""Define a monitor from the training job or audit that it follows.

A monitor audits each new batch of rows in the same way. Its definition is the request for that
audit, and it is stored, so the monitor goes on working after its job has been erased.
"""

from core.datasets.outcome import LabelValues
from core.errors import InputError
from core.jobs.requests import ColumnFields, inherited_target
from core.monitors.types import Definition, MonitorRequest
from core.predictions.direction import Direction
from core.report.report import Report

_PREDICTOR_FIELDS = ("job_id", "prediction_column", "threshold", *ColumnFields.model_fields)
"""The fields of an audit that say where its predictions come from."""
_COMPARISON_FIELDS = ("reference_group", "min_share", "favorable_name")
"""The fields of a job that say how its groups are compared and its outcome is worded."""


def define_monitor(
    request: MonitorRequest, job_id: str, report: Report, label_values: LabelValues | None
) -> Definition:
    """Return the definition of a monitor for the job that gave this report.

    `label_values` are those of the job's dataset, unless it has been erased.
    """
    settings = report.run.settings
    if report.scores and report.scores.alone:
        raise InputError("job_id: that audit has scores and no decisions. Give it a threshold.")
    if report.kind == "train":
        predictor = {"job_id": job_id}
    else:
        predictor = {name: settings[name] for name in _PREDICTOR_FIELDS if name in settings}
    comparison = {name: settings[name] for name in _COMPARISON_FIELDS if name in settings}
    # The report's outcome carries the job's direction already. A batch's audit must be told it.
    outcome = Direction.resolve(request.favorable_label).orient(report.outcome, label_values)
    direction = Direction.resolve(
        request.favorable_label,
        of_job=settings.get("favorable_label"),
        of_upload=report.run.dataset.get("favorable_label"),
    )
    audit = {
        **predictor,
        **comparison,
        **inherited_target(request, settings),
        "favorable_label": direction.favorable,
    }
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

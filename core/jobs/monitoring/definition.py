"""Define a monitor from the training job or audit that it follows.

A monitor audits each new batch of rows in the same way. Its definition is the request for that
audit, and it is stored, so the monitor goes on working after its job has been erased.
"""

from typing import Any

from core.datasets.outcome import LabelValues
from core.errors import InputError
from core.jobs.audit.plan import require_parity_of_label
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
    column = report.audited_column
    if column and column.is_label:
        require_parity_of_label(audit["constraint"])
    is_turned = outcome.positive_is_favorable != report.outcome.positive_is_favorable
    if is_turned and report.knows_favorable_label and "favorable_prediction" in settings:
        raise InputError("favorable_label: it contradicts the favorable_prediction of that audit.")
    knows_decision, knows_label = _knows_directions(audit, report)
    if audit.get("min_ratio"):
        both_ways = not knows_decision
    else:
        both_ways = audit["constraint"] == "equal_opportunity" and not knows_label
    return Definition(
        audit={name: value for name, value in audit.items() if value is not None},
        upload=report.run.dataset,
        outcome=outcome,
        label_values=label_values,
        reference_group=report.reference_group if "reference_group" in settings else None,
        window=request.window,
        batches_per_person=request.batches_per_person,
        ignore_drift=request.ignore_drift,
        trend=column.trend if column and column.trend else "rises",
        knows_favorable=knows_decision,
        both_ways=both_ways,
    )


def _knows_directions(audit: dict[str, Any], report: Report) -> tuple[bool, bool]:
    """Return whether it is known which decision people want, and which label, from the job's report
    and the request that audits each batch."""
    column = report.audited_column
    knows_label = report.knows_favorable_label or audit["favorable_label"] is not None
    follows_label = column is None or column.is_tied_to_label
    return report.knows_favorable_decision or (knows_label and follows_label), knows_label

"""Check a request for an audit against its dataset, and resolve it into a plan."""

from dataclasses import dataclass

from core.datasets.dataset import Description
from core.datasets.summary import Summary
from core.errors import InputError
from core.jobs.audit.request import AuditRequest
from core.jobs.requests import as_stored
from core.predictions.direction import Direction
from core.predictions.sources import ColumnSource, ModelSource, Source
from core.report.plan import ReportPlan, plan_report
from core.tables.names import quote


@dataclass(frozen=True)
class AuditPlan:
    """Everything that an audit needs beside its dataset."""

    source: Source
    """Where the audited predictions come from, and which outcome people want."""
    report: ReportPlan
    """The limit, the groups to compare, and the sections that were asked for."""


def plan_audit(description: Description, request: AuditRequest) -> AuditPlan:
    """Return the plan, or refuse the request. This reads no rows and loads no model."""
    spec, summary = description
    report = plan_report(summary, request, request, as_stored(request))
    direction = Direction.resolve(request.favorable_label, of_upload=spec.favorable_label)
    source: Source
    if request.job_id:
        source = ModelSource(request.job_id, direction)
    else:
        source = _column_source(summary, request, direction, report.controls)
    if outcome := summary.class_outcome():
        direction.orient(outcome, summary.label_values)  # It refuses a value that the label lacks.
    return AuditPlan(source, report)


def _column_source(
    summary: Summary, request: AuditRequest, direction: Direction, controls: list[str]
) -> ColumnSource:
    """Find the column of predictions. Refuse one that is an identifier, or one of the controls."""
    source = ColumnSource(
        summary.find_stored(request.prediction_column or "", "prediction_column"),
        direction,
        request.threshold,
        **request.column_fields(),
    )
    if source.column in summary.identifiers:
        raise source.identifies_people()
    if source.column in controls:
        raise InputError(f"controls: {quote(source.column)} is the prediction itself.")
    return source

"""Check a request for an audit against its dataset, and resolve it into a plan."""

from dataclasses import dataclass

from core.datasets.dataset import Description
from core.datasets.summary import Summary
from core.errors import InputError
from core.fairness.target import Constraint
from core.jobs.audit.request import AuditRequest
from core.jobs.requests import as_stored
from core.predictions.direction import Direction
from core.predictions.sources import ColumnSource, ModelSource, Source
from core.report.plan import ReportPlan, plan_report
from core.tables.names import find_column, quote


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
    direction = Direction.resolve(request.favorable_label, of_upload=spec.favorable_label)
    _require_label_value(summary, direction)
    settings = as_stored(request)
    if request.job_id:
        report = plan_report(summary, request, request, settings)
        return AuditPlan(ModelSource(request.job_id, direction), report)
    source = _column_source(summary, request, direction)
    settings.setdefault("prediction_column", source.column)
    report = plan_report(summary, request, request, settings)
    if source.column in report.controls:
        raise InputError(f"controls: {quote(source.column)} is the prediction itself.")
    return AuditPlan(source, report)


def _require_label_value(summary: Summary, direction: Direction) -> None:
    """Refuse a `favorable_label` that the dataset's label lacks."""
    if outcome := summary.class_outcome():
        try:
            direction.orient(outcome, summary.label_values)
        except InputError as error:
            advice = "For what people want in the audited column, give favorable_prediction."
            raise InputError(f"{error} {advice}") from None


def _column_source(summary: Summary, request: AuditRequest, direction: Direction) -> ColumnSource:
    """Find the column of predictions, which is the label if the request names none. Refuse an
    identifier."""
    labels = summary.named("label")
    if request.prediction_column:
        names = [column.name for column in summary.columns]
        name = find_column(request.prediction_column, names, "prediction_column")
    elif labels:
        name = labels[0]
    else:
        raise InputError("The dataset has no label to audit. Give prediction_column or job_id.")
    source = ColumnSource(
        name, direction, request.threshold, **request.column_fields(), is_label=name in labels
    )
    if source.is_label:
        _require_suited_to_label(request)
    elif summary.find_stored(name, "prediction_column") in summary.identifiers:
        raise source.identifies_people()
    return source


def _require_suited_to_label(request: AuditRequest) -> None:
    """Refuse an audit of the label that has fields for scores, or that would need a second label to
    compare its decisions with."""
    for name in ("threshold", "higher_score_means", "no_score_values", "real_score_values"):
        if getattr(request, name) not in (None, []):
            raise InputError(
                f"{name}: it is for scores, and the audited column is the label. To audit scores, "
                "give prediction_column."
            )
    require_parity_of_label(request.constraint)


def require_parity_of_label(constraint: Constraint) -> None:
    """Refuse, for an audit of the label, a constraint that compares decisions with the label."""
    if constraint != "demographic_parity":
        raise InputError(
            f"constraint: {constraint} compares decisions with the label, and the audited column "
            "is the label itself. Use demographic_parity, or give another prediction_column."
        )

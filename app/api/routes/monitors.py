"""The routes for monitors, which follow a model in production.

A *batch* is a dataset of new rows that is added to a monitor and audited. The monitor raises an
alarm if the model breaks its fairness limit, or if a batch differs from the *reference*, which is a
summary of the data that the model was trained or first audited on. (A *reference group* is another
thing: the group of people that the others are compared with.)
"""

from functools import partial
from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import Body, Response
from fastapi.responses import HTMLResponse
from pydantic_core import to_json
from sqlalchemy.orm import Session

from app.api import examples
from app.api.links import report_link
from app.api.monitor_views import StoredMonitor
from app.api.paging import Page, read_page
from app.api.routes.reports import monitor_page
from app.api.routes.submissions import audit_job, start
from app.api.routing import (
    ALSO_READERS,
    Call,
    Cursor,
    ExactId,
    Id,
    IdempotencyKey,
    PageLimit,
    Wait,
    keyed_router,
)
from app.api.views import JobView, dataset_name
from core.datasets.outcome import LabelValues
from core.errors import ConflictError
from core.fields import Strict
from core.jobs.audit.request import AuditRequest
from core.jobs.monitoring.definition import define_monitor
from core.jobs.validation import validated
from core.monitors.types import BatchRequest, MonitorRequest, MonitorSummary, MonitorView
from core.report.report import Report
from core.store import monitors, records
from core.store.models import Batch, DatasetRecord, Job, Kind, Monitor, new_id, now
from core.store.queue import admission

router = keyed_router("monitors")


class Restart(Strict):
    """The options for restarting a monitor."""

    new_reference: bool = False
    """Make the next batch the reference that later ones are compared with. Use it when the
    population has changed for good."""


def _new_monitor(session: Session, project_id: str, request: MonitorRequest) -> Monitor:
    """Build a monitor from a training job or audit that has succeeded, without saving it."""
    job = records.find_job(session, project_id, request.job_id, Kind.TRAIN, Kind.AUDIT)
    if job.kind == Kind.EXPERIMENT:
        raise ConflictError(f"Job {job.id} is an experiment, which has no model to follow.")
    report = Report.model_validate(records.require_success(job).result)
    dataset = session.get(DatasetRecord, job.dataset_id)
    values = (dataset.summary or {}).get("label_values") if dataset else None
    label_values = LabelValues(**values) if values else None
    definition = define_monitor(request, job.id, report, label_values)
    # Refuse the monitor now if its batches' audits would be refused later.
    validated(AuditRequest, dataset_id=job.dataset_id, **definition.audit)
    reference = None
    if model_id := definition.audit.get("job_id"):
        reference = records.find_model(session, project_id, model_id).profile
    return Monitor(
        id=new_id(),
        project_id=project_id,
        name=request.name or job.request.get("name"),
        job_id=job.id,
        definition=definition.model_dump(mode="json"),
        reference=reference,
        reference_from=None if reference else job.dataset_id,
        marks=monitors.NO_MARKS,
    )


async def read_stored(call: Call, monitor_id: str) -> StoredMonitor:
    """Read one of the caller's monitors from the database, with all its batches."""

    def read(session: Session) -> StoredMonitor:
        return StoredMonitor.read_in_full(
            session, monitors.find(session, call.project_id, monitor_id)
        )

    stored = await call.service.read(read)
    call.note_resource(stored.monitor.id)
    return stored


async def summarise(call: Call, listed: list[Monitor]) -> list[MonitorSummary]:
    """Return the state and alarms of each of these monitors, without their batches."""
    summaries = []
    for monitor in listed:  # One at a time, so that no read is long.
        stored = await call.service.read(partial(StoredMonitor.read_for_summary, monitor=monitor))
        summaries.append(await run_sync(stored.summary, report_link(call, monitor.id)))
    return summaries


async def _monitor_response(call: Call, monitor_id: str, status: int = 200) -> Response:
    """Return a response that holds a monitor and its batches as JSON."""
    stored = await read_stored(call, monitor_id)
    content = await run_sync(lambda: to_json(stored.fields(report_link(call, stored.monitor.id))))
    return Response(content, status, media_type="application/json")


@router.post("/v1/monitors", status_code=201, response_model=MonitorView)
async def create_monitor(
    call: Call,
    request: Annotated[MonitorRequest, Body(openapi_examples=examples.MONITORS)],
    idempotency_key: IdempotencyKey = None,
) -> Response:
    """Start a monitor from a training job or an audit.

    It takes that job's model or prediction column, constraint, limit and reference group.
    """
    submission = call.submission(idempotency_key, request)

    def create(session: Session) -> str:
        admission.lock_project(session, call.project_id)
        if earlier := submission.earlier(session, Monitor):
            return earlier.id
        monitor = _new_monitor(session, call.project_id, request)
        monitor.idempotency_key = idempotency_key
        monitor.fingerprint = submission.fingerprint
        session.add(monitor)
        return monitor.id

    return await _monitor_response(call, await call.service.read(create), 201)


@router.post("/v1/monitors/{monitor_id}/batches", status_code=202)
async def add_batch(
    call: Call,
    monitor_id: Id,
    request: Annotated[BatchRequest, Body(openapi_examples=examples.BATCHES)],
    wait: Wait = 0,
    idempotency_key: IdempotencyKey = None,
) -> JobView:
    """Add a dataset to a monitor as a batch, and get the job that audits it.

    A batch whose rows the monitor already has counts only once. If its audit stops on a question,
    add it again with the `fields` of a choice.
    """

    def build(session: Session, dataset: DatasetRecord) -> list[Job]:
        monitor = monitors.find(session, call.project_id, monitor_id)
        if earlier := monitors.job_of_dataset(session, monitor.id, dataset.id):
            return [earlier]
        day = request.date or now().date()
        name = request.name or dataset_name(dataset.spec) or day.isoformat()
        fields = monitor.definition["audit"] | request.answers
        audit = validated(AuditRequest, dataset_id=dataset.id, name=name, **fields)
        job = audit_job(session, dataset, audit)
        batch = Batch(
            monitor_id=monitor.id, job_id=job.id, dataset_id=dataset.id, name=name, day=day
        )
        if request.answers:
            monitors.drop_stopped(session, monitor.id, name)
        monitors.add_batch(session, batch)
        return [job]

    return await start(call, request, request.dataset_id, idempotency_key, wait, build)


@router.get("/v1/monitors", openapi_extra=ALSO_READERS)
async def list_monitors(
    call: Call, limit: PageLimit = 50, cursor: Cursor = None
) -> Page[MonitorSummary]:
    """List the project's monitors, newest first, without their batches."""
    query = monitors.monitors_of(call.project_id)
    page = await call.service.read(
        lambda session: read_page(
            session, query, limit, cursor, lambda monitor: monitor, Monitor.id
        )
    )
    return Page(items=await summarise(call, page.items), next=page.next)


@router.get("/v1/monitors/{monitor_id}", response_model=MonitorView, openapi_extra=ALSO_READERS)
async def read_monitor(call: Call, monitor_id: Id) -> Response:
    """Get a monitor's state, alarms and batches, and the pooled figures of its newest batches."""
    return await _monitor_response(call, monitor_id)


@router.get(
    "/v1/monitors/{monitor_id}/report.html", response_class=HTMLResponse, openapi_extra=ALSO_READERS
)
async def read_monitor_page(call: Call, monitor_id: Id) -> HTMLResponse:
    """Download a monitor's page as one self-contained HTML file.

    To open it in a browser, follow the monitor's `report_url`.
    """
    return await monitor_page(await read_stored(call, monitor_id), download=True)


@router.post("/v1/monitors/{monitor_id}/acknowledge", response_model=MonitorView)
async def acknowledge_alarms(call: Call, monitor_id: Id) -> Response:
    """Mark a monitor's alarms as seen.

    That ends the alarms about changes in the data. One about the fairness limit stands until the
    monitor is restarted.
    """

    def acknowledge(session: Session) -> None:
        monitors.mark(session, monitors.lock(session, call.project_id, monitor_id), restart=False)

    await call.service.read(acknowledge)
    return await _monitor_response(call, monitor_id)


@router.post("/v1/monitors/{monitor_id}/restart", response_model=MonitorView)
async def restart_monitor(
    call: Call, monitor_id: Id, request: Annotated[Restart | None, Body()] = None
) -> Response:
    """Close a monitor's alarms, and gather evidence afresh from the next batch."""

    def restart(session: Session) -> None:
        monitor = monitors.lock(session, call.project_id, monitor_id)
        monitors.mark(session, monitor, restart=True)
        if request and request.new_reference:
            monitor.reference = monitor.reference_from = None

    await call.service.read(restart)
    return await _monitor_response(call, monitor_id)


@router.delete("/v1/monitors/{monitor_id}/batches/{batch_id}", status_code=204)
async def withdraw_batch(call: Call, monitor_id: ExactId, batch_id: str) -> None:
    """Remove a batch from a monitor, as if it had never been added. Its dataset and audit stay."""
    await call.service.read(
        lambda session: monitors.withdraw(
            session, monitors.lock(session, call.project_id, monitor_id), batch_id
        )
    )


@router.delete("/v1/monitors/{monitor_id}", status_code=204)
async def delete_monitor(call: Call, monitor_id: ExactId) -> None:
    """Erase a monitor. The datasets and audits of its batches stay."""
    await call.service.read(
        lambda session: session.delete(monitors.lock(session, call.project_id, monitor_id))
    )

"""The console's pages for monitors: start one, feed it batches, and answer its alarms.

A monitor audits each new batch of a model's decisions, and raises an alarm if the model breaks its
fairness limit or its data drifts.
"""

from typing import Any

from anyio.to_thread import run_sync
from fastapi import Response
from pydantic_core import from_json

from app.api.routes import monitors as api
from app.api.routes.jobs import read_job
from app.api.routing import ALSO_READERS, Call, Cursor, ExactId, Id
from app.console import forms
from app.console.answers import with_answers
from app.console.datasets import upload
from app.console.routing import console_router, go_to, page
from core.findings import questions_in
from core.jobs.validation import validated
from core.monitors.types import BatchRequest, MonitorRequest
from core.store.models import Batch

router = console_router("/monitors")
_UPLOAD_SECONDS = 3_600
"""How long to wait for a batch's file to be read. The batch cannot be added until then, so this is
as long as a job may take."""
_AUDIT_SECONDS = 20
"""How long to wait for a batch's audit. After that the monitor's page lists it as unfinished."""


@router.get("", openapi_extra=ALSO_READERS)
async def list_monitors(call: Call, cursor: Cursor = None) -> Response:
    """Show one page of the project's monitors."""
    return page(
        call, "monitors/list", listed=await api.list_monitors(call, cursor=cursor), filters={}
    )


@router.get("/new/{job_id}")
async def monitor_form(call: Call, job_id: Id) -> Response:
    """Show the form that starts a monitor of a job's model."""
    return page(call, "monitors/new", job=await read_job(call, job_id))


@router.post("/new/{job_id}")
async def create_monitor(call: Call, job_id: Id) -> Response:
    """Start a monitor of a job's model, and go to its page."""
    form = await call.form()
    fields = forms.filled(form, "name", "batches_per_person") | forms.limit(form)
    created = await api.create_monitor(call, validated(MonitorRequest, job_id=job_id, **fields))
    return go_to(call, f"/console/monitors/{from_json(bytes(created.body))['id']}")


@router.get("/{monitor_id}", openapi_extra=ALSO_READERS)
async def show_monitor(call: Call, monitor_id: Id) -> Response:
    """Show a monitor. Its plots take time, so they are drawn in a thread."""
    stored = await api.read_stored(call, monitor_id)
    return await run_sync(lambda: page(call, "monitors/monitor", monitor=stored.view()))


@router.post("/{monitor_id}/batches")
async def add_batch(call: Call, monitor_id: Id) -> Response:
    """Upload the form's file like the monitored job's dataset, and add it as a batch."""
    form = await call.form()
    # The path may say `latest` in place of an id.
    exact_id = (await api.read_stored(call, monitor_id)).monitor.id
    fields = {"like": exact_id} | forms.filled(form, "name")
    dataset = await upload(call, form, fields, _UPLOAD_SECONDS)
    request = validated(BatchRequest, dataset_id=dataset.id, **forms.filled(form, "date"))
    return await _audit_batch(call, exact_id, request)


async def _audit_batch(call: Call, monitor_id: str, request: BatchRequest) -> Response:
    """Add a batch, and go to its monitor, or to its audit's page if that has questions to ask."""
    job = await api.add_batch(call, monitor_id, request, _AUDIT_SECONDS)
    if questions_in(job.findings):
        return go_to(call, f"/console/jobs/{job.id}")
    return go_to(call, f"/console/monitors/{monitor_id}")


async def add_batch_again(call: Call, batch: Batch, audit: dict[str, Any]) -> Response:
    """Add a batch again with the form's answers. `audit` is the request that stopped to ask."""
    fields = {name: audit[name] for name in BatchRequest.model_fields if name in audit}
    fields = with_answers(fields | {"date": batch.day}, await call.form())
    return await _audit_batch(
        call, batch.monitor_id, validated(BatchRequest.model_validate, fields)
    )


@router.post("/{monitor_id}/batches/{batch_id}/withdraw")
async def withdraw_batch(call: Call, monitor_id: ExactId, batch_id: str) -> Response:
    """Take a batch out of a monitor."""
    await api.withdraw_batch(call, monitor_id, batch_id)
    return go_to(call, f"/console/monitors/{monitor_id}")


@router.post("/{monitor_id}/acknowledge")
async def acknowledge(call: Call, monitor_id: Id) -> Response:
    """Mark a monitor's open alarms as seen."""
    await api.acknowledge_alarms(call, monitor_id)
    return go_to(call, f"/console/monitors/{monitor_id}")


@router.post("/{monitor_id}/restart")
async def restart(call: Call, monitor_id: Id) -> Response:
    """Close a monitor's alarms and gather evidence afresh, perhaps against new reference data."""
    request = api.Restart(new_reference="new_reference" in await call.form())
    await api.restart_monitor(call, monitor_id, request)
    return go_to(call, f"/console/monitors/{monitor_id}")


@router.post("/{monitor_id}/erase")
async def erase_monitor(call: Call, monitor_id: ExactId) -> Response:
    """Delete a monitor, and go to the list."""
    await api.delete_monitor(call, monitor_id)
    return go_to(call, "/console/monitors")


# The download is the API's own route, behind the console's sign-in.
router.get("/{monitor_id}/report.html", openapi_extra=ALSO_READERS)(api.read_monitor_page)

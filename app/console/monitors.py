"""Start a monitor, feed it batches, and answer its alarms."""

from anyio.to_thread import run_sync
from fastapi import Response
from pydantic_core import from_json

from app.api.routes import monitors as api
from app.api.routes.jobs import read_job
from app.api.routing import ALSO_READERS, Call, Cursor, ExactId, Id
from app.console import forms
from app.console.datasets import upload
from app.console.routing import console_router, go_to, page
from core.jobs.validation import validated
from core.monitors.types import BatchRequest, MonitorRequest

router = console_router("/monitors")
_UPLOAD_SECONDS, _AUDIT_SECONDS = 3_600, 20
"""A batch cannot be added until it has been read, so that wait is as long as a job may take."""


@router.get("", openapi_extra=ALSO_READERS)
async def list_monitors(call: Call, cursor: Cursor = None) -> Response:
    return page(call, "monitors", listed=await api.list_monitors(call, cursor=cursor), filters={})


@router.get("/new/{job_id}")
async def monitor_form(call: Call, job_id: Id) -> Response:
    return page(call, "new_monitor", job=await read_job(call, job_id))


@router.post("/new/{job_id}")
async def create_monitor(call: Call, job_id: Id) -> Response:
    form = await call.form()
    fields = forms.filled(form, "name", "batches_per_person") | forms.limit(form)
    created = await api.create_monitor(call, validated(MonitorRequest, job_id=job_id, **fields))
    return go_to(call, f"/console/monitors/{from_json(bytes(created.body))['id']}")


@router.get("/{monitor_id}", openapi_extra=ALSO_READERS)
async def show_monitor(call: Call, monitor_id: Id) -> Response:
    stored = await api.read_stored(call, monitor_id)
    return await run_sync(lambda: page(call, "monitor", monitor=stored.view()))


@router.post("/{monitor_id}/batches")
async def add_batch(call: Call, monitor_id: Id) -> Response:
    form, own_id = await call.form(), (await api.read_stored(call, monitor_id)).monitor.id
    fields = {"like": own_id} | forms.filled(form, "name")
    dataset = await upload(call, form, fields, _UPLOAD_SECONDS)
    request = validated(BatchRequest, dataset_id=dataset.id, **forms.filled(form, "date"))
    await api.add_batch(call, own_id, request, _AUDIT_SECONDS)
    return go_to(call, f"/console/monitors/{own_id}")


@router.post("/{monitor_id}/batches/{batch_id}/withdraw")
async def withdraw_batch(call: Call, monitor_id: ExactId, batch_id: str) -> Response:
    await api.withdraw_batch(call, monitor_id, batch_id)
    return go_to(call, f"/console/monitors/{monitor_id}")


@router.post("/{monitor_id}/acknowledge")
async def acknowledge(call: Call, monitor_id: Id) -> Response:
    await api.acknowledge_alarms(call, monitor_id)
    return go_to(call, f"/console/monitors/{monitor_id}")


@router.post("/{monitor_id}/restart")
async def restart(call: Call, monitor_id: Id) -> Response:
    request = api.Restart(new_reference="new_reference" in await call.form())
    await api.restart_monitor(call, monitor_id, request)
    return go_to(call, f"/console/monitors/{monitor_id}")


@router.post("/{monitor_id}/erase")
async def erase_monitor(call: Call, monitor_id: ExactId) -> Response:
    await api.delete_monitor(call, monitor_id)
    return go_to(call, "/console/monitors")


router.get("/{monitor_id}/report.html", openapi_extra=ALSO_READERS)(api.read_monitor_page)

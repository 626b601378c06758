"""The console's pages for jobs: follow them, and open, download, compare and erase their
reports."""

from typing import Annotated, Literal

from anyio.to_thread import run_sync
from fastapi import Query, Response

from app.api.routes import jobs as api
from app.api.routes import predictions, reports
from app.api.routing import ALSO_READERS, Call, Cursor, ExactId, Id
from app.console import forms
from app.console.job_forms import start_job
from app.console.monitors import add_batch_again
from app.console.routing import console_context, console_router, go_to, html, page, part
from app.pages.render import Layout, render_report
from app.pages.side_by_side import side_by_side
from core.errors import InputError
from core.fairness.verdict.decide import Verdict
from core.report.ll144 import require_categories
from core.store import monitors
from core.store.models import Status

router = console_router("/jobs")


@router.get("", openapi_extra=ALSO_READERS)
async def list_jobs(
    call: Call, cursor: Cursor = None, name: str = "", verdict: Verdict | Literal[""] = ""
) -> Response:
    """Show one page of the project's jobs, filtered by name and verdict."""
    listed = await api.list_jobs(
        call, cursor=cursor, name=forms.search(name), verdict=verdict or None
    )
    return page(call, "jobs/list", listed=listed, filters={"name": name, "verdict": verdict})


@router.get("/compare", openapi_extra=ALSO_READERS)
async def compare(call: Call, job: Annotated[list[str] | None, Query()] = None) -> Response:
    """Show two jobs' reports side by side. Ids sort by time, so the older is first."""
    if len(job or ()) != 2:
        raise InputError("Tick exactly two reports to compare them.")
    older, newer = [await reports.read_filed(call, job_id) for job_id in sorted(job or ())]
    return page(call, "jobs/compare", compared=side_by_side(older, newer))


@router.get("/{job_id}", openapi_extra=ALSO_READERS)
async def show_job(call: Call, job_id: Id, layout: Layout = "standard") -> Response:
    """Show a job's report, or its progress or error if it has none."""
    job = await api.read_job(call, job_id)
    if job.status != Status.SUCCEEDED:
        return page(call, "jobs/job", job=job)
    filed = await reports.read_filed(call, job.id)
    if layout == "ll144":
        require_categories(filed.report)
    return html(
        await run_sync(lambda: render_report(filed, layout, console=console_context(call), job=job))
    )


@router.get("/{job_id}/progress", openapi_extra=ALSO_READERS)
async def follow_job(call: Call, job_id: Id) -> Response:
    """Wait a moment and return a job's progress bar, or go to its page if it has ended."""
    job = await api.read_job(call, job_id, wait=1)
    if job.has_ended:
        return go_to(call, f"/console/jobs/{job.id}")
    return part(call, "jobs/progress", job=job)


@router.post("/{job_id}/again")
async def start_again(call: Call, job_id: Id) -> Response:
    """Send a job's request again with the form's answers, and go to the new job.

    A job that had failed is then erased, since the new one takes its place. If it audited a
    monitor's batch, the new one does too.
    """
    earlier = await api.read_job(call, job_id)
    has_failed = earlier.status == Status.FAILED
    pair = await call.service.read(lambda session: monitors.batch_of_job(session, earlier.id))
    if pair and has_failed:
        response = await add_batch_again(call, pair[0], earlier.request)
    else:
        response = await start_job(call, earlier.kind, earlier.request)
    if has_failed:
        await api.delete_job(call, earlier.id)
    return response


@router.post("/{job_id}/cancel")
async def cancel_job(call: Call, job_id: Id) -> Response:
    """Cancel a job, and go to its page."""
    return go_to(call, f"/console/jobs/{(await api.cancel_job(call, job_id)).id}")


@router.post("/{job_id}/erase")
async def erase_job(call: Call, job_id: ExactId) -> Response:
    """Delete a job with its report and any model, and go to the list."""
    await api.delete_job(call, job_id)
    return go_to(call, "/console/jobs")


# The downloads are the API's own routes, behind the console's sign-in.
router.get("/{job_id}/report.html", openapi_extra=ALSO_READERS)(reports.read_report_page)
router.get("/{job_id}/report.csv", openapi_extra=ALSO_READERS)(reports.read_report_table)
router.get("/{job_id}/model.onnx")(predictions.download_model)

"""Follow, cancel and erase jobs."""

from anyio.to_thread import run_sync
from sqlalchemy.orm import Session

from app.api.paging import Page, read_page
from app.api.routing import ALSO_READERS, Call, Cursor, ExactId, Id, PageLimit, Wait, keyed_router
from app.api.views import JobView
from core.store import queue, records

router = keyed_router("jobs")


@router.get("/v1/jobs", openapi_extra=ALSO_READERS)
async def list_jobs(call: Call, limit: PageLimit = 50, cursor: Cursor = None) -> Page[JobView]:
    def page(session: Session) -> Page[JobView]:
        query = records.jobs_of(call.project_id)
        return read_page(session, query, limit, cursor, lambda job: JobView.of(session, call, job))

    return await call.service.read(page)


@router.get("/v1/jobs/{job_id}", openapi_extra=ALSO_READERS)
async def read_job(call: Call, job_id: Id, wait: Wait = 0) -> JobView:
    def view(session: Session, own_id: str) -> JobView:
        return JobView.of(session, call, records.find_job(session, call.project_id, own_id))

    return await call.read_when_ended(view, job_id, wait)


@router.post("/v1/jobs/{job_id}/cancel")
async def cancel_job(call: Call, job_id: Id) -> JobView:
    """Stop the job. One that has already ended stays as it is."""

    def cancel(session: Session) -> str:
        job = records.find_job(session, call.project_id, job_id)
        queue.cancel(session, job.id)
        return job.id

    return await read_job(call, await call.service.read(cancel))


@router.delete("/v1/jobs/{job_id}", status_code=204)
async def delete_job(call: Call, job_id: ExactId) -> None:
    """Stop the job, and erase its model and report."""
    job = await call.service.read(
        lambda session: records.find_job(session, call.project_id, job_id)
    )
    await run_sync(records.erase, call.store, job)
    call.service.forget_model(call.caller, call.touches(job.id))

"""The routes that list, read, cancel and erase jobs: training jobs, audits and experiments."""

from typing import Annotated, Literal

from anyio.to_thread import run_sync
from fastapi import Query
from sqlalchemy.orm import Session

from app.api.paging import Page, read_page
from app.api.routing import (
    ALSO_READERS,
    Call,
    Cursor,
    ExactId,
    Id,
    NamePart,
    PageLimit,
    Wait,
    keyed_router,
)
from app.api.views import JobView
from core.fairness.verdict.decide import Verdict
from core.store import records
from core.store.models import ID_PATTERN, Job, Status
from core.store.queue import transitions

router = keyed_router("jobs")


@router.get("/v1/jobs", openapi_extra=ALSO_READERS)
async def list_jobs(
    call: Call,
    limit: PageLimit = 50,
    cursor: Cursor = None,
    kind: Literal["train", "audit", "experiment"] | None = None,
    status: Status | None = None,
    verdict: Verdict | None = None,
    dataset_id: Annotated[str | None, Query(pattern=ID_PATTERN)] = None,
    name: NamePart = None,
) -> Page[JobView]:
    """List the project's training jobs, audits and experiments, newest first."""
    filters = {"kind": kind, "status": status, "dataset_id": dataset_id}
    filters = {column: value for column, value in filters.items() if value}
    query = records.jobs_of(call.project_id).filter_by(**filters)
    if verdict:
        query = query.where(Job.result["verdict"].as_string() == verdict)
    if name:
        query = query.where(records.named_like(name))

    def page(session: Session) -> Page[JobView]:
        return read_page(session, query, limit, cursor, lambda job: JobView.of(session, call, job))

    return await call.service.read(page)


@router.get("/v1/jobs/{job_id}", openapi_extra=ALSO_READERS)
async def read_job(call: Call, job_id: Id, wait: Wait = 0) -> JobView:
    """Get a job's status and progress, and once it has succeeded a link to its report."""

    def view(session: Session, wanted_id: str) -> JobView:
        return JobView.of(session, call, records.find_job(session, call.project_id, wanted_id))

    return await call.read_when_ended(view, job_id, wait)


@router.post("/v1/jobs/{job_id}/cancel")
async def cancel_job(call: Call, job_id: Id) -> JobView:
    """Stop a job. One that has already ended stays as it is."""

    def cancel(session: Session) -> str:
        job = records.find_job(session, call.project_id, job_id)
        transitions.cancel(session, job.id)
        return job.id

    return await read_job(call, await call.service.read(cancel))


@router.delete("/v1/jobs/{job_id}", status_code=204)
async def delete_job(call: Call, job_id: ExactId) -> None:
    """Stop a job, and erase it with its model and report."""
    job = await call.service.read(
        lambda session: records.find_job(session, call.project_id, job_id)
    )
    await run_sync(records.erase, call.store, job)
    call.service.forget_model(call.caller, call.note_resource(job.id))

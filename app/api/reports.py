"""A job's report, as JSON, HTML or CSV."""

from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import Field, TypeAdapter
from sqlalchemy.orm import Session

from app.api.links import open_link
from app.api.routing import ALSO_READERS, Call, Id, keyed_router
from app.api.service import Service
from app.pages.render import render_report
from core.report.experiment import ExperimentReport
from core.report.types import Report
from core.store import records

router = keyed_router("reports")
link_router = APIRouter()

AnyReport = Annotated[Report | ExperimentReport, Field(discriminator="kind")]
_read_report = TypeAdapter[Report | ExperimentReport](AnyReport).validate_python
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class CsvResponse(Response):
    media_type = "text/csv"


def _load(
    session: Session, request: Request, project_id: str, job_id: str
) -> Report | ExperimentReport:
    job = records.require_success(records.find_job(session, project_id, job_id))
    request.state.resource_id = job.id
    return _read_report(job.result)


async def _page(report: Report | ExperimentReport) -> HTMLResponse:
    return HTMLResponse(await run_sync(render_report, report), headers=_PAGE_HEADERS)


@router.get("/v1/jobs/{job_id}/report", openapi_extra=ALSO_READERS)
async def read_report(call: Call, job_id: Id) -> AnyReport:
    return await call.service.read(lambda session: _load(session, call, call.project_id, job_id))


@router.get(
    "/v1/jobs/{job_id}/report.html", response_class=HTMLResponse, openapi_extra=ALSO_READERS
)
async def read_report_page(call: Call, job_id: Id) -> HTMLResponse:
    """One self-contained file. To open it in a browser, follow the job's `report_url`."""
    return await _page(await read_report(call, job_id))


@router.get("/v1/jobs/{job_id}/report.csv", response_class=CsvResponse, openapi_extra=ALSO_READERS)
async def read_report_table(call: Call, job_id: Id) -> CsvResponse:
    """An experiment's cells, or any other job's groups."""
    return CsvResponse((await read_report(call, job_id)).to_csv())


@link_router.get("/reports/{token}", include_in_schema=False)
async def follow_link(request: Request, token: str) -> HTMLResponse:
    service: Service = request.app.state.service

    def load(session: Session) -> Report | ExperimentReport:
        request.state.caller, job_id = open_link(session, service.store.settings, token)
        return _load(session, request, request.state.caller.project_id, job_id)

    return await _page(await service.read(load))

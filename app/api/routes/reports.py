"""A job's report, as JSON, HTML or CSV."""

from typing import Annotated

from anyio.to_thread import run_sync
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import Field, TypeAdapter
from sqlalchemy.orm import Session

from app.api.links import open_link
from app.api.monitor_views import StoredMonitor
from app.api.routing import ALSO_READERS, Call, Id, keyed_router
from app.api.service import Service
from app.pages.render import Filed, Layout, render_monitor, render_refusal, render_report
from core.errors import ConflictError, NotFoundError, UnauthorizedError
from core.report.experiment import ExperimentReport
from core.report.ll144 import ll144_csv, require_categories
from core.report.tables import TableName, report_csv
from core.report.types import Report
from core.store import monitors, records

router = keyed_router("reports")
link_router = APIRouter()

AnyReport = Annotated[Report | ExperimentReport, Field(discriminator="kind")]
WantedLayout = Annotated[
    Layout, Query(description="`ll144` gives the tables of New York City's hiring audits.")
]
_read_report = TypeAdapter[Report | ExperimentReport](AnyReport).validate_python
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}


class CsvResponse(Response):
    media_type = "text/csv"


def _load(session: Session, request: Request, project_id: str, job_id: str) -> Filed:
    job = records.require_success(records.find_job(session, project_id, job_id))
    request.state.resource_id = job.id
    finished_at = job.finished_at or job.created_at
    return Filed(_read_report(job.result), job.id, job.dataset_id, finished_at)


async def read_filed(call: Call, job_id: str) -> Filed:
    return await call.service.read(lambda session: _load(session, call, call.project_id, job_id))


def _named(file_name: str, download: bool = True) -> dict[str, str]:
    how = "attachment" if download else "inline"
    return {"Content-Disposition": f'{how}; filename="{file_name}"'}


async def _page(filed: Filed, layout: Layout, download: bool) -> HTMLResponse:
    if layout == "ll144":
        require_categories(filed.report)
    page = await run_sync(lambda: render_report(filed, layout, with_links=not download))
    name = filed.file_name(None if layout == "standard" else layout, "html")
    return HTMLResponse(page, headers=_PAGE_HEADERS | _named(name, download))


async def monitor_page(stored: StoredMonitor, download: bool) -> HTMLResponse:
    page = await run_sync(lambda: render_monitor(stored.view(), with_links=not download))
    name = f"monitor-{stored.monitor.id[:8]}.html"
    return HTMLResponse(page, headers=_PAGE_HEADERS | _named(name, download))


@router.get("/v1/jobs/{job_id}/report", openapi_extra=ALSO_READERS)
async def read_report(call: Call, job_id: Id) -> AnyReport:
    return (await read_filed(call, job_id)).report


@router.get(
    "/v1/jobs/{job_id}/report.html", response_class=HTMLResponse, openapi_extra=ALSO_READERS
)
async def read_report_page(
    call: Call, job_id: Id, layout: WantedLayout = "standard"
) -> HTMLResponse:
    """One self-contained file. To open it in a browser, follow the job's `report_url`."""
    return await _page(await read_filed(call, job_id), layout, download=True)


@router.get("/v1/jobs/{job_id}/report.csv", response_class=CsvResponse, openapi_extra=ALSO_READERS)
async def read_report_table(
    call: Call, job_id: Id, layout: WantedLayout = "standard", table: TableName = "groups"
) -> CsvResponse:
    """An experiment's cells, or one table of any other job's report."""
    filed = await read_filed(call, job_id)
    if layout == "ll144":
        content = ll144_csv(require_categories(filed.report), filed.finished_at.date())
        return CsvResponse(content, headers=_named(filed.file_name(layout, "csv")))
    report = filed.report
    if isinstance(report, ExperimentReport):
        return CsvResponse(report.to_csv(), headers=_named(filed.file_name(None, "csv")))
    return CsvResponse(report_csv(report, table), headers=_named(filed.file_name(table, "csv")))


@link_router.get("/reports/{token}", include_in_schema=False)
async def follow_link(
    request: Request, token: str, layout: Layout = "standard", download: bool = False
) -> HTMLResponse:
    service: Service = request.app.state.service

    def load(session: Session) -> Filed | StoredMonitor:
        caller, own_id = open_link(session, service.store.settings, token)
        request.state.caller, request.state.resource_id = caller, own_id
        if monitor := monitors.get(session, caller.project_id, own_id):
            return StoredMonitor.whole(session, monitor)
        return _load(session, request, caller.project_id, own_id)

    try:
        if isinstance(found := await service.read(load), StoredMonitor):
            return await monitor_page(found, download)
        return await _page(found, layout, download)
    except (UnauthorizedError, NotFoundError, ConflictError) as error:
        return HTMLResponse(render_refusal(str(error)), error.status, _PAGE_HEADERS)

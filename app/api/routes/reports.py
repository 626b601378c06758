"""The routes that give a job's report as JSON, HTML or CSV, and that open signed report links.

A `Filed` is a report together with its job's id, its dataset's id and the time when it was made.
The layout `ll144` follows New York City's Local Law 144, on audits of hiring tools.
"""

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
from core.report.report import Report
from core.report.tables import TableName, report_csv
from core.store import monitors, records

router = keyed_router("reports")
link_router = APIRouter()
"""The route for signed links, which needs no API key."""

AnyReport = Annotated[Report | ExperimentReport, Field(discriminator="kind")]
WantedLayout = Annotated[
    Layout, Query(description="`ll144` gives the tables of New York City's hiring audits.")
]
_parse_report = TypeAdapter[Report | ExperimentReport](AnyReport).validate_python
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}
"""The headers of every HTML report. They forbid scripts and outside requests, and keep the page and
its secret link out of caches and `Referer` headers."""


class CsvResponse(Response):
    """A response whose content is CSV."""

    media_type = "text/csv"


def _load_report(session: Session, request: Request, project_id: str, job_id: str) -> Filed:
    """Read the report of a job that has succeeded, and note its id for the access log."""
    job = records.require_success(records.find_job(session, project_id, job_id))
    request.state.resource_id = job.id
    finished_at = job.finished_at or job.created_at
    return Filed(_parse_report(job.result), job.id, job.dataset_id, finished_at)


async def read_filed(call: Call, job_id: str) -> Filed:
    """Return the report of one of the caller's jobs, with its ids and time."""
    return await call.service.read(
        lambda session: _load_report(session, call, call.project_id, job_id)
    )


def _content_disposition(file_name: str, download: bool = True) -> dict[str, str]:
    """Return the header that names a file, and tells a browser whether to save or show it."""
    disposition = "attachment" if download else "inline"
    return {"Content-Disposition": f'{disposition}; filename="{file_name}"'}


async def _report_page(filed: Filed, layout: Layout, download: bool) -> HTMLResponse:
    """Render a job's report as HTML, either as a file to keep or as a page with links."""
    if layout == "ll144":
        require_categories(filed.report)
    page = await run_sync(lambda: render_report(filed, layout, with_links=not download))
    name = filed.file_name(None if layout == "standard" else layout, "html")
    return HTMLResponse(page, headers=_PAGE_HEADERS | _content_disposition(name, download))


async def monitor_page(stored: StoredMonitor, download: bool) -> HTMLResponse:
    """Render a monitor as HTML, either as a file to keep or as a page with links."""
    page = await run_sync(lambda: render_monitor(stored.view(), with_links=not download))
    name = f"monitor-{stored.monitor.id[:8]}.html"
    return HTMLResponse(page, headers=_PAGE_HEADERS | _content_disposition(name, download))


@router.get("/v1/jobs/{job_id}/report", openapi_extra=ALSO_READERS)
async def read_report(call: Call, job_id: Id) -> AnyReport:
    """Get the report of a job that has succeeded, as JSON."""
    return (await read_filed(call, job_id)).report


@router.get(
    "/v1/jobs/{job_id}/report.html", response_class=HTMLResponse, openapi_extra=ALSO_READERS
)
async def read_report_page(
    call: Call, job_id: Id, layout: WantedLayout = "standard"
) -> HTMLResponse:
    """Download a job's report as one self-contained HTML file.

    To open it in a browser, follow the job's `report_url`.
    """
    return await _report_page(await read_filed(call, job_id), layout, download=True)


@router.get("/v1/jobs/{job_id}/report.csv", response_class=CsvResponse, openapi_extra=ALSO_READERS)
async def read_report_table(
    call: Call, job_id: Id, layout: WantedLayout = "standard", table: TableName = "groups"
) -> CsvResponse:
    """Download one table of a job's report as CSV. An experiment has a single table, of its results
    for each combination of settings."""
    filed = await read_filed(call, job_id)
    if layout == "ll144":
        content = ll144_csv(require_categories(filed.report), filed.finished_at.date())
        return CsvResponse(content, headers=_content_disposition(filed.file_name(layout, "csv")))
    report = filed.report
    if isinstance(report, ExperimentReport):
        return CsvResponse(
            report.to_csv(), headers=_content_disposition(filed.file_name(None, "csv"))
        )
    return CsvResponse(
        report_csv(report, table), headers=_content_disposition(filed.file_name(table, "csv"))
    )


@link_router.get("/reports/{token}", include_in_schema=False)
async def follow_link(
    request: Request, token: str, layout: Layout = "standard", download: bool = False
) -> HTMLResponse:
    """Show the report or monitor that a signed link names, or a page that says why not."""
    service: Service = request.app.state.service

    def load(session: Session) -> Filed | StoredMonitor:
        """Check the link, and read the monitor or report that it names."""
        caller, resource_id = open_link(session, service.store.settings, token)
        request.state.caller = caller
        request.state.resource_id = resource_id
        if monitor := monitors.get(session, caller.project_id, resource_id):
            return StoredMonitor.read_in_full(session, monitor)
        return _load_report(session, request, caller.project_id, resource_id)

    try:
        target = await service.read(load)
        if isinstance(target, StoredMonitor):
            return await monitor_page(target, download)
        return await _report_page(target, layout, download)
    except (UnauthorizedError, NotFoundError, ConflictError) as error:
        return HTMLResponse(render_refusal(str(error)), error.status, _PAGE_HEADERS)

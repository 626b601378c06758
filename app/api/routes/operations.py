"""The routes for running the service: health checks, Prometheus metrics and the sample data."""

from collections.abc import Iterator
from dataclasses import dataclass

from fastapi import APIRouter, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CollectorRegistry, Metric, generate_latest
from prometheus_client.core import GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString
from sqlalchemy import ColumnElement, func, select, true
from sqlalchemy.orm import Session

from app.api.middleware import LATENCY
from app.api.monitor_metrics import MonitorMetrics
from app.api.problems import documented
from app.api.routes.monitors import summarise
from app.api.routes.reports import CsvResponse
from app.api.routing import ALSO_READERS, Call, keyed_router
from app.api.service import Service
from core.datasets.sample import sample_csv
from core.store.database import Seconds
from core.store.keys import OPERATOR
from core.store.models import Job, Kind, Monitor, Status
from core.store.monitors import monitors_of

open_router = APIRouter(tags=["service"])
"""The routes that need no API key."""
router = keyed_router("service")
_DURATION_BUCKETS = (0.1, 0.3, 1, 3, 10, 30, 100, 300, 1_000, float("inf"))
"""The upper edges of the histogram of jobs' run times, in seconds, each about 3 times the last."""


@open_router.get("/healthz")
async def alive() -> dict[str, str]:
    """Check that the API process is running. This needs no key."""
    return {"status": "ok"}


@open_router.get("/readyz", responses=documented(503))
async def ready(request: Request) -> dict[str, str]:
    """Check that the database, the broker and storage all answer. This needs no key."""
    service: Service = request.app.state.service
    await service.require_ready()
    return {"status": "ok"}


@open_router.get("/sample.csv", response_class=CsvResponse)
def download_sample() -> CsvResponse:
    """Download a CSV file of made-up loan applications, to try the examples with."""
    return CsvResponse(
        sample_csv(), headers={"Content-Disposition": 'attachment; filename="sample.csv"'}
    )


@dataclass(frozen=True, eq=False)
class _JobMetrics(Collector):
    """A Prometheus collector of the counts and run times of jobs.

    They are read from the database, so that every API process gives the same figures.
    """

    session: Session
    project_id: str | None
    """The project whose jobs are counted, or None for every project."""

    def collect(self) -> Iterator[Metric]:
        """Yield every metric about jobs."""
        in_scope = true() if self.project_id is None else Job.project_id == self.project_id
        yield from self._status_gauges(in_scope)
        yield self._duration_histogram(in_scope)

    def _status_gauges(self, in_scope: ColumnElement[bool]) -> Iterator[Metric]:
        """Yield gauges of how many jobs of each kind are queued, running, succeeded or failed."""
        query = (
            select(Job.kind, Job.status, func.count())
            .where(in_scope)
            .group_by(Job.kind, Job.status)
        )
        counts = {(kind, status): count for kind, status, count in self.session.execute(query)}
        for name, status in (
            ("queue_depth", Status.QUEUED),
            ("jobs_running", Status.RUNNING),
            ("jobs_succeeded", Status.SUCCEEDED),
            ("jobs_failed", Status.FAILED),
        ):
            gauge = GaugeMetricFamily(
                f"fairsp_{name}", f"Stored jobs that are {status}.", labels=["kind"]
            )
            for kind in Kind:
                gauge.add_metric([kind], counts.get((kind, status), 0))
            yield gauge

    def _duration_histogram(self, in_scope: ColumnElement[bool]) -> Metric:
        """Return a histogram of the run times of the jobs that succeeded, by kind."""
        histogram = HistogramMetricFamily(
            "fairsp_job_duration_seconds",
            "Run time of stored jobs that succeeded.",
            labels=["kind"],
        )
        seconds = Seconds(Job.finished_at) - Seconds(Job.started_at)
        buckets = (func.count().filter(seconds <= min(edge, 1e9)) for edge in _DURATION_BUCKETS)
        succeeded = select(Job.kind, func.sum(seconds), *buckets).where(
            in_scope, Job.status == Status.SUCCEEDED
        )
        for name, total, *bucket_counts in self.session.execute(succeeded.group_by(Job.kind)):
            edges = map(floatToGoString, _DURATION_BUCKETS)
            histogram.add_metric([name], list(zip(edges, bucket_counts, strict=True)), total)
        return histogram


@router.get("/metrics", response_class=PlainTextResponse, openapi_extra=ALSO_READERS)
async def read_metrics(call: Call) -> Response:
    """Get metrics on jobs, monitors and requests, in Prometheus's text format.

    The key in FAIRSP_API_KEY sees every project's jobs and monitors. Any other key sees only those
    of its project.
    """
    project_id = None if call.caller.key_id == OPERATOR else call.project_id
    query = select(Monitor) if project_id is None else monitors_of(project_id)
    listed = await call.service.read(lambda session: list(session.scalars(query)))
    monitors = await summarise(call, listed)

    def render(session: Session) -> bytes:
        registry = CollectorRegistry()
        registry.register(LATENCY)
        registry.register(_JobMetrics(session, project_id))
        registry.register(MonitorMetrics(monitors))
        return generate_latest(registry)

    return PlainTextResponse(await call.service.read(render))

"""Monitors as the API shows them."""

from dataclasses import dataclass
from typing import Any, Self

from pydantic_core import from_json
from sqlalchemy import Row
from sqlalchemy.orm import Session

from core.monitors.standing import Kept, Marks, find_standing
from core.monitors.types import Definition, MonitorSummary, MonitorView, UnfinishedBatch
from core.store import monitors
from core.store.models import Batch, Monitor, Status

_KEPT = len(Kept._fields)


@dataclass(frozen=True)
class StoredMonitor:
    """Read in one short transaction. The work on it is done after."""

    monitor: Monitor
    batches: list[Row[Any]]
    unfinished: list[Any]

    @classmethod
    def summarised(cls, session: Session, monitor: Monitor) -> Self:
        return cls(monitor, monitors.measured_batches(session, monitor.id), [])

    @classmethod
    def whole(cls, session: Session, monitor: Monitor) -> Self:
        more = (Batch.dataset_id, Batch.job_id, Batch.figures)
        batches = monitors.measured_batches(session, monitor.id, *more)
        return cls(monitor, batches, monitors.unfinished_batches(session, monitor.id))

    def _standing(self, report_url: str | None) -> tuple[MonitorSummary, set[str]]:
        own = self.monitor
        definition, kept = (
            Definition(**own.definition),
            [Kept(*row[:_KEPT]) for row in self.batches],
        )
        standing, in_alarm = find_standing(definition, Marks(**own.marks), kept)
        about = {name: getattr(own, name) for name in ("id", "name", "job_id", "created_at")}
        return MonitorSummary(**dict(standing), **about, report_url=report_url), in_alarm

    def summary(self, report_url: str | None = None) -> MonitorSummary:
        return self._standing(report_url)[0]

    def fields(self, report_url: str | None = None) -> dict[str, Any]:
        """Those of a `MonitorView`. Validating a thousand batches again would treble the time."""
        summary, in_alarm = self._standing(report_url)
        unfinished = {
            own_id: UnfinishedBatch(
                id=own_id, name=name, job_id=job_id, status=status or Status.CANCELLED, error=error
            )
            for own_id, name, job_id, status, error in self.unfinished
            if status != Status.SUCCEEDED  # It ended while this was being read.
        }
        batches = [
            {"id": row.id, "name": row.name, "date": row.day, "alarm": row.id in in_alarm}
            | {"dataset_id": row.dataset_id, "job_id": row.job_id}
            | from_json(row.figures)
            | {"error": unfinished[row.id].error if row.id in unfinished else None}
            for row in self.batches
        ]
        return dict(summary) | {"batches": batches, "unfinished": list(unfinished.values())}

    def view(self, report_url: str | None = None) -> MonitorView:
        return MonitorView(**self.fields(report_url))

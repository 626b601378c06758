"""Turn a monitor's database rows into what the API shows.

A monitor follows a model over batches of new rows. Its state and alarms are not stored: they are
worked out from its batches each time that it is read.
"""

from dataclasses import dataclass
from typing import Any, Self

from pydantic_core import from_json
from sqlalchemy import Row
from sqlalchemy.orm import Session

from core.monitors.standing import AlarmMarks, StoredBatch, find_standing
from core.monitors.types import Definition, MonitorSummary, MonitorView, UnfinishedBatch
from core.store import monitors
from core.store.models import Batch, Monitor, Status

_KEPT_FIELD_COUNT = len(StoredBatch._fields)
"""How many leading columns of a batch's row are needed to work out the monitor's state."""


def _why_not_audited(batch: UnfinishedBatch | None) -> dict[str, Any]:
    """Return a measured batch's `error` and `findings`, which are empty unless it is unfinished."""
    if batch is None:
        return {"error": None, "findings": []}
    return {"error": batch.error, "findings": batch.findings}


@dataclass(frozen=True)
class StoredMonitor:
    """A monitor with its batches, as read from the database.

    Reading takes one short transaction, and the slower calculations are done after it.
    """

    monitor: Monitor
    batches: list[Row[Any]]
    """A row for each batch that has been measured."""
    unfinished: list[Any]
    """A row for each batch that has no audit, with its job's status, error and findings."""

    @classmethod
    def read_for_summary(cls, session: Session, monitor: Monitor) -> Self:
        """Read only as much of a monitor's batches as `summary` needs."""
        return cls(monitor, monitors.measured_batches(session, monitor.id), [])

    @classmethod
    def read_in_full(cls, session: Session, monitor: Monitor) -> Self:
        """Read all that `fields` and `view` need, including every batch's figures."""
        extra_columns = (Batch.dataset_id, Batch.job_id, Batch.figures)
        batches = monitors.measured_batches(session, monitor.id, *extra_columns)
        return cls(monitor, batches, monitors.unfinished_batches(session, monitor.id))

    def _summary_and_alarmed_ids(self, report_url: str | None) -> tuple[MonitorSummary, set[str]]:
        """Work out the monitor's summary, and the ids of the batches that are in alarm."""
        monitor = self.monitor
        definition = Definition(**monitor.definition)
        kept = [StoredBatch(*row[:_KEPT_FIELD_COUNT]) for row in self.batches]
        standing, alarmed_ids = find_standing(definition, AlarmMarks(**monitor.marks), kept)
        identity = {name: getattr(monitor, name) for name in ("id", "name", "job_id", "created_at")}
        return MonitorSummary(**dict(standing), **identity, report_url=report_url), alarmed_ids

    def summary(self, report_url: str | None = None) -> MonitorSummary:
        """Return the monitor's state and alarms, without its batches."""
        return self._summary_and_alarmed_ids(report_url)[0]

    def fields(self, report_url: str | None = None) -> dict[str, Any]:
        """Return the fields of a `MonitorView` as a dict, ready to be written as JSON.

        They are not validated, because validating a thousand batches again would treble the time.
        """
        summary, alarmed_ids = self._summary_and_alarmed_ids(report_url)
        unfinished = {
            batch_id: UnfinishedBatch(
                id=batch_id,
                name=name,
                job_id=job_id,
                status=status or Status.CANCELLED,
                error=error,
                findings=findings or [],
            )
            for batch_id, name, job_id, status, error, findings in self.unfinished
            if status != Status.SUCCEEDED  # It ended while this was being read.
        }
        batches = [
            {"id": row.id, "name": row.name, "date": row.day, "alarm": row.id in alarmed_ids}
            | {"dataset_id": row.dataset_id, "job_id": row.job_id}
            | from_json(row.figures)
            | _why_not_audited(unfinished.get(row.id))
            for row in self.batches
        ]
        return dict(summary) | {"batches": batches, "unfinished": list(unfinished.values())}

    def view(self, report_url: str | None = None) -> MonitorView:
        """Return the monitor with all its batches, as a validated model."""
        return MonitorView(**self.fields(report_url))

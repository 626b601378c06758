"""Read and change a project's monitors. Each change is made under the project's lock."""

import re
from typing import Any

from sqlalchemy import Row, Select, delete, func, select
from sqlalchemy.orm import Session

from core.errors import NotFoundError
from core.store.models import ACTIVE, ID_PATTERN, Batch, Job, Json, Monitor, new_id, now
from core.store.queue import transitions
from core.store.queue.admission import lock_project
from core.store.records import LATEST
from core.tables.names import quote

NO_MARKS: Json = {"restarts": [], "acknowledged": ""}
_HAS_NO_AUDIT = func.coalesce(func.length(Batch.totals), 0) == 0


def monitors_of(project_id: str) -> Select[Monitor]:
    return select(Monitor).filter_by(project_id=project_id).order_by(Monitor.id.desc())


def get(session: Session, project_id: str, monitor_id: str) -> Monitor | None:
    query = monitors_of(project_id).limit(1)
    if monitor_id != LATEST:
        query = query.filter_by(id=monitor_id if re.fullmatch(ID_PATTERN, monitor_id) else "")
    return session.scalar(query)


def find(session: Session, project_id: str, monitor_id: str) -> Monitor:
    if monitor := get(session, project_id, monitor_id):
        return monitor
    raise NotFoundError(f"There is no monitor {quote(monitor_id)} in this project.")


def lock(session: Session, project_id: str, monitor_id: str) -> Monitor:
    lock_project(session, project_id)
    return find(session, project_id, monitor_id)


def measured_batches(session: Session, monitor_id: str, *more: Any) -> list[Row[Any]]:
    """The fields of a `Kept`, and then any `more`."""
    kept = (
        Batch.id,
        Batch.name,
        Batch.day,
        Batch.turn,
        Batch.measured_at,
        Batch.found,
        Batch.totals,
    )
    query = select(*kept, *more).where(Batch.monitor_id == monitor_id, Batch.turn.is_not(None))
    return list(session.connection().execute(query.order_by(Batch.day, Batch.id)))


def unfinished_batches(session: Session, monitor_id: str) -> list[Row[Any]]:
    """Those with no audit, with their job's status and error. Both are null if it was erased."""
    query = (
        select(Batch.id, Batch.name, Batch.job_id, Job.status, Job.error)
        .outerjoin(Job, Job.id == Batch.job_id)
        .where(Batch.monitor_id == monitor_id, _HAS_NO_AUDIT)
    )
    return list(session.execute(query.order_by(Batch.id)))


def job_of_dataset(session: Session, monitor_id: str, dataset_id: str) -> Job | None:
    """The job that audits it for this monitor, or has. One that failed does not count."""
    own = select(Job).join(Batch, Batch.job_id == Job.id)
    own = own.where(Batch.monitor_id == monitor_id, Batch.dataset_id == dataset_id)
    return session.scalar(own.where(Job.status.in_(ACTIVE) | ~_HAS_NO_AUDIT))


def add_batch(session: Session, batch: Batch) -> None:
    """In place of any earlier try at its dataset that gave no audit."""
    earlier = delete(Batch).filter_by(monitor_id=batch.monitor_id, dataset_id=batch.dataset_id)
    session.execute(earlier.where(_HAS_NO_AUDIT))
    session.add(batch)


def batch_of_job(session: Session, job_id: str) -> tuple[Batch, Monitor] | None:
    row = session.execute(
        select(Batch, Monitor).join(Monitor).where(Batch.job_id == job_id)
    ).first()
    return None if row is None else (row[0], row[1])


def save_measured(session: Session, batch: Batch, **measured: Any) -> None:
    """A batch that holds an earlier one's rows is the same batch. The earlier one keeps its name
    and its place, and takes the new figures only if they rest on more."""
    same = select(Batch).filter_by(monitor_id=batch.monitor_id, digest=measured["digest"])
    twin = session.scalar(same.where(Batch.id != batch.id)) if measured["digest"] else None
    measured |= {"job_id": batch.job_id, "dataset_id": batch.dataset_id, "measured_at": now()}
    # One that was overtaken by a later batch must not slip in under a mark that was set since.
    marks = session.scalar(select(Monitor.marks).filter_by(id=batch.monitor_id)) or NO_MARKS
    measured["turn"] = batch.turn or (batch.id if batch.id > marks["acknowledged"] else new_id())
    if twin is not None:
        old = (bool(twin.totals), twin.labelled or 0)
        if old >= (bool(measured["totals"]), measured["labelled"]):
            measured = {}
        elif any(twin.totals or b"") and len(measured["found"]["faults"]) <= _faults(twin):
            measured["turn"] = twin.turn  # It brings nothing new to alarm anyone.
        if batch.id < twin.id:
            measured |= {"name": batch.name, "day": batch.day}
        session.delete(batch)
    for name, value in measured.items():
        setattr(twin or batch, name, value)


def _faults(batch: Batch) -> int:
    return len((batch.found or {})["faults"])


def withdraw(session: Session, monitor: Monitor, batch_id: str) -> None:
    own = batch_id if re.fullmatch(ID_PATTERN, batch_id) else ""
    batch = session.scalar(select(Batch).filter_by(monitor_id=monitor.id, id=own))
    if batch is None:
        raise NotFoundError(f"There is no batch {quote(batch_id)} in this monitor.")
    transitions.cancel(session, batch.job_id)
    if monitor.reference_from == batch.id:
        monitor.reference = monitor.reference_from = None
    session.delete(batch)


def mark(session: Session, monitor: Monitor, *, restart: bool) -> None:
    """It covers the batches that are measured by now."""
    last = session.scalar(select(func.max(Batch.turn)).filter_by(monitor_id=monitor.id)) or ""
    restarts = {*monitor.marks["restarts"], *[last] * restart}
    monitor.marks = {
        "restarts": sorted(restarts),
        "acknowledged": max(last, monitor.marks["acknowledged"]),
    }

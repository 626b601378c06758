"""Read and change a project's monitors in the database.

A monitor follows a model over batches of new rows, each of which a job audits. An audit measures
how equally the model treats groups of people. A batch's *faults* are changes in its data, such as
drift from the monitor's reference data. Either can raise an *alarm*.

A batch's `turn` is an id that sorts batches into the order in which alarms take them into account.
A user may *acknowledge* the alarms so far, or *restart* the monitor, which closes them and gathers
evidence afresh. A *mark* records either act, as the turn of the last batch that it covers. Make
each change under the project's lock, which `lock` takes.
"""

import re
from typing import Any

from sqlalchemy import Row, Select, delete, exists, func, select
from sqlalchemy.orm import Session

from core.errors import NotFoundError
from core.store.models import ACTIVE, ID_PATTERN, Batch, Job, Json, Monitor, Status, new_id, now
from core.store.queue import transitions
from core.store.queue.admission import lock_project
from core.store.records import LATEST
from core.tables.names import quote

NO_MARKS: Json = {"restarts": [], "acknowledged": ""}
"""The marks of a new monitor, which has never been acknowledged or restarted."""
_HAS_NO_AUDIT = func.coalesce(func.length(Batch.totals), 0) == 0
"""The SQL condition that a batch's audit has not finished, or has failed."""


def monitors_of(project_id: str) -> Select[Monitor]:
    """Return a query for a project's monitors, newest first."""
    return select(Monitor).filter_by(project_id=project_id).order_by(Monitor.id.desc())


def get(session: Session, project_id: str, monitor_id: str) -> Monitor | None:
    """Return the project's monitor with this id, or its newest for `latest`, or None."""
    query = monitors_of(project_id).limit(1)
    if monitor_id != LATEST:
        query = query.filter_by(id=monitor_id if re.fullmatch(ID_PATTERN, monitor_id) else "")
    return session.scalar(query)


def find(session: Session, project_id: str, monitor_id: str) -> Monitor:
    """Return a monitor as `get` does, but raise NotFoundError if there is none."""
    if monitor := get(session, project_id, monitor_id):
        return monitor
    raise NotFoundError(f"There is no monitor {quote(monitor_id)} in this project.")


def lock(session: Session, project_id: str, monitor_id: str) -> Monitor:
    """Lock the project until the transaction ends, and return the monitor to be changed."""
    lock_project(session, project_id)
    return find(session, project_id, monitor_id)


def measured_batches(session: Session, monitor_id: str, *extra_columns: Any) -> list[Row[Any]]:
    """Return a row for each of a monitor's measured batches, in order of date.

    A row has the batch's id, name, day, turn, `measured_at`, `found` and `totals`, and then any
    extra columns.
    """
    columns = (
        Batch.id,
        Batch.name,
        Batch.day,
        Batch.turn,
        Batch.measured_at,
        Batch.found,
        Batch.totals,
    )
    query = select(*columns, *extra_columns).where(
        Batch.monitor_id == monitor_id, Batch.turn.is_not(None)
    )
    return list(session.connection().execute(query.order_by(Batch.day, Batch.id)))


def unfinished_batches(session: Session, monitor_id: str) -> list[Row[Any]]:
    """Return a row for each batch that has no audit, with its job's status, error and findings.

    Those are null if the job was erased.
    """
    query = (
        select(Batch.id, Batch.name, Batch.job_id, Job.status, Job.error, Job.result["findings"])
        .outerjoin(Job, Job.id == Batch.job_id)
        .where(Batch.monitor_id == monitor_id, _HAS_NO_AUDIT)
    )
    return list(session.execute(query.order_by(Batch.id)))


def job_of_dataset(session: Session, monitor_id: str, dataset_id: str) -> Job | None:
    """Return the job that is auditing a dataset for this monitor, or has audited it.

    A job that ended without an audit does not count, so that the dataset can be added again.
    """
    jobs = select(Job).join(Batch, Batch.job_id == Job.id)
    jobs = jobs.where(Batch.monitor_id == monitor_id, Batch.dataset_id == dataset_id)
    return session.scalar(jobs.where(Job.status.in_(ACTIVE) | ~_HAS_NO_AUDIT))


def add_batch(session: Session, batch: Batch) -> None:
    """Add a batch, replacing any earlier batch of the same dataset that has no audit."""
    earlier = delete(Batch).filter_by(monitor_id=batch.monitor_id, dataset_id=batch.dataset_id)
    session.execute(earlier.where(_HAS_NO_AUDIT))
    session.add(batch)


def drop_stopped(session: Session, monitor_id: str, name: str) -> None:
    """Remove the batch of this name if it stopped on a question, and nothing of it was measured.

    An answer that comes with a new upload of the same file then leaves no failed batch behind.
    """
    has_stopped = exists().where(
        Job.id == Batch.job_id, Job.status == Status.FAILED, Job.result.is_not(None)
    )
    named = delete(Batch).filter_by(monitor_id=monitor_id, name=name, turn=None)
    session.execute(named.where(has_stopped))


def batch_of_job(session: Session, job_id: str) -> tuple[Batch, Monitor] | None:
    """Return the batch that a job audits, with its monitor, or None if it audits no batch."""
    row = session.execute(
        select(Batch, Monitor).join(Monitor).where(Batch.job_id == job_id)
    ).first()
    return None if row is None else (row[0], row[1])


def save_measured(session: Session, batch: Batch, **measured: Any) -> None:
    """Save what was measured of a batch, given as values for its columns.

    If the monitor already has a batch with the same rows, the two are merged into that one. It
    keeps the name and date of whichever was added first, and takes the new figures only if they
    rest on more evidence.
    """
    duplicate = None
    if measured["digest"]:
        same_rows = select(Batch).filter_by(monitor_id=batch.monitor_id, digest=measured["digest"])
        duplicate = session.scalar(same_rows.where(Batch.id != batch.id))
    measured |= {"job_id": batch.job_id, "dataset_id": batch.dataset_id, "measured_at": now()}
    measured["turn"] = _turn_for(session, batch)
    if duplicate is not None:
        # An audit outranks none, and after that more labelled rows outrank fewer.
        old_evidence = (bool(duplicate.totals), duplicate.labelled or 0)
        new_evidence = (bool(measured["totals"]), measured["labelled"])
        had_nonzero_totals = any(duplicate.totals or b"")
        if old_evidence >= new_evidence:
            measured = {}
        elif had_nonzero_totals and len(measured["found"]["faults"]) <= _count_faults(duplicate):
            measured["turn"] = duplicate.turn  # No new cause for alarm, so keep its position.
        if batch.id < duplicate.id:
            measured |= {"name": batch.name, "day": batch.day}
        session.delete(batch)
    for name, value in measured.items():
        setattr(duplicate or batch, name, value)


def _turn_for(session: Session, batch: Batch) -> str:
    """Return the turn of a batch that has just been measured, which is usually its id.

    If a batch that was added later has already been measured and acknowledged, this one's turn is a
    new id, which sorts last. Otherwise its alarms would count as acknowledged before anyone had
    seen them.
    """
    marks = session.scalar(select(Monitor.marks).filter_by(id=batch.monitor_id)) or NO_MARKS
    if batch.turn:
        return batch.turn
    return batch.id if batch.id > marks["acknowledged"] else new_id()


def _count_faults(batch: Batch) -> int:
    """Return how many changes in a batch's data were found that raise an alarm."""
    return len((batch.found or {})["faults"])


def withdraw(session: Session, monitor: Monitor, batch_id: str) -> None:
    """Remove a batch from a monitor, and cancel its audit if that is unfinished.

    If the batch was the monitor's reference for drift, the monitor is left without one.
    """
    valid_id = batch_id if re.fullmatch(ID_PATTERN, batch_id) else ""
    batch = session.scalar(select(Batch).filter_by(monitor_id=monitor.id, id=valid_id))
    if batch is None:
        raise NotFoundError(f"There is no batch {quote(batch_id)} in this monitor.")
    transitions.cancel(session, batch.job_id)
    if monitor.reference_from == batch.id:
        monitor.reference = monitor.reference_from = None
    session.delete(batch)


def mark(session: Session, monitor: Monitor, *, restart: bool) -> None:
    """Acknowledge the alarms of every batch measured so far, and with `restart` close them too."""
    last_turn = session.scalar(select(func.max(Batch.turn)).filter_by(monitor_id=monitor.id)) or ""
    restarts = set(monitor.marks["restarts"])
    if restart:
        restarts.add(last_turn)
    monitor.marks = {
        "restarts": sorted(restarts),
        "acknowledged": max(last_turn, monitor.marks["acknowledged"]),
    }

"""Every change of a job's state.

Each change is one conditional UPDATE, so a job ends exactly once. A worker that starts a job gets a
claim on it, and then writes heartbeats to show that it is alive. A job whose heartbeat has stopped
is stale, and is taken from its worker.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, exists, select, update
from sqlalchemy.orm import Session

from core.findings import Finding
from core.store.database import Clock
from core.store.models import ACTIVE, Job, Json, Status, now

_NO_SESSION_SYNC = {"synchronize_session": False}
"""The option that spares SQLAlchemy from copying an UPDATE into the objects it has loaded."""
_REQUEUED_VALUES = {"status": Status.QUEUED, "stage": "queued", "fraction": 0}
"""The column values that put a job back in the queue."""


@dataclass(frozen=True)
class Claim:
    """A worker's hold on one attempt at a job, with the job's columns as they were at the start.

    It lapses when the job is cancelled, erased or given to another worker.
    """

    id: str
    attempt: int
    """The number of this attempt. The claim holds only while the job's row has the same number."""
    project_id: str
    kind: str
    dataset_id: str
    request: Json
    file: str | None
    """The storage key of the table that an earlier attempt recorded, if any."""
    size: int
    """The bytes that the job holds in storage, such as those of its upload."""
    lost_attempts: int
    """How many earlier attempts were lost to faults, and count towards the limit on attempts."""


_CLAIM_COLUMNS = [getattr(Job, name) for name in Claim.__dataclass_fields__]
"""The columns of `Job` that make a `Claim`, in the order of its fields."""


def start(session: Session, job_id: str) -> Claim | None:
    """Mark a job as running and return the claim on it, or None if it is not queued."""
    statement = (
        update(Job)
        .filter_by(id=job_id, status=Status.QUEUED)
        .values(
            status=Status.RUNNING,
            stage="starting",
            fraction=0,
            attempt=Job.attempt + 1,
            heartbeat=Clock(),
            started_at=now(),
        )
        .returning(*_CLAIM_COLUMNS)
    )
    row = session.execute(statement, execution_options=_NO_SESSION_SYNC).first()
    return None if row is None else Claim(*row)


def _update_jobs(session: Session, condition: ColumnElement[bool], **values: Any) -> list[str]:
    """Set these columns on the jobs that meet the condition, and return those jobs' ids."""
    change = update(Job).where(condition).values(values).returning(Job.id)
    return list(session.scalars(change, execution_options=_NO_SESSION_SYNC))


def _is_held(claim: Claim) -> ColumnElement[bool]:
    """Return the SQL condition that selects a claim's job, unless the claim has lapsed."""
    return (Job.id == claim.id) & (Job.attempt == claim.attempt) & (Job.status == Status.RUNNING)


def beat(session: Session, claim: Claim, **values: Any) -> bool:
    """Write a heartbeat and any other columns, and return whether the claim still holds."""
    return bool(_update_jobs(session, _is_held(claim), heartbeat=Clock(), **values))


def end(
    session: Session, condition: ColumnElement[bool], status: Status, **values: Any
) -> list[str]:
    """Give a final status to the unfinished jobs that meet the condition, and return their ids."""
    active = condition & Job.status.in_(ACTIVE)
    return _update_jobs(session, active, status=status, stage=status, finished_at=now(), **values)


def succeed(session: Session, claim: Claim, **values: Any) -> bool:
    """End a job as succeeded, saving these columns. Return whether the claim still held."""
    return bool(end(session, _is_held(claim), Status.SUCCEEDED, fraction=1, **values))


def fail(session: Session, claim: Claim, error: str, findings: Sequence[Finding] = ()) -> bool:
    """End a job as failed, and return whether the claim still held.

    Its file and result are dropped. Only `findings`, such as the questions that stopped it, stay.
    """
    dumped = [finding.model_dump(mode="json") for finding in findings]
    cleared = {"size": 0, "file": None, "result": {"findings": dumped} if dumped else None}
    return bool(end(session, _is_held(claim), Status.FAILED, error=error, **cleared))


def hand_back(session: Session, claim: Claim, *, delay: float = 0, counted: bool = False) -> bool:
    """Put a claimed job back in the queue, and return whether the claim still held.

    With a `delay` in seconds, it joins the back of the line after that long. Otherwise it keeps its
    position. With `counted`, this attempt counts towards the limit on attempts.
    """
    turn = Clock() + delay if delay else Job.turn
    lost = Job.lost_attempts + (1 if counted else 0)
    return bool(
        _update_jobs(session, _is_held(claim), **_REQUEUED_VALUES, turn=turn, lost_attempts=lost)
    )


def cancel(session: Session, job_id: str) -> None:
    """Cancel a job and any runs of it, apart from those that have already ended."""
    end(session, (Job.id == job_id) | (Job.parent_id == job_id), Status.CANCELLED)


def requeue_stale(session: Session, stale_seconds: float, max_attempts: int) -> list[str]:
    """Requeue the stale jobs that have attempts left, and return their ids."""
    stale = _is_stale(stale_seconds) & (Job.lost_attempts + 1 < max_attempts)
    if not session.scalar(select(exists().where(stale))):
        return []
    return _update_jobs(session, stale, **_REQUEUED_VALUES, lost_attempts=Job.lost_attempts + 1)


def find_exhausted(session: Session, stale_seconds: float, max_attempts: int) -> list[Claim]:
    """Return the claims on stale jobs that were on their last allowed attempt."""
    stale = _is_stale(stale_seconds) & (Job.lost_attempts + 1 >= max_attempts)
    return [Claim(*row) for row in session.execute(select(*_CLAIM_COLUMNS).where(stale))]


def _is_stale(seconds: float) -> ColumnElement[bool]:
    """Return the SQL condition that a running job has had no heartbeat for this long."""
    return (Job.status == Status.RUNNING) & (Job.heartbeat < Clock() - seconds)


def refers_to(session: Session, file: str) -> bool:
    """Return whether any job's table or model is the file with this storage key."""
    return bool(session.scalar(select(exists().where(Job.file == file))))

"""Every change of a job's state. Each is one conditional UPDATE, so a job ends exactly once."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, exists, select, update
from sqlalchemy.orm import Session

from core.store.database import Clock
from core.store.models import ACTIVE, Job, Json, Status, now

_BULK = {"synchronize_session": False}
_QUEUED = {"status": Status.QUEUED, "stage": "queued", "fraction": 0}


@dataclass(frozen=True)
class Claim:
    """A worker's hold on a job. It lapses when the job is cancelled, erased or given to another."""

    id: str
    attempt: int
    project_id: str
    kind: str
    dataset_id: str
    request: Json
    file: str | None
    size: int
    lost_attempts: int


_CLAIM_COLUMNS = [getattr(Job, name) for name in Claim.__dataclass_fields__]


def start(session: Session, job_id: str) -> Claim | None:
    """None if the job is not queued."""
    claim = (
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
    row = session.execute(claim, execution_options=_BULK).first()
    return None if row is None else Claim(*row)


def _change(session: Session, which: ColumnElement[bool], **values: Any) -> list[str]:
    change = update(Job).where(which).values(values).returning(Job.id)
    return list(session.scalars(change, execution_options=_BULK))


def _held(claim: Claim) -> ColumnElement[bool]:
    return (Job.id == claim.id) & (Job.attempt == claim.attempt) & (Job.status == Status.RUNNING)


def beat(session: Session, claim: Claim, **values: Any) -> bool:
    """Write a heartbeat, with any other columns. False if the claim has lapsed."""
    return bool(_change(session, _held(claim), heartbeat=Clock(), **values))


def end(session: Session, which: ColumnElement[bool], status: Status, **values: Any) -> list[str]:
    """End those of the jobs that have not ended yet."""
    active = which & Job.status.in_(ACTIVE)
    return _change(session, active, status=status, stage=status, finished_at=now(), **values)


def succeed(session: Session, claim: Claim, **values: Any) -> bool:
    return bool(end(session, _held(claim), Status.SUCCEEDED, fraction=1, **values))


def fail(session: Session, claim: Claim, error: str) -> bool:
    cleared = {"size": 0, "file": None, "result": None}
    return bool(end(session, _held(claim), Status.FAILED, error=error, **cleared))


def hand_back(session: Session, claim: Claim, *, delay: float = 0, counted: bool = False) -> bool:
    """Queue the job again. With a delay in seconds, it then goes to the back of the line."""
    turn, lost = Clock() + delay if delay else Job.turn, Job.lost_attempts + int(counted)
    return bool(_change(session, _held(claim), **_QUEUED, turn=turn, lost_attempts=lost))


def cancel(session: Session, job_id: str) -> None:
    end(session, (Job.id == job_id) | (Job.parent_id == job_id), Status.CANCELLED)


def requeue_stale(session: Session, stale_seconds: float, max_attempts: int) -> list[str]:
    """Take jobs from workers that have gone silent, if they have attempts left. Gives their ids."""
    stale = _is_stale(stale_seconds) & (Job.lost_attempts + 1 < max_attempts)
    if not session.scalar(select(exists().where(stale))):
        return []
    return _change(session, stale, **_QUEUED, lost_attempts=Job.lost_attempts + 1)


def find_exhausted(session: Session, stale_seconds: float, max_attempts: int) -> list[Claim]:
    """The claims of workers that have gone silent on a job's last attempt."""
    stale = _is_stale(stale_seconds) & (Job.lost_attempts + 1 >= max_attempts)
    return [Claim(*row) for row in session.execute(select(*_CLAIM_COLUMNS).where(stale))]


def _is_stale(seconds: float) -> ColumnElement[bool]:
    return (Job.status == Status.RUNNING) & (Job.heartbeat < Clock() - seconds)


def refers_to(session: Session, file: str) -> bool:
    return bool(session.scalar(select(exists().where(Job.file == file))))

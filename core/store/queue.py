"""Every change of a job's state. Each is one conditional UPDATE, so a job ends exactly once."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, exists, func, select, update
from sqlalchemy.orm import Session, aliased

from core.store.database import Clock
from core.store.models import ACTIVE, Job, Json, Status, now

_BULK = {"synchronize_session": False}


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


def _claimable(job: type[Job]) -> ColumnElement[bool]:
    run = aliased(Job)
    waits_for_runs = exists().where(run.parent_id == job.id, run.status.in_(ACTIVE))
    return (job.status == Status.QUEUED) & ~waits_for_runs


_next = aliased(Job)
_CLAIM = (
    update(Job)
    .where(
        Job.status == Status.QUEUED,
        Job.id
        == select(_next.id)
        .where(_claimable(_next))
        .order_by(_next.rank, _next.id)
        .limit(1)
        .with_for_update(skip_locked=True)
        .scalar_subquery(),
    )
    .returning(*(getattr(Job, name) for name in Claim.__dataclass_fields__))
)


def claim_next(session: Session) -> Claim | None:
    claim = _CLAIM.values(
        status=Status.RUNNING,
        stage="starting",
        fraction=0,
        attempt=Job.attempt + 1,
        heartbeat=Clock(),
        started_at=now(),
    )
    row = session.execute(claim, execution_options=_BULK).first()
    return None if row is None else Claim(*row)


def count_claimable(session: Session) -> int:
    return session.scalar(select(func.count()).where(_claimable(Job))) or 0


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
    return bool(end(session, _held(claim), Status.FAILED, error=error, size=0, file=None))


def hand_back(session: Session, claim: Claim) -> bool:
    """Queue the job again, with no attempt held against it."""
    return bool(_change(session, _held(claim), status=Status.QUEUED, stage="queued", fraction=0))


def cancel(session: Session, job_id: str) -> None:
    end(session, (Job.id == job_id) | (Job.parent_id == job_id), Status.CANCELLED)


def requeue_stale(session: Session, stale_seconds: float, max_attempts: int) -> list[str]:
    """Take jobs from workers that have gone silent. Returns their ids."""
    stale = (Job.status == Status.RUNNING) & (Job.heartbeat < Clock() - stale_seconds)
    if not session.scalar(select(exists().where(stale))):
        return []
    lost = Job.lost_attempts + 1
    error = (
        f"The job's worker was killed or lost its connection on each of {max_attempts} attempts, "
        "so it will not be tried again. It may need more memory than the worker has."
    )
    failed = end(
        session, stale & (lost >= max_attempts), Status.FAILED, error=error, size=0, file=None
    )
    return failed + _change(
        session, stale, status=Status.QUEUED, stage="queued", fraction=0, lost_attempts=lost
    )


def refers_to(session: Session, file: str) -> bool:
    return bool(session.scalar(select(exists().where(Job.file == file))))

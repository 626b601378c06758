"""Accept new work: idempotency, the project's quotas and the privacy ledger, under one lock."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import func, inspect, select, update
from sqlalchemy.orm import Session

from core.errors import BusyError, ConflictError, LimitError, UnavailableError
from core.store.models import ACTIVE, Job, Kind, Monitor, Project
from core.store.settings import Settings
from core.store.store import Store


@dataclass(frozen=True)
class Submission:
    project_id: str
    idempotency_key: str | None
    fingerprint: str
    """Tells a repeat of this request from another request under the same key."""

    def earlier(self, session: Session, kind: Any = Job) -> Job | Monitor | None:
        if self.idempotency_key is None:
            return None
        found: Job | Monitor | None = session.scalar(
            select(kind).filter_by(project_id=self.project_id, idempotency_key=self.idempotency_key)
        )
        if found and found.fingerprint != self.fingerprint:
            raise ConflictError(
                "This Idempotency-Key came with a different request. Use a new key."
            )
        return found


def lock_project(session: Session, project_id: str) -> None:
    """Until the transaction ends. A write is the one lock that both databases have."""
    session.execute(update(Project).filter_by(id=project_id).values(name=Project.name))


def check_quotas(session: Session, settings: Settings, project_id: str, added_bytes: int) -> None:
    own = Job.project_id == project_id
    unfinished = select(func.count()).where(own, Job.status.in_(ACTIVE), Job.kind != Kind.RUN)
    if (session.scalar(unfinished) or 0) >= settings.max_queued_jobs:
        raise BusyError(
            f"The project has reached its limit of {settings.max_queued_jobs:,} unfinished jobs "
            "(FAIRSP_MAX_QUEUED_JOBS). Wait for some to end, or cancel them."
        )
    if added_bytes:
        stored = session.scalar(select(func.sum(Job.size)).where(own)) or 0
        if stored + added_bytes > settings.max_stored_bytes:
            raise LimitError(
                f"The project would pass its limit of {settings.max_stored_bytes:,} stored bytes "
                "(FAIRSP_MAX_STORED_BYTES). Delete some datasets or jobs."
            )


def submit(store: Store, submission: Submission, build: Callable[[Session], list[Job]]) -> str:
    """Store the job that `build` makes, and any runs after it. Returns the job's id.

    If the broker fails now the job is still accepted, and the sweeper wakes a worker later.
    """
    with store.database.transaction() as session:
        lock_project(session, submission.project_id)
        if earlier := submission.earlier(session):
            return earlier.id
        with session.no_autoflush:
            job, *runs = build(session)
            if inspect(job).persistent:  # The request asks for work that was accepted before.
                return job.id
            # A model's size is not known yet, so training is refused only once the quota is used.
            added = job.size if job.kind == Kind.PREPARE else int(job.kind == Kind.TRAIN)
            check_quotas(session, store.settings, submission.project_id, added)
        job.idempotency_key, job.fingerprint = submission.idempotency_key, submission.fingerprint
        session.add(job)
        session.flush()
        session.add_all(runs)
    with suppress(UnavailableError):
        store.broker.wake(len(runs) or 1)
    return job.id

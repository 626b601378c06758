"""Accept new jobs into the queue.

A project is a tenant, which owns jobs and has quotas. Recognising a repeated request, checking the
quotas and charging a differentially private model to its dataset's budget all happen under one lock
on the project, so that simultaneous requests cannot pass a limit together.
"""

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
    """What identifies a request to create something, so that a repeat creates nothing new."""

    project_id: str
    idempotency_key: str | None
    """The request's `Idempotency-Key` header, if it had one."""
    fingerprint: str
    """A digest of the request, which tells a repeat from another request under the same key."""

    def earlier(self, session: Session, table: Any = Job) -> Job | Monitor | None:
        """Return the job or monitor that an earlier request with this key created, if any.

        `table` is `Job` or `Monitor`. A key that came with a different request is refused.
        """
        if self.idempotency_key is None:
            return None
        earlier: Job | Monitor | None = session.scalar(
            select(table).filter_by(
                project_id=self.project_id, idempotency_key=self.idempotency_key
            )
        )
        if earlier and earlier.fingerprint != self.fingerprint:
            raise ConflictError(
                "This Idempotency-Key came with a different request. Use a new key."
            )
        return earlier


def lock_project(session: Session, project_id: str) -> None:
    """Lock a project's row until the transaction ends.

    It does so by an update that changes nothing, since a write is the one lock that both Postgres
    and SQLite have.
    """
    session.execute(update(Project).filter_by(id=project_id).values(name=Project.name))


def check_quotas(session: Session, settings: Settings, project_id: str, added_bytes: int) -> None:
    """Refuse new work if the project has too many unfinished jobs, or no room for `added_bytes`."""
    in_project = Job.project_id == project_id
    unfinished = select(func.count()).where(
        in_project, Job.status.in_(ACTIVE), Job.kind != Kind.RUN
    )
    if (session.scalar(unfinished) or 0) >= settings.max_queued_jobs:
        raise BusyError(
            f"The project has reached its limit of {settings.max_queued_jobs:,} unfinished jobs "
            "(FAIRSP_MAX_QUEUED_JOBS). Wait for some to end, or cancel them."
        )
    if added_bytes:
        stored = session.scalar(select(func.sum(Job.size)).where(in_project)) or 0
        if stored + added_bytes > settings.max_stored_bytes:
            raise LimitError(
                f"The project would pass its limit of {settings.max_stored_bytes:,} stored bytes "
                "(FAIRSP_MAX_STORED_BYTES). Delete some datasets or jobs."
            )


def _bytes_to_store(job: Job) -> int:
    """Return how many bytes of the project's storage quota must be free to accept a job."""
    if job.kind == Kind.PREPARE:
        return job.size
    # A model's size is not known yet, so training is refused only once the quota is used up.
    return 1 if job.kind == Kind.TRAIN else 0


def submit(store: Store, submission: Submission, build: Callable[[Session], list[Job]]) -> str:
    """Queue the job that `build` makes, wake workers for it, and return its id.

    `build` runs under the project's lock, and returns the job followed by its runs if it is an
    experiment. If the broker fails, the job is still accepted, and the background sweeper wakes a
    worker later.
    """
    with store.database.transaction() as session:
        lock_project(session, submission.project_id)
        if earlier := submission.earlier(session):
            return earlier.id
        with session.no_autoflush:
            job, *runs = build(session)
            if inspect(job).persistent:  # The request asks for work that was accepted before.
                return job.id
            check_quotas(session, store.settings, submission.project_id, _bytes_to_store(job))
        job.idempotency_key = submission.idempotency_key
        job.fingerprint = submission.fingerprint
        session.add(job)
        session.flush()
        session.add_all(runs)
    with suppress(UnavailableError):
        store.broker.wake(len(runs) or 1)
    return job.id

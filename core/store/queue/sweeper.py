"""Mend what faults leave behind. Every API process runs this, and they may overlap."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager

from sqlalchemy import select

from core.errors import FairSPError
from core.store import records
from core.store.files import result_key, upload_folder
from core.store.models import ACTIVE, DatasetRecord, Job, Project, Status, now
from core.store.queue import scheduling, transitions
from core.store.store import Store

log = logging.getLogger("fairsp.sweeper")
_TICK_SECONDS = 1.0


@contextmanager
def _going_on(chore: str) -> Iterator[None]:
    """So that one fault holds up nothing else."""
    try:
        yield
    except FairSPError as error:
        log.warning("sweep put off", extra={"chore": chore, "why": error.for_operator()})
    except Exception:
        log.exception("sweep failed", extra={"chore": chore})


class Sweeper:
    def __init__(self, store: Store) -> None:
        self._store, self._stale = store, store.settings.stale_seconds
        self._unchanged_since: dict[Hashable, float] = {}
        """For each upload that has no dataset. Storage's own clock may be wrong."""

    def run(self, stop: threading.Event) -> None:
        periods: dict[Callable[[], None], float] = {
            self.recover_jobs: 0,
            self.fail_exhausted: 0,
            self.expire_datasets: 0,
            self.delete_uploads: self._stale / 5,
            self.delete_results: self._stale,
            self._store.broker.forget_delivered: self._stale,
            self._store.database.forget_erased: self._stale,
        }
        due = dict.fromkeys(periods, 0.0)
        while not stop.is_set():
            for chore, period in periods.items():
                if time.monotonic() < due[chore]:
                    continue
                due[chore] = time.monotonic() + period
                with _going_on(chore.__name__):
                    chore()
            stop.wait(_TICK_SECONDS)

    def recover_jobs(self) -> None:
        """Requeue the jobs of silent workers, and replace messages that were lost."""
        with self._store.database.transaction() as session:
            stale = transitions.requeue_stale(
                session, self._stale, self._store.settings.max_attempts
            )
            waiting = scheduling.count_waiting(session)
        for job_id in stale:
            log.warning("worker went silent", extra={"job_id": job_id})
        if waiting and not self._store.broker.waiting():
            self._store.broker.wake(min(waiting, 8))

    def fail_exhausted(self) -> None:
        attempts = self._store.settings.max_attempts
        error = (
            f"The job's worker was killed or lost its connection on each of {attempts} attempts, "
            "so it will not be tried again. It may need more memory than the worker has."
        )
        with self._store.database.transaction() as session:
            claims = transitions.find_exhausted(session, self._stale, attempts)
        for claim in claims:
            records.fail_without_upload(self._store, claim, error)
            log.warning("worker went silent", extra={"job_id": claim.id})

    def expire_datasets(self) -> None:
        with self._store.database.transaction() as session:
            due = select(Job).join(DatasetRecord).where(DatasetRecord.expires_at <= now())
            expired = session.scalars(due).all()
        for job in expired:
            records.erase(self._store, job)
            log.info("dataset expired", extra={"dataset_id": job.id})

    def _projects(self) -> list[str]:
        with self._store.database.transaction() as session:
            return list(session.scalars(select(Project.id)))

    def delete_uploads(self) -> None:
        """An upload stays only while it arrives or waits to be read."""
        earlier, self._unchanged_since = self._unchanged_since, {}
        for project_id in self._projects():
            uploads = defaultdict(set)
            for key, version in self._store.files.list(upload_folder(project_id)).items():
                uploads[key.split("/")[2]].add((key, version))
            for dataset_id, parts in uploads.items():
                with self._store.database.transaction() as session:
                    status = session.scalar(select(Job.status).filter_by(id=dataset_id))
                is_stray = status not in ACTIVE
                if status is None:
                    state, moment = frozenset(parts), time.monotonic()
                    since = self._unchanged_since[state] = earlier.get(state, moment)
                    is_stray = moment - since > self._stale
                if is_stray:
                    with _going_on("delete_uploads"):
                        self._store.files.delete_folder(upload_folder(project_id, dataset_id))

    def delete_results(self) -> None:
        """A table or model stays only if it was published, or its attempt is still running."""
        for project_id in self._projects():
            # Listing comes first: a file is written only after its attempt is in the database.
            keys = set(self._store.files.list(result_key(project_id)))
            with self._store.database.transaction() as session:
                jobs = select(Job.id, Job.attempt, Job.status, Job.file).where(
                    Job.project_id == project_id,
                    Job.file.is_not(None) | (Job.status == Status.RUNNING),
                )
                for job_id, attempt, status, file in session.execute(jobs):
                    keys.discard(file)
                    if status == Status.RUNNING:
                        keys.discard(result_key(project_id, job_id, attempt))
            for key in keys:
                with _going_on("delete_results"):
                    self._store.files.delete(key)

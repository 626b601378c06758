"""The sweeper: a background loop that cleans up after crashes, outages and expiry.

It requeues or fails the jobs of workers whose heartbeat has stopped, erases expired datasets, and
deletes files that nothing refers to. An *upload* is a user's file as it was sent, and is needed
only until a job has read it into a dataset. Every API process runs a sweeper, and they may safely
overlap.
"""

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
"""The pause between rounds of chores. It trades the speed of recovery against database load."""
_MAX_WAKE_MESSAGES = 8
"""The most workers that one round wakes. If jobs are still waiting, a later round wakes more."""


@contextmanager
def _logging_failure(chore: str) -> Iterator[None]:
    """Log any error in the block and carry on, so that one fault holds up no other chore."""
    try:
        yield
    except FairSPError as error:
        log.warning("sweep put off", extra={"chore": chore, "why": error.for_operator()})
    except Exception:
        log.exception("sweep failed", extra={"chore": chore})


class Sweeper:
    """The clean-up chores, and the loop that runs them."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._stale_seconds = store.settings.stale_seconds
        self._unchanged_since: dict[Hashable, float] = {}
        """For each upload that has no dataset, when its present set of files was first seen. The
        time is this process's, because storage's clock may be wrong."""

    def run(self, stop: threading.Event) -> None:
        """Run each chore whenever it is due, until `stop` is set."""
        # The seconds between runs of each chore. Those with 0 run on every tick.
        periods: dict[Callable[[], None], float] = {
            self.recover_jobs: 0,
            self.fail_exhausted: 0,
            self.expire_datasets: 0,
            self.delete_uploads: self._stale_seconds / 5,
            self.delete_results: self._stale_seconds,
            self._store.broker.forget_delivered: self._stale_seconds,
            self._store.database.forget_erased: self._stale_seconds,
        }
        next_due = dict.fromkeys(periods, 0.0)
        while not stop.is_set():
            for chore, period in periods.items():
                if time.monotonic() < next_due[chore]:
                    continue
                next_due[chore] = time.monotonic() + period
                with _logging_failure(chore.__name__):
                    chore()
            stop.wait(_TICK_SECONDS)

    def recover_jobs(self) -> None:
        """Requeue the jobs of silent workers, and wake workers if their messages were lost."""
        with self._store.database.transaction() as session:
            requeued_ids = transitions.requeue_stale(
                session, self._stale_seconds, self._store.settings.max_attempts
            )
            waiting = scheduling.count_waiting(session)
        for job_id in requeued_ids:
            log.warning("worker went silent", extra={"job_id": job_id})
        if waiting and not self._store.broker.count_waiting():
            self._store.broker.wake(min(waiting, _MAX_WAKE_MESSAGES))

    def fail_exhausted(self) -> None:
        """Fail each job whose worker went silent on its last allowed attempt."""
        attempts = self._store.settings.max_attempts
        error = (
            f"The job's worker was killed or lost its connection on each of {attempts} attempts, "
            "so it will not be tried again. It may need more memory than the worker has."
        )
        with self._store.database.transaction() as session:
            claims = transitions.find_exhausted(session, self._stale_seconds, attempts)
        for claim in claims:
            records.fail_without_upload(self._store, claim, error)
            log.warning("worker went silent", extra={"job_id": claim.id})

    def expire_datasets(self) -> None:
        """Erase the datasets whose time of expiry has passed."""
        with self._store.database.transaction() as session:
            due = select(Job).join(DatasetRecord).where(DatasetRecord.expires_at <= now())
            expired = session.scalars(due).all()
        for job in expired:
            records.erase(self._store, job)
            log.info("dataset expired", extra={"dataset_id": job.id})

    def _project_ids(self) -> list[str]:
        """Return the id of every project."""
        with self._store.database.transaction() as session:
            return list(session.scalars(select(Project.id)))

    def delete_uploads(self) -> None:
        """Delete each upload that is neither still arriving nor waiting to be read.

        An upload is stored before its job is. So one with no job is deleted only after its files
        have stopped changing for `stale_seconds`.
        """
        seen_before = self._unchanged_since
        self._unchanged_since = {}
        for project_id in self._project_ids():
            uploads = defaultdict(set)
            for key, version in self._store.files.list(upload_folder(project_id)).items():
                uploads[key.split("/")[2]].add((key, version))
            for dataset_id, parts in uploads.items():
                with self._store.database.transaction() as session:
                    status = session.scalar(select(Job.status).filter_by(id=dataset_id))
                is_stray = status not in ACTIVE
                if status is None:
                    state = frozenset(parts)
                    moment = time.monotonic()
                    since = self._unchanged_since[state] = seen_before.get(state, moment)
                    is_stray = moment - since > self._stale_seconds
                if is_stray:
                    with _logging_failure("delete_uploads"):
                        self._store.files.delete_folder(upload_folder(project_id, dataset_id))

    def delete_results(self) -> None:
        """Delete each table or model that no job refers to, unless its attempt is still running."""
        for project_id in self._project_ids():
            # Listing comes first: a file is written only after its attempt is in the database.
            stray_keys = set(self._store.files.list(result_key(project_id)))
            with self._store.database.transaction() as session:
                jobs = select(Job.id, Job.attempt, Job.status, Job.file).where(
                    Job.project_id == project_id,
                    Job.file.is_not(None) | (Job.status == Status.RUNNING),
                )
                for job_id, attempt, status, file in session.execute(jobs):
                    stray_keys.discard(file)
                    if status == Status.RUNNING:
                        stray_keys.discard(result_key(project_id, job_id, attempt))
            for key in stray_keys:
                with _logging_failure("delete_results"):
                    self._store.files.delete(key)

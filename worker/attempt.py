"""Run one attempt at one job: send its heartbeat, enforce its limits, and record how it ended.

The worker holds a claim on the job, which lapses if the job is cancelled, erased or given to
another worker. Writes take effect only while the claim holds. To hand a job back is to put it in
the queue again. If the worker can write nothing at all, the sweeper in the API requeues the job
once its heartbeat is stale.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import copy_context
from typing import Any

import psutil
from sqlalchemy.orm import Session

from core.errors import FairSPError, StorageError, StorageFullError, UnavailableError
from core.findings import Finding, QuestionsError
from core.store import records
from core.store.files import result_key
from core.store.queue import admission, transitions
from core.store.queue.transitions import Claim
from core.store.store import Store
from worker.slots import Slot

log = logging.getLogger("fairsp.worker")
_WATCH_SECONDS = 0.1
"""How often a job's time and memory are checked. It bounds how long a job can pass a limit."""
_HEARTBEAT_SECONDS = 0.4
"""How often the heartbeat and progress are written, which is also how a cancelled job finds out. It
is well under 2 seconds, the shortest silence after which a job can be called stale."""
_OUTAGE_SECONDS = 1
"""How long both the job and this process wait after an outage, so as not to retry in a spin."""
_FIRST_BACK_OFF_SECONDS = 2
"""The delay before a job whose file failed is tried again. It doubles with each lost attempt."""
_GIVE_WAY_SECONDS = 5
"""The delay before a job that gave up its memory is tried again, so that older ones can end."""
_DATABASE_RETRY_SECONDS = 0.5
"""The pause between tries at a write, while the database does not answer."""


class _ClaimLapsed(BaseException):
    """Raised inside a job that was cancelled, erased or given to another worker.

    It derives from BaseException so that no `except Exception` in the job's code can catch it.
    """


class _WorkerStopping(BaseException):
    """Raised inside a job when the worker has been told to stop."""


class Attempt:
    """One run of a claimed job.

    The job's handler, the function that does its work, is given this object to report progress and
    to save what it makes.
    """

    def __init__(self, store: Store, claim: Claim, slot: Slot) -> None:
        self.store = store
        self.claim = claim
        self._slot = slot  # This process's share of the worker's cores and memory.
        self.threads = slot.free_threads(store.settings.threads)
        """How many threads the job may use: its share of the worker's."""
        self._result_key = result_key(claim.project_id, claim.id, claim.attempt)
        self._progress: dict[str, Any] = {}
        self._lapsed = False
        self._ended = threading.Event()

    def progress(self, stage: str, fraction: float) -> None:
        """Note the job's progress for the next heartbeat, and interrupt it if it must stop.

        The training loops call this often, so that they stop promptly. `fraction` is the share of
        the work that is done, and is never shown going down.
        """
        if self._lapsed:
            raise _ClaimLapsed
        if self._slot.stopping:
            raise _WorkerStopping
        self._progress = {
            "stage": stage,
            "fraction": max(fraction, self._progress.get("fraction", 0)),
        }

    def put(self, content: bytes | memoryview) -> dict[str, Any]:
        """Store this attempt's table or model, and return the job's columns that describe it.

        Nothing refers to the file until those columns are saved.
        """
        self.store.files.put(self._result_key, content)
        return {"file": self._result_key, "size": len(content)}

    def record(self, **columns: Any) -> None:
        """Save columns of the job's row before it ends. Interrupt it if the claim has lapsed."""
        if not self._write_with_retries(
            lambda session: transitions.beat(session, self.claim, **columns)
        ):
            raise _ClaimLapsed

    def change(self, write: Callable[[Session], None]) -> None:
        """Let `write` change database rows other than the job's, under the project's lock.

        If the claim has lapsed, nothing is written and the job is interrupted.
        """

        def write_if_held(session: Session) -> bool:
            admission.lock_project(session, self.claim.project_id)
            if is_held := transitions.beat(session, self.claim):
                write(session)
            return is_held

        if not self._write_with_retries(write_if_held):
            raise _ClaimLapsed

    def run(self, handler: Callable[["Attempt"], dict[str, Any]]) -> None:
        """Run the job to its end, while a second thread watches it, and log the outcome.

        `handler` does the work, and returns the columns to save in the job's row.
        """
        started = time.monotonic()
        log.info("job started", extra={"kind": self.claim.kind, "attempt": self.claim.attempt})
        threading.Thread(
            target=copy_context().run, args=(self._watch, started), daemon=True
        ).start()
        try:
            outcome = self._run_handler(handler)
        except (UnavailableError, StorageFullError) as error:
            outcome = f"left to the sweeper: {error.for_operator()}"
        finally:
            self._ended.set()
        log.info("job ended", extra={"outcome": outcome, "seconds": time.monotonic() - started})

    def _run_handler(self, handler: Callable[["Attempt"], dict[str, Any]]) -> str:
        """Call the handler, record how the job ended, and return that outcome for the log."""
        try:
            columns = handler(self)
            if self._write_with_retries(
                lambda session: transitions.succeed(session, self.claim, **columns)
            ):
                return "succeeded"
            raise _ClaimLapsed
        except _ClaimLapsed:
            # Delete this attempt's file, unless the job's row already refers to it.
            with self.store.database.transaction() as session:
                published = transitions.refers_to(session, self._result_key)
            if not published:
                self.store.files.delete(self._result_key)
            return "claim lapsed"
        except _WorkerStopping:
            self._hand_back()
            return "handed back"
        except UnavailableError as error:
            if isinstance(error, StorageError) and self.store.files.works():
                return self._back_off(error)
            self._hand_back(delay=_OUTAGE_SECONDS)  # An outage is not the job's fault.
            time.sleep(_OUTAGE_SECONDS)
            return f"handed back: {error.for_operator()}"
        except QuestionsError as error:
            return self._fail(str(error), error.findings)
        except FairSPError as error:
            return self._fail(str(error))
        except MemoryError:
            return self._fail("The job ran out of memory. Use fewer rows or a larger worker.")
        except (KeyboardInterrupt, SystemExit):
            self._hand_back()
            raise
        except BaseException:  # A panic in polars does not derive from Exception.
            log.exception("job crashed")
            return self._fail(f"Internal error. The worker's log has it under job {self.claim.id}.")

    def _hand_back(self, *, delay: float = 0, counted: bool = False) -> None:
        """Requeue the job after `delay` seconds. With `counted`, it has used up an attempt."""
        self._write_with_retries(
            lambda session: transitions.hand_back(session, self.claim, delay=delay, counted=counted)
        )

    def _back_off(self, error: StorageError) -> str:
        """Requeue the job with a growing delay, or fail it if it has no attempts left.

        This is for a fault in the job's file, while the rest of storage works. Returns the outcome
        for the log.
        """
        lost = self.claim.lost_attempts
        max_attempts = self.store.settings.max_attempts
        if lost + 1 < max_attempts:
            self._hand_back(delay=_FIRST_BACK_OFF_SECONDS * 2**lost, counted=True)
            return f"put off: {error.for_operator()}"
        outcome = self._fail(
            f"A stored file that the job needs could not be read or written in {max_attempts} "
            f"attempts: {error.cause}. The worker's log names it under job {self.claim.id}."
        )
        return f"{outcome}: {error.for_operator()}"

    def _fail(self, error: str, findings: Sequence[Finding] = ()) -> str:
        """Fail the job with this message and these findings, and erase any upload.

        Return the outcome for the log.
        """
        # Check the claim first: if it has lapsed, another worker may need the upload.
        is_held = self._write_with_retries(lambda session: transitions.beat(session, self.claim))
        failed = is_held and records.fail_without_upload(self.store, self.claim, error, findings)
        return "failed" if failed else "claim lapsed"

    def _write_with_retries(self, change: Callable[[Session], bool]) -> bool:
        """Run `change` in a transaction and return its result, retrying if the database is down.

        That waits out a restart of the database, for as long as the claim could last.
        """
        deadline = time.monotonic() + self.store.settings.stale_seconds
        while True:
            try:
                with self.store.database.transaction() as session:
                    return change(session)
            except UnavailableError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_DATABASE_RETRY_SECONDS)

    def _watch(self, started: float) -> None:
        """Enforce the time and memory limits, and write heartbeats, until the attempt ends."""
        settings = self.store.settings
        process = psutil.Process()
        last_heartbeat = started
        while not self._ended.wait(_WATCH_SECONDS):
            if time.monotonic() - started > settings.job_seconds:
                self._abort(f"time limit of {settings.job_seconds:g} seconds (FAIRSP_JOB_SECONDS)")
            memory = process.memory_info()
            if memory.rss > settings.job_memory_bytes:
                self._abort(
                    f"memory limit of {settings.job_memory_bytes:,} bytes (FAIRSP_JOB_MEMORY_BYTES)"
                )
            self._slot.note_memory(memory.rss - getattr(memory, "shared", 0))
            if self._slot.must_give_way():
                self._give_way()
            if time.monotonic() - last_heartbeat >= _HEARTBEAT_SECONDS and not self._lapsed:
                last_heartbeat = time.monotonic()
                with suppress(FairSPError), self.store.database.transaction() as session:
                    self._lapsed = not transitions.beat(session, self.claim, **self._progress)

    def _abort(self, limit: str) -> None:
        """Fail a job that passed the named limit, and end this process.

        Nothing else can stop native code. Celery starts another process to replace it.
        """
        try:
            log.warning("job stopped at a limit", extra={"limit": limit})
            self._fail(f"The job ran past its {limit}.")
        finally:
            os._exit(1)

    def _give_way(self) -> None:
        """Requeue the job and end this process, to free its memory for older jobs."""
        try:
            log.warning("job put off, since older ones need the worker's memory")
            self._hand_back(delay=_GIVE_WAY_SECONDS)
        finally:
            os._exit(1)

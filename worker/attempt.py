"""One attempt at one job: its heartbeat, its limits, and the single write that ends it."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from typing import Any

import psutil
from sqlalchemy.orm import Session

from core.errors import FairSPError, StorageError, StorageFullError, UnavailableError
from core.store import records
from core.store.files import result_key
from core.store.queue import admission, transitions
from core.store.queue.transitions import Claim
from core.store.store import Store
from worker.slots import Slot

log = logging.getLogger("fairsp.worker")
_LOOK_SECONDS, _BEAT_SECONDS = 0.1, 0.4
_OUTAGE_SECONDS, _FIRST_BACK_OFF_SECONDS, _GIVE_WAY_SECONDS = 1, 2, 5


class _Lapsed(BaseException):
    """The job was cancelled, erased or given to another worker."""


class _Stopping(BaseException):
    """The worker was told to stop."""


class Attempt:
    def __init__(self, store: Store, claim: Claim, slot: Slot) -> None:
        self.store, self.claim, self._slot = store, claim, slot
        self.threads = slot.free_threads(store.settings.threads)
        self._key = result_key(claim.project_id, claim.id, claim.attempt)
        self._progress: dict[str, Any] = {}
        self._lapsed, self._ended = False, threading.Event()

    def progress(self, stage: str, fraction: float) -> None:
        """Called from the training loops, so that they stop soon after they should."""
        if self._lapsed:
            raise _Lapsed
        if self._slot.stopping:
            raise _Stopping
        self._progress = {
            "stage": stage,
            "fraction": max(fraction, self._progress.get("fraction", 0)),
        }

    def put(self, content: bytes | memoryview) -> dict[str, Any]:
        """Store this attempt's file. Nothing refers to it until the returned columns are saved."""
        self.store.files.put(self._key, content)
        return {"file": self._key, "size": len(content)}

    def record(self, **columns: Any) -> None:
        if not self._write(lambda session: transitions.beat(session, self.claim, **columns)):
            raise _Lapsed

    def change(self, write: Callable[[Session], None]) -> None:
        """Write other rows, under the project's lock, and only while the claim holds."""

        def if_held(session: Session) -> bool:
            admission.lock_project(session, self.claim.project_id)
            if is_held := transitions.beat(session, self.claim):
                write(session)
            return is_held

        if not self._write(if_held):
            raise _Lapsed

    def run(self, handler: Callable[["Attempt"], dict[str, Any]]) -> None:
        started = time.monotonic()
        log.info("job started", extra={"kind": self.claim.kind, "attempt": self.claim.attempt})
        threading.Thread(
            target=copy_context().run, args=(self._watch, started), daemon=True
        ).start()
        try:
            outcome = self._finish(handler)
        except (UnavailableError, StorageFullError) as error:
            outcome = f"left to the sweeper: {error.for_operator()}"
        finally:
            self._ended.set()
        log.info("job ended", extra={"outcome": outcome, "seconds": time.monotonic() - started})

    def _finish(self, handler: Callable[["Attempt"], dict[str, Any]]) -> str:
        try:
            columns = handler(self)
            if self._write(lambda session: transitions.succeed(session, self.claim, **columns)):
                return "succeeded"
            raise _Lapsed
        except _Lapsed:
            with self.store.database.transaction() as session:
                published = transitions.refers_to(session, self._key)
            if not published:
                self.store.files.delete(self._key)
            return "claim lapsed"
        except _Stopping:
            self._hand_back()
            return "handed back"
        except UnavailableError as error:
            if isinstance(error, StorageError) and self.store.files.works():
                return self._back_off(error)
            self._hand_back(delay=_OUTAGE_SECONDS)  # An outage is not the job's fault.
            time.sleep(_OUTAGE_SECONDS)
            return f"handed back: {error.for_operator()}"
        except FairSPError as error:
            return self._fail(str(error))
        except MemoryError:
            return self._fail("The job ran out of memory. Use fewer rows or a larger worker.")
        except (KeyboardInterrupt, SystemExit):
            self._hand_back()
            raise
        except BaseException:  # A panic in polars is no Exception.
            log.exception("job crashed")
            return self._fail(f"Internal error. The worker's log has it under job {self.claim.id}.")

    def _hand_back(self, *, delay: float = 0, counted: bool = False) -> None:
        self._write(lambda s: transitions.hand_back(s, self.claim, delay=delay, counted=counted))

    def _back_off(self, error: StorageError) -> str:
        """Storage works, so the fault is with this job's own file."""
        lost, attempts = self.claim.lost_attempts, self.store.settings.max_attempts
        if lost + 1 < attempts:
            self._hand_back(delay=_FIRST_BACK_OFF_SECONDS * 2**lost, counted=True)
            return f"put off: {error.for_operator()}"
        ended = self._fail(
            f"A stored file that the job needs could not be read or written in {attempts} "
            f"attempts: {error.cause}. The worker's log names it under job {self.claim.id}."
        )
        return f"{ended}: {error.for_operator()}"

    def _fail(self, error: str) -> str:
        # The heartbeat shows that the upload is still ours to erase.
        is_held = self._write(lambda session: transitions.beat(session, self.claim))
        failed = is_held and records.fail_without_upload(self.store, self.claim, error)
        return "failed" if failed else "claim lapsed"

    def _write(self, change: Callable[[Session], bool]) -> bool:
        """Wait out a restart of the database, for as long as the claim could last."""
        deadline = time.monotonic() + self.store.settings.stale_seconds
        while True:
            try:
                with self.store.database.transaction() as session:
                    return change(session)
            except UnavailableError:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.5)

    def _watch(self, started: float) -> None:
        settings, process, beaten = self.store.settings, psutil.Process(), started
        while not self._ended.wait(_LOOK_SECONDS):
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
            if time.monotonic() - beaten >= _BEAT_SECONDS and not self._lapsed:
                beaten = time.monotonic()
                with suppress(FairSPError), self.store.database.transaction() as session:
                    self._lapsed = not transitions.beat(session, self.claim, **self._progress)

    def _abort(self, limit: str) -> None:
        """Only the end of the process stops native code. Celery starts another in its place."""
        try:
            log.warning("job stopped at a limit", extra={"limit": limit})
            self._fail(f"The job ran past its {limit}.")
        finally:
            os._exit(1)

    def _give_way(self) -> None:
        try:
            log.warning("job put off, since older ones need the worker's memory")
            self._hand_back(delay=_GIVE_WAY_SECONDS)
        finally:
            os._exit(1)

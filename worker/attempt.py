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

from core.errors import FairSPError, StorageFullError, UnavailableError
from core.store import queue, records
from core.store.files import result_key
from core.store.queue import Claim
from core.store.store import Store

log = logging.getLogger("fairsp.worker")
_LOOK_SECONDS, _BEAT_SECONDS = 0.1, 0.4


class _Lapsed(BaseException):
    """The job was cancelled, erased or given to another worker."""


class _Stopping(BaseException):
    """The worker was told to stop."""


class Attempt:
    def __init__(
        self, store: Store, claim: Claim, threads: int, stopping: Callable[[], bool]
    ) -> None:
        self.store, self.claim, self.threads = store, claim, threads
        self._stopping = stopping
        self._key = result_key(claim.project_id, claim.id, claim.attempt)
        self._progress: dict[str, Any] = {}
        self._lapsed, self._ended = False, threading.Event()

    def progress(self, stage: str, fraction: float) -> None:
        """Called from the training loops, so that they stop soon after they should."""
        if self._lapsed:
            raise _Lapsed
        if self._stopping():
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
        if not self._write(lambda session: queue.beat(session, self.claim, **columns)):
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
            if self._write(lambda session: queue.succeed(session, self.claim, **columns)):
                return "succeeded"
            raise _Lapsed
        except _Lapsed:
            with self.store.database.transaction() as session:
                published = queue.refers_to(session, self._key)
            if not published:
                self.store.files.delete(self._key)
            return "claim lapsed"
        except (_Stopping, UnavailableError) as error:  # Neither is the job's fault.
            self._write(lambda session: queue.hand_back(session, self.claim))
            if isinstance(error, _Stopping):
                return "handed back"
            time.sleep(1)
            return f"handed back: {error.for_operator()}"
        except FairSPError as error:
            return self._fail(str(error))
        except MemoryError:
            return self._fail("The job ran out of memory. Use fewer rows or a larger worker.")
        except (KeyboardInterrupt, SystemExit):
            # The signal reached this process, and not only its parent.
            self._write(lambda session: queue.hand_back(session, self.claim))
            raise
        except BaseException:  # A panic in polars is no Exception.
            log.exception("job crashed")
            return self._fail(f"Internal error. The worker's log has it under job {self.claim.id}.")

    def _fail(self, error: str) -> str:
        # The upload goes first, so that a failed dataset never has one.
        with suppress(_Lapsed):
            self.record()
            records.erase_upload(self.store, self.claim)
        failed = self._write(lambda session: queue.fail(session, self.claim, error))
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
            if process.memory_info().rss > settings.job_memory_bytes:
                self._abort(
                    f"memory limit of {settings.job_memory_bytes:,} bytes (FAIRSP_JOB_MEMORY_BYTES)"
                )
            if time.monotonic() - beaten >= _BEAT_SECONDS and not self._lapsed:
                beaten = time.monotonic()
                with suppress(FairSPError), self.store.database.transaction() as session:
                    self._lapsed = not queue.beat(session, self.claim, **self._progress)

    def _abort(self, limit: str) -> None:
        """Only the end of the process stops native code. Celery starts another in its place."""
        try:
            log.warning("job stopped at a limit", extra={"limit": limit})
            self._fail(f"The job ran past its {limit}.")
        finally:
            os._exit(1)

"""Keep the processes that score files, and hold each to its limits."""

import logging
import os
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing import Pipe
from multiprocessing.reduction import send_handle
from typing import IO, Any

import anyio
import psutil

from app.api.scoring.process import Order, Previewing, Scoring
from core.errors import InputError, LimitError, UnavailableError
from core.ingest.preview import Preview
from core.jobs.scoring.run import FileFields
from core.logs import log_context
from core.store.settings import Settings

_AT_ONCE, _KEPT = 4, 2
_MEMORY_FOR_ANY_FILE, _MEMORY_PER_BYTE = 600 * 1024**2, 100
"""Text is read in batches, which the first covers. A workbook takes up to 40 times its size."""
_LOOK_SECONDS = 0.01
_START = "from app.api.scoring.process import main; main()"


class _NotTakenError(UnavailableError):
    """The process died before it saw the file, so the file is not to blame."""


class _Scorer:
    def __init__(self) -> None:
        self._connection, theirs = Pipe()
        with theirs:
            command = [sys.executable, "-P", "-c", _START, str(theirs.fileno())]
            log = getattr(next(iter(logging.getLogger().handlers), None), "stream", None)
            self._process = subprocess.Popen(command, pass_fds=[theirs.fileno()], stderr=log)

    def memory(self) -> int:
        return psutil.Process(self._process.pid).memory_info().rss

    def ask(self, order: Order, files: list[IO[bytes]], most_bytes: int, seconds: float) -> Any:
        """Raises MemoryError or TimeoutError at a limit, and EOFError if the process dies."""
        descriptors = [file.fileno() for file in files]
        for file in files:
            file.flush()
        try:
            self._connection.send(order)
            self._connection.recv()
            for descriptor in descriptors:
                send_handle(self._connection, descriptor, self._process.pid)
        except (EOFError, OSError) as error:
            raise _NotTakenError("Scoring could not start. Try again shortly.") from error
        deadline = time.monotonic() + seconds
        while not self._connection.poll(_LOOK_SECONDS):
            if self.memory() > most_bytes:
                raise MemoryError
            if time.monotonic() > deadline:
                raise TimeoutError
        answer = self._connection.recv()
        if isinstance(answer, MemoryError):
            raise answer
        return answer

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()


class Scorers:
    def __init__(self, settings: Settings) -> None:
        self._settings, self._turns = settings, anyio.CapacityLimiter(_AT_ONCE)
        self._idle = [_Scorer()]  # It takes a second to start, so one is always there.
        self._busy: set[_Scorer] = set()

    async def score(
        self, model: bytes, fields: FileFields, table: IO[bytes], size: int, result: IO[bytes]
    ) -> list[str]:
        """Write CSV to `result`, and return any warnings."""
        return list(await self._run(Scoring(model, fields), [table, result], size))

    async def preview(self, table: IO[bytes], size: int, column_names: str | None) -> Preview:
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            found: Preview = await self._run(Previewing(column_names), [table, nowhere], size)
        return found

    async def _run(self, work: Scoring | Previewing, files: list[IO[bytes]], size: int) -> Any:
        order = Order(work, self._settings.limits, self._settings.threads, log_context.get())
        async with self._turns:
            try:
                answer = await self._use(self._take_idle(), order, files, size)
            except _NotTakenError:
                answer = await self._use(_Scorer(), order, files, size)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _take_idle(self) -> _Scorer:
        return self._idle.pop() if self._idle else _Scorer()

    async def _use(self, scorer: _Scorer, order: Order, files: list[IO[bytes]], size: int) -> Any:
        self._busy.add(scorer)
        is_sound = False
        try:
            answer = await anyio.to_thread.run_sync(
                self._ask, scorer, order, files, size, abandon_on_cancel=True
            )
            is_sound = True
            return answer
        finally:
            self._put_back(scorer, is_sound)

    def _ask(self, scorer: _Scorer, order: Order, files: list[IO[bytes]], size: int) -> Any:
        ceiling, seconds = self._settings.scoring_memory_bytes, self._settings.job_seconds
        most_bytes = min(_MEMORY_FOR_ANY_FILE + _MEMORY_PER_BYTE * size, ceiling)
        try:
            return scorer.ask(order, files, most_bytes, seconds)
        except MemoryError:
            which = "(FAIRSP_SCORING_MEMORY_BYTES)" if most_bytes == ceiling else "for its size"
            raise LimitError(
                f"Reading the file takes more than the limit of {most_bytes:,} bytes of memory "
                f"{which}. Save it as CSV, or send it in parts."
            ) from None
        except TimeoutError:
            raise LimitError(
                f"The file takes more than the limit of {seconds:g} seconds (FAIRSP_JOB_SECONDS)."
            ) from None
        except (EOFError, OSError, psutil.Error):
            raise InputError(
                "The file crashed its parser. It may be damaged, or far larger than it looks. "
                "Save it again as CSV."
            ) from None

    def _put_back(self, scorer: _Scorer, is_sound: bool) -> None:
        """One that holds on to much memory is replaced, or the next file would pay for it."""
        self._busy.discard(scorer)
        with suppress(psutil.Error):
            if is_sound and len(self._idle) < _KEPT and 2 * scorer.memory() < _MEMORY_FOR_ANY_FILE:
                self._idle.append(scorer)
                return
        scorer.stop()
        self._idle = self._idle or [_Scorer()]

    def stop(self) -> None:
        for scorer in (*self._idle, *self._busy):
            scorer.stop()

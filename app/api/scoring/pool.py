"""Keep a pool of scoring processes, and hold each to limits on its memory and time.

A scoring process is a child of the API that parses a user's file, to score, preview or inspect
it. If a parser crashes or swells, only that process is lost. It is sent an order, which says what
to do, and then the open files themselves, so that they need no name on the disk.

A library's process pool would neither pass open files nor limit the memory of each task.
"""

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

from app.api.scoring.process import Inspecting, Order, Previewing, Scoring, Work
from core.errors import InputError, LimitError, UnavailableError
from core.ingest.inspection import Inspection, InspectionFields
from core.ingest.preview import Preview
from core.jobs.scoring.request import FileFields
from core.logs import log_context
from core.store.settings import Settings

_MAX_BUSY_PROCESSES = 4
"""The most files that are handled at once, which bounds the pool's memory. Others wait."""
_MAX_IDLE_PROCESSES = 2
"""The most processes that are kept for reuse. Each holds memory, but saves a slow start."""
_BASE_MEMORY_BYTES = 600 * 1024**2
"""The memory that a process may use for a file of any size. Text is read in batches, so this is
enough for it."""
_MEMORY_PER_FILE_BYTE = 100
"""The further bytes of memory allowed for each byte of the file. A workbook takes up to 40 times
its size."""
_WATCH_SECONDS = 0.01
"""How often a busy process's memory and time are checked. It bounds how long a process can stay
past a limit."""
_START_CODE = "from app.api.scoring.process import main; main()"
"""The Python code that a new scoring process runs."""


class _NotTakenError(UnavailableError):
    """Raised if a process died before it saw the file, so that the file is not to blame."""


class _ScoringProcess:
    """One child process, and the connection over which it is sent work."""

    def __init__(self) -> None:
        self._connection, child_end = Pipe()
        with child_end:
            command = [sys.executable, "-P", "-c", _START_CODE, str(child_end.fileno())]
            log_stream = getattr(next(iter(logging.getLogger().handlers), None), "stream", None)
            self._child = subprocess.Popen(
                command, pass_fds=[child_end.fileno()], stderr=log_stream
            )

    def memory(self) -> int:
        """Return the process's resident memory, in bytes."""
        return psutil.Process(self._child.pid).memory_info().rss

    def ask(self, order: Order, files: list[IO[bytes]], max_bytes: int, seconds: float) -> Any:
        """Send an order and its files, and return the answer: a result or an exception.

        Raise MemoryError or TimeoutError at a limit, and EOFError if the process dies.
        """
        descriptors = [file.fileno() for file in files]
        for file in files:
            file.flush()
        try:
            self._connection.send(order)
            self._connection.recv()  # The process confirms that it has taken the order.
            for descriptor in descriptors:
                send_handle(self._connection, descriptor, self._child.pid)
        except (EOFError, OSError) as error:
            raise _NotTakenError("Scoring could not start. Try again shortly.") from error
        deadline = time.monotonic() + seconds
        while not self._connection.poll(_WATCH_SECONDS):
            if self.memory() > max_bytes:
                raise MemoryError
            if time.monotonic() > deadline:
                raise TimeoutError
        answer = self._connection.recv()
        if isinstance(answer, MemoryError):
            raise answer
        return answer

    def stop(self) -> None:
        """Kill the process, and wait for it to end."""
        self._child.kill()
        self._child.wait()


class ScoringPool:
    """The scoring processes of one API process, which are started and replaced as needed."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._limiter = anyio.CapacityLimiter(_MAX_BUSY_PROCESSES)
        self._idle = [_ScoringProcess()]  # One takes a second to start, so keep one ready.
        self._busy: set[_ScoringProcess] = set()

    async def score(
        self, model: bytes, fields: FileFields, table: IO[bytes], size: int, result: IO[bytes]
    ) -> list[str]:
        """Score a table with an ONNX model, write CSV to `result`, and return any warnings.

        `size` is the table's size in bytes, which sets the memory limit.
        """
        return list(await self._run(Scoring(model, fields), [table, result], size))

    async def preview(self, table: IO[bytes], size: int, column_names: str | None) -> Preview:
        """Return the preview of a table of `size` bytes, which the console shows before upload."""
        preview: Preview = await self._read(Previewing(column_names), table, size)
        return preview

    async def inspect(self, table: IO[bytes], size: int, fields: InspectionFields) -> Inspection:
        """Return what an upload with these fields would find in a table of `size` bytes."""
        inspection: Inspection = await self._read(Inspecting(fields), table, size)
        return inspection

    async def _read(self, work: Work, table: IO[bytes], size: int) -> Any:
        """Return the result of work that writes no file."""
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            return await self._run(work, [table, nowhere], size)

    async def _run(self, work: Work, files: list[IO[bytes]], size: int) -> Any:
        """Have a process do the work, and return its result or raise its error.

        If an idle process turns out to have died, the work is tried once more in a new one.
        """
        order = Order(work, self._settings.limits, self._settings.threads, log_context.get())
        async with self._limiter:
            try:
                answer = await self._run_in(self._take_idle(), order, files, size)
            except _NotTakenError:
                answer = await self._run_in(_ScoringProcess(), order, files, size)
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _take_idle(self) -> _ScoringProcess:
        """Take an idle process out of the pool, or start one if there is none."""
        return self._idle.pop() if self._idle else _ScoringProcess()

    async def _run_in(
        self, process: _ScoringProcess, order: Order, files: list[IO[bytes]], size: int
    ) -> Any:
        """Return this process's answer to an order, and then keep or stop the process."""
        self._busy.add(process)
        is_reusable = False
        try:
            answer = await anyio.to_thread.run_sync(
                self._ask_within_limits, process, order, files, size, abandon_on_cancel=True
            )
            is_reusable = True
            return answer
        finally:
            self._put_back(process, is_reusable)

    def _ask_within_limits(
        self, process: _ScoringProcess, order: Order, files: list[IO[bytes]], size: int
    ) -> Any:
        """Return a process's answer, turning a passed limit or a crash into an error for users."""
        ceiling = self._settings.scoring_memory_bytes
        seconds = self._settings.job_seconds
        max_bytes = min(_BASE_MEMORY_BYTES + _MEMORY_PER_FILE_BYTE * size, ceiling)
        try:
            return process.ask(order, files, max_bytes, seconds)
        except MemoryError:
            limit_source = (
                "(FAIRSP_SCORING_MEMORY_BYTES)" if max_bytes == ceiling else "for its size"
            )
            raise LimitError(
                f"Reading the file takes more than the limit of {max_bytes:,} bytes of memory "
                f"{limit_source}. Save it as CSV, or send it in parts."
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

    def _put_back(self, process: _ScoringProcess, is_reusable: bool) -> None:
        """Keep a process for reuse or stop it, and see that at least one is idle.

        One that holds on to much memory is stopped, or that would count against the next file.
        """
        self._busy.discard(process)
        with suppress(psutil.Error):
            if (
                is_reusable
                and len(self._idle) < _MAX_IDLE_PROCESSES
                and 2 * process.memory() < _BASE_MEMORY_BYTES
            ):
                self._idle.append(process)
                return
        process.stop()
        if not self._idle:
            self._idle.append(_ScoringProcess())

    def stop(self) -> None:
        """Kill every process, idle or busy."""
        for process in (*self._idle, *self._busy):
            process.stop()

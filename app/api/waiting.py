"""Calls that wait for work to end. One query looks for all of them."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress

from core.errors import FairSPError

_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.008, 0.25
_PAUSE_SHARE = 0.01
"""Of the time that the newest call has waited, so that looking adds about 1% to any job."""
_PAUSE_PER_JOB = 0.0002
"""About 20 times what each job adds to the query, so that looking takes a twentieth of a core."""


class Waiting:
    """Used from the event loop only."""

    def __init__(self, find_unfinished: Callable[[list[str]], Awaitable[set[str]]]) -> None:
        self._find_unfinished = find_unfinished
        self._calls: dict[str, set[asyncio.Future[None]]] = defaultdict(set)
        self._newest = 0.0
        self._looker: asyncio.Task[None] | None = None
        self._arrival = asyncio.Event()
        self.stopped = False

    async def for_end(self, job_id: str, seconds: float, client_left: asyncio.Future[None]) -> None:
        """Returns when the job ends, the time is up, the client leaves or the service stops."""
        if self.stopped:
            return
        ended = asyncio.get_running_loop().create_future()
        self._calls[job_id].add(ended)
        self._newest = time.monotonic()
        self._arrival.set()
        if self._looker is None or self._looker.done():
            self._looker = asyncio.create_task(self._look())
        try:
            await asyncio.wait(
                [ended, client_left], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            self._calls[job_id].discard(ended)
            if not self._calls[job_id]:
                del self._calls[job_id]

    def stop(self) -> None:
        self.stopped = True
        self._release(set(self._calls))

    def _release(self, job_ids: set[str]) -> None:
        for job_id in job_ids:
            for ended in self._calls.pop(job_id, ()):
                ended.set_result(None)

    async def _look(self) -> None:
        while self._calls:
            await self._pause()
            if job_ids := list(self._calls):
                try:
                    unfinished = await self._find_unfinished(job_ids)
                except FairSPError:  # Each call then meets the fault itself, and reports it.
                    unfinished = set()
                self._release(set(job_ids) - unfinished)

    async def _pause(self) -> None:
        self._arrival.clear()
        await asyncio.sleep(_SHORTEST_PAUSE + _PAUSE_PER_JOB * len(self._calls))
        longer = min(_PAUSE_SHARE * (time.monotonic() - self._newest), _LONGEST_PAUSE)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._arrival.wait(), longer)

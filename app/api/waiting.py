"""Hold the requests that use `?wait=` until their jobs end.

One task polls the database for all of them with a single query, less often the longer they wait.
"""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import suppress

from core.errors import FairSPError

_MIN_PAUSE_SECONDS = 0.008
"""The shortest pause between polls. It trades a short job's latency against database load."""
_MAX_EXTRA_PAUSE_SECONDS = 0.25
"""The most that a long wait adds to the pause, which bounds how late a job's end is noticed."""
_PAUSE_SHARE = 0.01
"""The extra pause, as a share of the time that the newest request has waited. Polling then adds
about 1% to the time of any job."""
_PAUSE_SECONDS_PER_JOB = 0.0002
"""What each awaited job adds to the pause. It is about 20 times what a job adds to the query, so
that polling takes a twentieth of a core."""


class Waiting:
    """The requests that are waiting for jobs to end. Use it from the event loop only."""

    def __init__(self, find_unfinished: Callable[[list[str]], Awaitable[set[str]]]) -> None:
        self._find_unfinished = find_unfinished
        self._waiters: dict[str, set[asyncio.Future[None]]] = defaultdict(set)
        """For each job's id, a future for every request that waits for it."""
        self._last_arrival_time = 0.0
        self._poller: asyncio.Task[None] | None = None
        self._arrival = asyncio.Event()
        self.stopped = False

    async def for_end(self, job_id: str, seconds: float, client_left: asyncio.Future[None]) -> None:
        """Wait until the job ends, the time is up, the client leaves or the service stops."""
        if self.stopped:
            return
        ended = asyncio.get_running_loop().create_future()
        self._waiters[job_id].add(ended)
        self._last_arrival_time = time.monotonic()
        self._arrival.set()
        if self._poller is None or self._poller.done():
            self._poller = asyncio.create_task(self._poll())
        try:
            await asyncio.wait(
                [ended, client_left], timeout=seconds, return_when=asyncio.FIRST_COMPLETED
            )
        finally:
            self._waiters[job_id].discard(ended)
            if not self._waiters[job_id]:
                del self._waiters[job_id]

    def stop(self) -> None:
        """Release every request and let no more wait, because the service is stopping."""
        self.stopped = True
        self._release(set(self._waiters))

    def _release(self, job_ids: set[str]) -> None:
        """Wake the requests that are waiting for these jobs."""
        for job_id in job_ids:
            for ended in self._waiters.pop(job_id, ()):
                ended.set_result(None)

    async def _poll(self) -> None:
        """Release the requests whose jobs have ended, again and again until none is waiting."""
        while self._waiters:
            await self._pause()
            if job_ids := list(self._waiters):
                try:
                    unfinished = await self._find_unfinished(job_ids)
                except FairSPError:  # Wake every request, so that each gets the error itself.
                    unfinished = set()
                self._release(set(job_ids) - unfinished)

    async def _pause(self) -> None:
        """Sleep until the next poll. A new request cuts the extra part of the pause short."""
        self._arrival.clear()
        await asyncio.sleep(_MIN_PAUSE_SECONDS + _PAUSE_SECONDS_PER_JOB * len(self._waiters))
        extra_pause = min(
            _PAUSE_SHARE * (time.monotonic() - self._last_arrival_time), _MAX_EXTRA_PAUSE_SECONDS
        )
        with suppress(TimeoutError):
            await asyncio.wait_for(self._arrival.wait(), extra_pause)

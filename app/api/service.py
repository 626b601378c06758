"""What the routes share within one API process."""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

import anyio
from cachetools import LRUCache, TTLCache
from sqlalchemy.orm import Session

from app.api.scoring.pool import Scorers
from app.api.waiting import Waiting
from core.errors import UnauthorizedError, UnavailableError
from core.model.runtime import Model
from core.store import keys, records
from core.store.keys import TRUSTED_SECONDS, Caller
from core.store.store import Store

T = TypeVar("T")
_ANSWER_SECONDS, _READERS = 2.5, 16
_CACHED_MODEL_BYTES = 32 * 1024**2


class Service:
    """The caches are touched from the event loop only, so they need no lock."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._callers: TTLCache[str, Caller] = TTLCache(4_096, TRUSTED_SECONDS)
        self._recent: TTLCache[tuple[str, str], Model] = TTLCache(64, TRUSTED_SECONDS)
        self._models: LRUCache[str, Model] = LRUCache(_CACHED_MODEL_BYTES, lambda m: len(m.content))
        # Threads of their own keep short reads from queueing behind uploads and predictions.
        self._threads = anyio.CapacityLimiter(_READERS * len(store.checks))
        self._turns = {what: asyncio.Semaphore(_READERS) for what in store.checks}
        self._timed_out = dict.fromkeys(store.checks, 0.0)
        self.waiting = Waiting(lambda ids: self.read(lambda s: records.unfinished(s, ids)))
        self.scorers = Scorers(store.settings)

    async def promptly(self, what: str, call: Callable[[], T]) -> T:
        """Run a short call in a thread. Give up if a frozen server holds it, or one ahead of it."""
        arrived = time.monotonic()
        async with self._turns[what]:
            if self._timed_out[what] < arrived:
                with anyio.move_on_after(_ANSWER_SECONDS):
                    return await anyio.to_thread.run_sync(
                        call, abandon_on_cancel=True, limiter=self._threads
                    )
                self._timed_out[what] = time.monotonic()
        raise UnavailableError(f"The {what} does not answer. Try again shortly.")

    async def read(self, query: Callable[[Session], T]) -> T:
        def run() -> T:
            with self.store.database.transaction() as session:
                return query(session)

        return await self.promptly("database", run)

    async def require_ready(self) -> None:
        """Work is accepted only while the database, the broker and storage all answer."""
        await asyncio.gather(*(self.promptly(*check) for check in self.store.checks.items()))

    async def authenticate(self, authorization: str) -> Caller:
        scheme, _, key = authorization.partition(" ")
        if scheme.lower() != "bearer" or not key.strip():
            raise UnauthorizedError("Send an API key in the header `Authorization: Bearer KEY`.")
        digest = keys.digest(key.strip())
        if caller := self._callers.get(digest):
            return caller
        caller = await self.read(
            lambda session: keys.find_caller(session, self.store.settings, digest)
        )
        if caller is None:
            raise UnauthorizedError(
                "The API key is unknown or revoked. `fairsp keys create` makes one."
            )
        self._callers[digest] = caller
        return caller

    async def model(self, caller: Caller, job_id: str) -> Model:
        if model := self._recent.get((caller.project_id, job_id)):
            return model
        job = await self.read(
            lambda session: records.find_model(session, caller.project_id, job_id)
        )
        model = self._models.get(job.id) or await anyio.to_thread.run_sync(
            lambda: Model(records.read_file(self.store, job), self.store.settings.threads)
        )
        if len(model.content) <= _CACHED_MODEL_BYTES:
            self._models[job.id] = model
        self._recent[caller.project_id, job.id] = model
        return model

    def forget_model(self, caller: Caller, job_id: str) -> None:
        self._recent.pop((caller.project_id, job_id), None)
        self._models.pop(job_id, None)

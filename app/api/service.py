"""The state that all requests share within one API process: caches, threads and pools.

The service's dependencies are the database, the broker and file storage. Calls to them block, so
they run in threads, with a time limit.
"""

import asyncio
import time
from collections.abc import Callable
from typing import TypeVar

import anyio
from cachetools import LRUCache, TTLCache
from sqlalchemy.orm import Session

from app.api.scoring.pool import ScoringPool
from app.api.waiting import Waiting
from core.errors import UnauthorizedError, UnavailableError
from core.model.runtime import Model
from core.store import keys, records
from core.store.keys import TRUSTED_SECONDS, Caller
from core.store.store import Store

T = TypeVar("T")
_CALL_TIMEOUT_SECONDS = 2.5
"""How long a short call to a dependency may take. It keeps the promise of a 503 within 3 seconds of
an outage (operations.md, "Faults")."""
_MAX_CALLS_PER_DEPENDENCY = 16
"""The most short calls that run at once on each dependency. Each has a separate allowance, so that
a frozen one does not hold up calls to the others."""
_CACHED_MODEL_BYTES = 32 * 1024**2
"""The total size of the model files that are kept loaded. It trades the API's memory against the
time to load a model again."""


class Service:
    """One API process's access to the store, with its caches of keys and models.

    The caches are touched from the event loop only, so they need no lock.
    """

    def __init__(self, store: Store) -> None:
        self.store = store
        self._callers: TTLCache[str, Caller] = TTLCache(4_096, TRUSTED_SECONDS)
        """The callers whose keys were checked a moment ago, by the key's digest."""
        self._recent_models: TTLCache[tuple[str, str], Model] = TTLCache(64, TRUSTED_SECONDS)
        """The models whose jobs were looked up a moment ago, by project id and job id."""
        self._models: LRUCache[str, Model] = LRUCache(
            _CACHED_MODEL_BYTES, lambda model: len(model.content)
        )
        """The loaded models, by job id. One is used only after its job is looked up again."""
        # Separate threads keep short calls from queueing behind uploads and predictions.
        self._threads = anyio.CapacityLimiter(_MAX_CALLS_PER_DEPENDENCY * len(store.checks))
        self._semaphores = {
            dependency: asyncio.Semaphore(_MAX_CALLS_PER_DEPENDENCY) for dependency in store.checks
        }
        self._last_timeout = dict.fromkeys(store.checks, 0.0)
        self.waiting = Waiting(
            lambda ids: self.read(lambda session: records.unfinished(session, ids))
        )
        """The requests that are waiting for a job to end."""
        self.scoring_pool = ScoringPool(store.settings)
        """The scoring processes, which parse users' files outside this process."""

    async def _call_with_timeout(self, dependency: str, call: Callable[[], T]) -> T:
        """Run a short call to a dependency in a thread, and return its result.

        Raise UnavailableError if it times out, or if another call timed out while this one waited
        for its turn. That way a frozen server does not cost each queued call the whole timeout.
        """
        arrived = time.monotonic()
        async with self._semaphores[dependency]:
            if self._last_timeout[dependency] < arrived:
                with anyio.move_on_after(_CALL_TIMEOUT_SECONDS):
                    return await anyio.to_thread.run_sync(
                        call, abandon_on_cancel=True, limiter=self._threads
                    )
                self._last_timeout[dependency] = time.monotonic()
        raise UnavailableError(f"The {dependency} does not answer. Try again shortly.")

    async def read(self, query: Callable[[Session], T]) -> T:
        """Run a short function in a database transaction, and return its result.

        It may also write, since the transaction is committed.
        """

        def run() -> T:
            with self.store.database.transaction() as session:
                return query(session)

        return await self._call_with_timeout("database", run)

    async def require_ready(self) -> None:
        """Raise UnavailableError unless the database, the broker and storage all answer.

        New work is accepted only while they do.
        """
        await asyncio.gather(
            *(self._call_with_timeout(*check) for check in self.store.checks.items())
        )

    async def authenticate(self, authorization: str) -> Caller:
        """Return the caller that an `Authorization` header identifies, or refuse the request."""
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
        """Return the loaded model of one of the caller's jobs, from a cache if possible."""
        if model := self._recent_models.get((caller.project_id, job_id)):
            return model
        job = await self.read(
            lambda session: records.find_model(session, caller.project_id, job_id)
        )
        model = self._models.get(job.id) or await anyio.to_thread.run_sync(
            lambda: Model(records.read_file(self.store, job), self.store.settings.threads)
        )
        if len(model.content) <= _CACHED_MODEL_BYTES:
            self._models[job.id] = model
        self._recent_models[caller.project_id, job.id] = model
        return model

    def forget_model(self, caller: Caller, job_id: str) -> None:
        """Drop an erased job's model from this process's caches."""
        self._recent_models.pop((caller.project_id, job_id), None)
        self._models.pop(job_id, None)

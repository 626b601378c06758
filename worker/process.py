"""The life of one child process in a Celery worker's pool: starting, working and stopping.

Celery imports this module in each child, whether it forks or spawns them. Each child has a slot:
its entry in arrays of shared memory, through which the children share cores and memory.
"""

import logging
import math
import os
import signal
from collections.abc import MutableSequence
from dataclasses import dataclass, replace
from typing import Any

from celery import current_app, shared_task, signals
from celery.utils.log import current_process_index  # type: ignore[attr-defined]

from core.errors import FairSPError
from core.logs import configure_logging
from core.startup import loading_libraries
from core.store.queue.broker import WAKE_TASK
from core.store.settings import Settings
from core.store.store import Store
from worker.slots import Slot

log = logging.getLogger("fairsp.worker")
_MAX_FAILED_STARTS = 3
"""How many times a slot's process may crash while starting. After that the worker gives up, since
Celery would otherwise restart it for ever."""


@dataclass
class PoolState:
    """What the pool's processes get from their parent, through Celery's settings."""

    slot: Slot
    """The shared arrays. Each process copies this object, and sets its index in the copy."""
    failed_starts: MutableSequence[float]
    """For each slot, how many times a process began to start. It becomes minus infinity once one is
    ready, and infinity if the worker must give up."""
    supervised: bool
    """Whether another FairSP process started the worker, and waits to hear that it is ready."""

    @property
    def cannot_start(self) -> bool:
        """Whether any slot's process has failed to start too often."""
        return max(self.failed_starts) > _MAX_FAILED_STARTS


class _Process:
    """The state of this child process, and its responses to Celery's events."""

    store: Store
    slot: Slot

    def start(self, **_: Any) -> None:
        """Take a slot and get ready for jobs. If that fails, stop the whole worker."""
        configure_logging()
        shared: PoolState = current_app.conf["fairsp_shared"]
        index = int(current_process_index(base=0) or 0) % len(shared.failed_starts)
        self.slot = replace(shared.slot, index=index)
        self.slot.end_job()

        # Count the start as failed until it succeeds: a crash in a library leaves no other trace.
        shared.failed_starts[index] += 1
        if shared.cannot_start or not self._load():
            shared.failed_starts[index] = math.inf
            os.kill(os.getppid(), signal.SIGTERM)
            os._exit(1)
        shared.failed_starts[index] = -math.inf
        log.info("worker ready")
        if shared.supervised:
            os.write(1, b".")

    def _load(self) -> bool:
        """Load the libraries and connect to the store, and return whether that worked."""
        try:
            with loading_libraries():
                from worker import runner

            runner.warm_up()
            self.store = Store(Settings())
        except Exception as error:  # No user's data has been read, so its text is safe to log.
            why = error.for_operator() if isinstance(error, FairSPError) else repr(error)
            log.critical("the worker cannot start", extra={"why": why})
            return False
        os.nice(10)  # The API may share these cores, and its answers come first.
        return True

    def _stop(self, *_: object) -> None:
        """Handle SIGTERM: exit if idle, or else have the job requeued at its next step."""
        self.slot.stopping = True
        if not self.slot.is_busy:
            os._exit(0)

    def work(self) -> None:
        """Run jobs until none is left, and exit if the worker was told to stop meanwhile."""
        from worker import runner

        signal.signal(signal.SIGTERM, self._stop)  # Celery replaces any set in `start`.
        runner.work(self.store, self.slot)
        if self.slot.stopping:
            os._exit(0)


_process = _Process()
# Connecting any receiver to this signal keeps Celery from configuring the logs itself.
signals.setup_logging.connect(lambda **_: None, weak=False)
signals.worker_process_init.connect(_process.start)


@shared_task(name=WAKE_TASK)
def wake() -> None:
    """Look for jobs in the database and run them. This is the only Celery task."""
    _process.work()

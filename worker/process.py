"""One process of Celery's pool. Celery imports this in each, whether it forks or spawns them."""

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
from core.store.queue.broker import WAKE_TASK
from core.store.settings import Settings
from core.store.store import Store
from worker.slots import Slot

log = logging.getLogger("fairsp.worker")
_MOST_FAILED_STARTS = 3


@dataclass
class Shared:
    """What the pool's processes get from their parent, through Celery's settings."""

    slot: Slot
    failed_starts: MutableSequence[float]
    """By slot: how often a process began, until one was first ready."""
    supervised: bool

    @property
    def cannot_start(self) -> bool:
        return max(self.failed_starts) > _MOST_FAILED_STARTS


class _Process:
    store: Store
    slot: Slot

    def start(self, **_: Any) -> None:
        configure_logging()
        shared: Shared = current_app.conf["fairsp_shared"]
        place = int(current_process_index(base=0) or 0) % len(shared.failed_starts)
        self.slot = replace(shared.slot, place=place)
        self.slot.end_job()

        shared.failed_starts[place] += 1  # A crash in a library leaves no other trace.
        if shared.cannot_start or not self._load():
            shared.failed_starts[place] = math.inf
            os.kill(os.getppid(), signal.SIGTERM)
            os._exit(1)
        shared.failed_starts[place] = -math.inf
        log.info("worker ready")
        if shared.supervised:
            os.write(1, b".")

    def _load(self) -> bool:
        try:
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
        """A job is handed back at its next step."""
        self.slot.stopping = True
        if not self.slot.is_busy:
            os._exit(0)

    def work(self) -> None:
        from worker import runner

        signal.signal(signal.SIGTERM, self._stop)  # Celery sets its own after `start`.
        runner.work(self.store, self.slot)
        if self.slot.stopping:
            os._exit(0)


_process = _Process()
signals.setup_logging.connect(lambda **_: None, weak=False)
signals.worker_process_init.connect(_process.start)


@shared_task(name=WAKE_TASK)
def wake() -> None:
    _process.work()

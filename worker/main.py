"""Start and stop a Celery worker."""

import math
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any, cast

import billiard
from celery import signals

from core.errors import FairSPError
from core.logs import configure_logging
from core.store.queue.broker import make_celery
from core.store.settings import MEMORY_FOR_JOBS, Settings
from core.store.store import Store
from worker.process import Shared
from worker.slots import Slot

_MOST_BY_DEFAULT = 4
_SECONDS_TO_BEGIN = 60
_REDIS_OPTIONS = {
    "socket_timeout": 5,
    "socket_connect_timeout": 2,
    # An acknowledgement that fails in an outage would hold the worker's one place for a message for
    # ever. The sweeper replaces lost messages, so none is needed.
    "ack_emulation": False,
}
_OPENMP = {
    # torch's own setting holds for one thread, and a job has several. LightGBM is told its number.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # Idle threads must not spin for long on busy cores. But if they sleep at once, waking them
    # makes a small table's trees take four times as long.
    "OMP_WAIT_POLICY": "passive",
    "GOMP_SPINCOUNT": "3000",
}


def run_worker(concurrency: int | None, supervised: bool) -> None:
    """`supervised`: tell the parent when ready, on standard output, and stop when it has gone."""
    settings = Settings()
    concurrency = concurrency or min(settings.threads, _MOST_BY_DEFAULT)
    os.environ.setdefault("POLARS_MAX_THREADS", str(settings.threads))
    os.environ.update(_OPENMP)
    configure_logging()
    store = Store(settings)
    store.set_up()
    store.database.engine.dispose()

    arrays: list[Any] = [billiard.RawArray("d", 2 * concurrency) for _ in range(3)]
    started, memory, starts = arrays
    slot = Slot(started, memory, max(settings.job_memory_bytes, MEMORY_FOR_JOBS))
    shared = Shared(slot, starts, supervised)
    celery = make_celery(
        settings.broker_url,
        imports=["worker.process"],
        fairsp_shared=shared,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_proc_alive_timeout=300,
        worker_lost_wait=1,
        broker_connection_max_retries=None,
        broker_transport_options=_REDIS_OPTIONS if settings.broker_url.startswith("redis") else {},
    )
    signals.worker_shutting_down.connect(lambda **_: _stop(shared), weak=False)
    threading.Thread(target=_stop_unless_begun, args=(shared,), daemon=True).start()
    if supervised:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    options = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    celery.worker_main(["--quiet", "worker", f"--concurrency={concurrency}", *options])


def _stop(shared: Shared) -> None:
    """Once the jobs are handed back there is nothing to save, and Celery's own stop is slow."""
    _signal_pool(signal.SIGTERM)
    while any(shared.slot.started) and billiard.active_children():
        time.sleep(0.02)
    _signal_pool(signal.SIGKILL)
    for child in billiard.active_children():
        child.join(1)
    if shared.cannot_start:
        print("Error: The worker's processes cannot start. Its log says why.", file=sys.stderr)
    os._exit(int(shared.cannot_start))


def _signal_pool(number: int) -> None:
    for child in billiard.active_children():
        with suppress(ProcessLookupError):
            os.kill(cast(int, child.pid), number)


def _stop_unless_begun(shared: Shared) -> None:
    """Celery says nothing of processes that die before they reach our code."""
    time.sleep(_SECONDS_TO_BEGIN)
    if not any(shared.failed_starts):
        shared.failed_starts[0] = math.inf
        os.kill(os.getpid(), signal.SIGTERM)


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    try:
        run_worker(int(sys.argv[1]) or None, supervised=sys.argv[2:] == ["--supervised"])
    except FairSPError as error:
        sys.exit(f"Error: {error.for_operator()}")

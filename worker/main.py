"""Start and stop a Celery worker.

A worker is one parent process, whose code this is, and a pool of child processes that each run one
job at a time. Each child has a slot: its entry in arrays of shared memory, where it records when
its job started and how much memory the job uses.
"""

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
from worker.process import PoolState
from worker.slots import Slot

_MAX_DEFAULT_CONCURRENCY = 4
"""The most jobs that run at once, unless the operator asks for more. More jobs at once leave less
memory and fewer threads for each."""
_START_TIMEOUT_SECONDS = 60
"""How long to wait for any child process to reach FairSP's code before giving up. It trades
patience with a slow machine against how soon a broken installation is reported."""
_REDIS_OPTIONS = {
    "socket_timeout": 5,
    "socket_connect_timeout": 2,
    # A process fetches one message at a time, so an acknowledgement that failed in an outage would
    # block it for ever. The API wakes workers again if messages are lost, so none is needed.
    "ack_emulation": False,
}
"""Celery's transport options for Redis. The timeouts keep a frozen server from hanging it."""
_OPENMP_ENVIRONMENT = {
    # `torch.set_num_threads` applies only to the thread that calls it, and a job has several.
    # LightGBM is given its number of threads directly, so these do not limit it.
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # Idle threads must not spin for long on busy cores. But if they sleep at once, waking them
    # makes a small table's trees take four times as long.
    "OMP_WAIT_POLICY": "passive",
    "GOMP_SPINCOUNT": "3000",
}
"""The environment variables that govern the threads of the numerical libraries."""


def run_worker(concurrency: int | None, supervised: bool) -> None:
    """Run a worker with `concurrency` processes, until it is told to stop.

    A `supervised` worker was started by another FairSP process. It tells that process on standard
    output when it is ready, and stops when that process has gone.
    """
    settings = Settings()
    concurrency = concurrency or min(settings.threads, _MAX_DEFAULT_CONCURRENCY)
    os.environ.setdefault("POLARS_MAX_THREADS", str(settings.threads))
    os.environ.update(_OPENMP_ENVIRONMENT)
    configure_logging()
    store = Store(settings)
    store.set_up()
    store.database.engine.dispose()  # Forked processes must not inherit open connections.

    arrays: list[Any] = [billiard.RawArray("d", 2 * concurrency) for _ in range(3)]
    started, memory, failed_starts = arrays
    slot = Slot(started, memory, max(settings.job_memory_bytes, MEMORY_FOR_JOBS))
    shared = PoolState(slot, failed_starts, supervised)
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
    threading.Thread(target=_stop_if_never_started, args=(shared,), daemon=True).start()
    if supervised:
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    options = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    celery.worker_main(["--quiet", "worker", f"--concurrency={concurrency}", *options])


def _stop(shared: PoolState) -> None:
    """Let the children requeue their jobs, then kill them and exit.

    By then there is nothing left to save, and Celery's way of stopping is slow.
    """
    _signal_pool(signal.SIGTERM)
    while any(shared.slot.started) and billiard.active_children():
        time.sleep(0.02)
    _signal_pool(signal.SIGKILL)
    for child in billiard.active_children():
        child.join(1)
    if shared.cannot_start:
        print("Error: The worker's processes cannot start. Its log says why.", file=sys.stderr)
    os._exit(1 if shared.cannot_start else 0)


def _signal_pool(signal_number: int) -> None:
    """Send a signal to every child process."""
    for child in billiard.active_children():
        with suppress(ProcessLookupError):
            os.kill(cast(int, child.pid), signal_number)


def _stop_if_never_started(shared: PoolState) -> None:
    """Stop the worker with an error if no child process reaches FairSP's code in time.

    Celery says nothing of processes that die before then.
    """
    time.sleep(_START_TIMEOUT_SECONDS)
    if not any(shared.failed_starts):
        shared.failed_starts[0] = math.inf
        os.kill(os.getpid(), signal.SIGTERM)


def _stop_with_parent() -> None:
    """Stop the worker when standard input closes, which means that its supervisor has gone."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    try:
        run_worker(int(sys.argv[1]) or None, supervised=sys.argv[2:] == ["--supervised"])
    except FairSPError as error:
        sys.exit(f"Error: {error.for_operator()}")

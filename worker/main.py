"""Start a Celery worker."""

import logging
import multiprocessing
import os
import signal
import sys
import threading
from typing import Any

from celery import signals
from celery.utils.log import current_process_index  # type: ignore[attr-defined]

from core.errors import FairSPError
from core.logs import configure_logging
from core.store.broker import WAKE_TASK, make_celery
from core.store.settings import Settings
from core.store.store import Store

log = logging.getLogger("fairsp.worker")
_MOST_BY_DEFAULT = 4


class Pool:
    """What a worker's processes share. They only read and set single values, so that one of them
    can be killed at any moment without leaving a lock held."""

    def __init__(self, settings: Settings, concurrency: int) -> None:
        self._settings = settings
        self._stopping = multiprocessing.RawValue("b", 0)
        self._busy = multiprocessing.RawArray("b", 2 * concurrency)
        self._store: Store | None = None

    def stop(self, **_: Any) -> None:
        self._stopping.value = 1

    def start_process(self, **_: Any) -> None:
        from worker import runner

        self._busy[self._slot] = 0
        runner.warm_up()
        os.nice(10)  # The API may share these cores, and its answers come first.
        self._store = Store(self._settings)
        log.info("worker ready")

    @property
    def _slot(self) -> int:
        return int(current_process_index(base=0) or 0) % len(self._busy)

    def work(self) -> None:
        from worker import runner

        self._busy[self._slot] = 1
        try:
            runner.work(
                self._store or Store(self._settings),
                free_threads=lambda: max(self._settings.threads // sum(self._busy), 1),
                stopping=lambda: bool(self._stopping.value),
            )
        finally:
            self._busy[self._slot] = 0


def run_worker(concurrency: int | None, supervised: bool) -> None:
    """`supervised`: tell the parent when ready, on standard output, and stop when it has gone."""
    settings = Settings()
    concurrency = concurrency or min(settings.threads, _MOST_BY_DEFAULT)
    os.environ.setdefault("POLARS_MAX_THREADS", str(settings.threads))
    os.environ.setdefault("OMP_WAIT_POLICY", "passive")  # Idle threads must not spin on busy cores.
    configure_logging()
    store = Store(settings)
    store.set_up()
    store.database.engine.dispose()

    redis = settings.broker_url.startswith("redis")
    celery = make_celery(
        settings.broker_url,
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_proc_alive_timeout=300,
        worker_lost_wait=1,
        broker_connection_max_retries=None,
        broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 2}
        if redis
        else {},
    )
    pool = Pool(settings, concurrency)

    @celery.task(name=WAKE_TASK)
    def wake() -> None:
        pool.work()

    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_process_init.connect(pool.start_process, weak=False)
    signals.worker_shutting_down.connect(pool.stop, weak=False)
    if supervised:
        signals.worker_process_init.connect(lambda **_: os.write(1, b"."), weak=False)
        threading.Thread(target=_stop_with_parent, daemon=True).start()
    options = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    celery.worker_main(["--quiet", "worker", f"--concurrency={concurrency}", *options])


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)


if __name__ == "__main__":
    try:
        run_worker(int(sys.argv[1]) or None, supervised=sys.argv[2:] == ["--supervised"])
    except FairSPError as error:
        sys.exit(f"Error: {error.for_operator()}")

"""Run the API in this process, and for `fairsp serve` a worker beside it."""

import logging
import os
import resource
import signal
import socket
import subprocess
import sys
import threading
from contextlib import ExitStack, suppress
from functools import partial
from typing import IO, TYPE_CHECKING, cast

import psutil
import uvicorn

from app.cli.launch import WorkerLaunch
from core.errors import FairSPError
from core.logs import configure_logging
from core.store import keys, sign_ins
from core.store.store import Store

if TYPE_CHECKING:
    from fastapi import FastAPI

log = logging.getLogger("fairsp.serve")
_STOP_SECONDS = 20
_OPEN_FILES = 10_240
"""The most that macOS allows."""


class SupervisedWorker:
    """A worker process that is started again if it dies, and that ends when this process does."""

    def __init__(self, launch: WorkerLaunch, log_file: IO[str] | None) -> None:
        self._start = partial(launch.supervised, log_file)
        self._stopping = threading.Event()
        self._process = self._start()

    def wait_until_ready(self) -> None:
        if not (self._process.stdout and self._process.stdout.read(1) == b"."):
            raise FairSPError("The worker did not start. Its log says why.")
        threading.Thread(target=self._keep_running, daemon=True).start()

    def _keep_running(self) -> None:
        while True:
            self._process.wait()
            if self._stopping.wait(1):
                return
            log.warning("the worker died, and is being started again")
            self._process = self._start()

    def stop(self) -> None:
        self._stopping.set()
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self._process.pid)
            process.terminate()
            try:
                self._process.wait(_STOP_SECONDS)
            except subprocess.TimeoutExpired:
                for straggler in [*process.children(), process]:
                    straggler.kill()


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Calls that wait are answered first, since this waits for them."""
        cast("FastAPI", self.config.app).state.service.waiting.stop()
        await super().shutdown(sockets)


def _allow_many_clients() -> None:
    """Each takes a file descriptor, of which a process often gets 1,024 unless it asks."""
    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, min(most, _OPEN_FILES)), most))


def _first_key(store: Store, demo: bool) -> str | None:
    """Stored keys cannot be read back, so each demo makes its own."""
    with store.database.exclusively() as session:
        if store.settings.api_key is None and (demo or not keys.list_keys(session)):
            return keys.create_key(session, keys.DEFAULT_PROJECT, "demo" if demo else "first key")
    return None


def _link_to_sign_in(store: Store, key: str) -> str:
    with store.database.transaction() as session:
        return f"sign-in/{sign_ins.start(session, store.settings, key, once=True)}"


def run_server(
    store: Store, host: str, port: int, *, worker: WorkerLaunch | None = None, demo: bool = False
) -> None:
    # uvicorn raises the signal again once it has stopped, and that must unwind the stack.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            listener = stack.enter_context(
                socket.create_server((host, port), family=family, backlog=2048)
            )
        except OSError as error:
            why = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
            raise FairSPError(
                f"Cannot listen on {host}:{port}: {why}. Try --host or --port."
            ) from None
        log_path = store.settings.home / "fairsp.log"
        log_file = stack.enter_context(log_path.open("a")) if demo else None
        configure_logging(log_file)
        if worker:
            supervised = SupervisedWorker(worker, log_file)
            stack.callback(supervised.stop)

        from app.api.main import create_app  # Slow to import, so the worker starts first.

        config = uvicorn.Config(
            create_app(store),
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_graceful_shutdown=5,
        )
        if worker:
            supervised.wait_until_ready()
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(
            host, f"[{host}]" if ":" in host else host
        )
        url = f"http://{shown}:{listener.getsockname()[1]}"
        key = _first_key(store, demo)
        lines = [f"API key (shown only now): {key}"] if key else []
        own = store.settings.api_key
        known = key or (own.get_secret_value() if own and demo else None)
        lines.append(f"Console: {url}/{_link_to_sign_in(store, known) if known else ''}")
        lines.append(f"Swagger UI: {url}/docs")
        if demo:
            from app.cli.demo import run_demo

            lines += [f"Log: {log_path}", "Serving. Press Ctrl-C to stop."]
            lines = ["API key: the value of FAIRSP_API_KEY", *lines] if own else lines
            arguments = (url, known, lines)
            threading.Thread(target=run_demo, args=arguments, daemon=True).start()
        else:
            print(*lines, sep="\n", flush=True)
        _allow_many_clients()
        _Server(config).run([listener])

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
from core.startup import loading_libraries
from core.store import keys, sign_ins
from core.store.store import Store

if TYPE_CHECKING:
    from fastapi import FastAPI

log = logging.getLogger("fairsp.serve")
_STOP_SECONDS = 20
"""How long a worker gets to hand its jobs back before it is killed. A longer wait kills fewer jobs,
and makes stopping slower."""
_OPEN_FILES = 10_240
"""The limit on open files to ask for, which is the most that macOS allows."""


class SupervisedWorker:
    """A worker process that is started again if it dies, and that ends when this process does."""

    def __init__(self, launch: WorkerLaunch, log_file: IO[str] | None) -> None:
        self._start = partial(launch.supervised, log_file)
        self._stopping = threading.Event()
        self._process = self._start()

    def wait_until_ready(self) -> None:
        """Wait for the worker to say that it is ready, and then start to watch it."""
        if not (self._process.stdout and self._process.stdout.read(1) == b"."):
            raise FairSPError("The worker did not start. Its log says why.")
        threading.Thread(target=self._keep_running, daemon=True).start()

    def _keep_running(self) -> None:
        """Start the worker again a second after each time that it dies, until `stop` is called."""
        while True:
            self._process.wait()
            if self._stopping.wait(1):
                return
            log.warning("the worker died, and is being started again")
            self._process = self._start()

    def stop(self) -> None:
        """Ask the worker to stop, and kill it and its children if it takes too long."""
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
    """A uvicorn server that does not let long-polling calls hold up its shutdown."""

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Answer the calls that are waiting on a job or an upload, and then shut down."""
        cast("FastAPI", self.config.app).state.service.waiting.stop()
        await super().shutdown(sockets)


def _allow_many_clients() -> None:
    """Raise the limit on open files, if the system allows it.

    Each client takes a file descriptor, of which a process often gets 1,024 unless it asks.
    """
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))


def _first_key(store: Store, demo: bool) -> str | None:
    """Create and return an API key if the service has none, and otherwise return None.

    Stored keys cannot be read back, so each demo makes its own, unless one is set in the settings.
    """
    with store.database.exclusively() as session:
        if store.settings.api_key is None and (demo or not keys.list_keys(session)):
            return keys.create_key(session, keys.DEFAULT_PROJECT, "demo" if demo else "first key")
    return None


def _link_to_sign_in(store: Store, key: str) -> str:
    """Return the path of a link that signs in to the console once, with this key."""
    with store.database.transaction() as session:
        return f"sign-in/{sign_ins.start(session, store.settings, key, once=True)}"


def _listen(host: str, port: int) -> socket.socket:
    """Return a socket that listens at this address, or refuse with the reason that it cannot."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown address"
        raise FairSPError(f"Cannot listen on {host}:{port}: {why}. Try --host or --port.") from None


def _host_in_url(host: str) -> str:
    """Return the host as a link should spell it: loopback for a wildcard, and IPv6 in brackets."""
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"[{host}]" if ":" in host else host


def run_server(
    store: Store, host: str, port: int, *, worker: WorkerLaunch | None = None, demo: bool = False
) -> None:
    """Serve the API until a signal stops it, after printing its links and any new key.

    With `worker`, a worker runs beside it. With `demo`, a model is trained on the bundled sample
    of loans, so that there is a report to look at, and the log goes to a file.
    """
    # uvicorn raises the signal again once it has stopped, and that must unwind the stack.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: sys.exit(0))
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        log_path = store.settings.home / "fairsp.log"
        log_file = stack.enter_context(log_path.open("a")) if demo else None
        configure_logging(log_file)
        if worker:
            supervised = SupervisedWorker(worker, log_file)
            stack.callback(supervised.stop)

        with loading_libraries():  # This is slow, so the worker is started first.
            from app.api.main import create_app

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
        url = f"http://{_host_in_url(host)}:{listener.getsockname()[1]}"
        new_key = _first_key(store, demo)
        lines = [f"API key (shown only now): {new_key}"] if new_key else []
        configured_key = store.settings.api_key
        key = new_key or (configured_key.get_secret_value() if configured_key and demo else None)
        lines.append(f"Console: {url}/{_link_to_sign_in(store, key) if key else ''}")
        lines.append(f"Swagger UI: {url}/docs")
        if demo:
            from app.cli.demo import run_demo

            lines += [f"Log: {log_path}", "Serving. Press Ctrl-C to stop."]
            if configured_key:
                lines.insert(0, "API key: the value of FAIRSP_API_KEY")
            threading.Thread(target=run_demo, args=(url, key, lines), daemon=True).start()
        else:
            print(*lines, sep="\n", flush=True)
        _allow_many_clients()
        _Server(config).run([listener])

"""What the benchmarks share. Everything here runs with one thread unless it says otherwise."""

import os
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from statistics import median

import psutil

from tests.support.servers import Postgres, Redis
from tests.support.service import DATA, REAL_DATA, Deployment

RESULTS = Path(__file__).with_name("results")
SEEDS = [5, 7, 11, 19, 29]
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POLARS_MAX_THREADS"), "1")


@contextmanager
def service(concurrency=1, threads=1, **settings):
    thread_counts = dict.fromkeys([*ONE_THREAD, "FAIRSP_THREADS"], threads)
    with (
        tempfile.TemporaryDirectory() as folder,
        Deployment(folder, **thread_counts | settings) as deployment,
    ):
        yield deployment.start(concurrency)


@contextmanager
def on_servers():
    """Yields the service, and the Postgres and Redis that it runs on."""
    with Postgres() as postgres, Redis() as redis:
        urls = {"FAIRSP_DATABASE_URL": postgres.new_database(), "FAIRSP_BROKER_URL": redis.url}
        with service(**urls) as deployment:
            yield deployment, postgres, redis


def all_cores():
    return service(os.cpu_count(), os.cpu_count())


def simulated(api, name, **fields):
    """A real data set under the protocol: epsilon 0.5 and 20% clean, unless `fields` differ."""
    fields = {"mode": "simulate", "epsilon": 0.5, "seed": SEEDS[0], **REAL_DATA[name], **fields}
    return api.dataset(fields.pop("table", DATA / f"{name}.csv"), **fields)


def timed(call, *arguments, **options):
    started = time.perf_counter()
    result = call(*arguments, **options)
    return time.perf_counter() - started, result


def side_by_side(*calls, repeats=5):
    """Each call's median time. They take turns, so that a slow minute hits them all."""
    rounds = [[timed(call)[0] for call in calls] for _ in range(repeats)]
    return [median(times) for times in zip(*rounds, strict=True)]


@contextmanager
def peak_memory(*processes):
    """Yields a list that gets each process's peak resident megabytes, children included."""
    peaks, done = [0] * len(processes), threading.Event()

    def watch():
        while not done.wait(0.05):
            for place, process in enumerate(processes):
                with suppress(psutil.Error):
                    used = sum(member.memory_info().rss for member in process.family())
                    peaks[place] = max(peaks[place], used // 10**6)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield peaks
    finally:
        done.set()
        watcher.join()


def heading(title, *columns):
    print(f"\n### {title}\n")
    row(*columns)
    print("|---" * len(columns) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|")


def points(*fractions):
    return " / ".join("-" if value is None else f"{100 * value:.1f}" for value in fractions)

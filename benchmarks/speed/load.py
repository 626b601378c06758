"""What one project's backlog, and a crowd of waiting clients, cost everyone else."""

import asyncio
import os
import signal
import tempfile
import time
from urllib.parse import urlsplit

import psutil

from benchmarks.harness import heading, on_servers, row, service, timed
from tests.support.service import KEY, Deployment

BACKLOG, CLIENTS, WATCHED_SECONDS = 300, 1_000, 10


async def cost_of_waiting(deployment, jobs):
    """The API's share of a core while the clients wait, and after they have left."""
    address, process = urlsplit(deployment.url), psutil.Process(deployment.api_process.popen.pid)

    async def wait_for(job):
        _, writer = await asyncio.open_connection(address.hostname, address.port)
        head = f"GET /v1/jobs/{job['id']}?wait=60 HTTP/1.1\r\nHost: a\r\n"
        writer.write(f"{head}Authorization: Bearer {KEY}\r\n\r\n".encode())
        return writer

    async def share():
        await asyncio.sleep(5)  # Until the last has arrived, or left.
        return await asyncio.to_thread(process.cpu_percent, WATCHED_SECONDS)

    writers = await asyncio.gather(*(wait_for(jobs[n % len(jobs)]) for n in range(CLIENTS)))
    waiting = await share()
    for writer in writers:
        writer.close()
    return f"{waiting:.0f}%, then {await share():.0f}%"


def under_backlog(deployment):
    api, other = deployment.api, deployment.new_project("other")
    dataset = api.sample(2_000)
    jobs = [api.submit(dataset, steps=1_000).json() for _ in range(BACKLOG)]
    upload = other.sample(500)
    lines = deployment.worker.output().split(upload["id"])[0].splitlines()
    stamps = [line.split('"timestamp": "')[1] for line in lines if "job started" in line]
    passed = sum(stamp > upload["created_at"] for stamp in stamps[:-1])
    return passed, asyncio.run(cost_of_waiting(deployment, jobs[100:]))


def seconds_to_stop(kill):
    with tempfile.TemporaryDirectory() as folder, Deployment(folder) as deployment:
        deployment.start_api(command="serve")
        time.sleep(5)
        serve = deployment.api_process.popen
        kill(serve.pid, signal.SIGTERM)
        return f"{timed(serve.wait)[0]:.1f}"


def main():
    heading("Load", "What", "Embedded", "Postgres and Redis")
    with service() as deployment:
        embedded = under_backlog(deployment)
    with on_servers() as (deployment, _, _):
        servers = under_backlog(deployment)
    row(f"Of {BACKLOG} queued jobs, those that start before an upload", embedded[0], servers[0])
    row(f"API's core with {CLIENTS:,} clients waiting, then gone", embedded[1], servers[1])
    row("Seconds for an idle `fairsp serve` to stop", seconds_to_stop(os.kill), "-")
    row("The same, when its whole process group is signalled", seconds_to_stop(os.killpg), "-")

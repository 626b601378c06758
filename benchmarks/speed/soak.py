"""200 jobs from 20 clients of two projects, on one-process workers. Workers and Redis are killed
at random, and a third project's table is unreadable."""

import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.harness import heading, on_servers, row
from tests.support.servers import eventually

JOBS, CLIENTS, MOST_SECONDS = 200, 20, 900


def client(api, dataset, number):
    """Submits under an idempotency key, again after each 503, as a careful program would."""
    jobs = []
    for seed in range(number, JOBS, CLIENTS):

        def accepted(seed=seed):
            response = api.submit(dataset, headers={"Idempotency-Key": str(seed)}, seed=seed)
            return response.status_code == 202 and response

        jobs.append((api, api.ended(eventually(accepted, 60))))
    return jobs


def disturb(workers, redis, done, faults):
    chance, deadline = random.Random(0), time.monotonic() + MOST_SECONDS
    while not done.wait(chance.uniform(5, 11)) and time.monotonic() < deadline:
        fault, worker = (
            chance.choice(["child killed", "worker killed", "Redis restarted"]),
            chance.choice(workers),
        )
        faults[fault] += 1
        if fault == "child killed":
            for child in worker.family()[1:]:
                child.kill()
        elif fault == "worker killed":
            worker.kill()
            worker.start()
        else:
            redis.process.kill()
            time.sleep(chance.uniform(1, 8))
            redis.start()


def unreadable_job(deployment):
    dataset = deployment.api.sample()
    (path,) = deployment.stored_files(dataset["id"])
    path.unlink()
    path.symlink_to(path)
    return deployment.api.submit(dataset).json()


def main():
    with on_servers() as (deployment, _, redis):
        # The first worker is never killed, so that a leak in it would show.
        steady, workers = deployment.worker, [deployment.start_worker(), deployment.start_worker()]
        projects = [(api, api.sample(20_000)) for api in map(deployment.new_project, "ab")]
        unreadable = unreadable_job(deployment)
        done, faults, memory = threading.Event(), Counter(), []

        def watch():
            while not done.wait(1):
                memory.append(
                    [
                        sum(p.memory_info().rss for p in process.family()) / 1e6
                        for process in (deployment.api_process, steady)
                    ]
                )

        started = time.monotonic()
        with ThreadPoolExecutor(CLIENTS + 2) as pool:
            helpers = [pool.submit(watch), pool.submit(disturb, workers, redis, done, faults)]
            try:
                jobs = [
                    job
                    for jobs_of_client in pool.map(
                        lambda n: client(*projects[n % 2], n), range(CLIENTS)
                    )
                    for job in jobs_of_client
                ]
            finally:
                done.set()
            for helper in helpers:
                helper.result()
        seconds = time.monotonic() - started
        eventually(lambda: len(deployment.stored_files()) <= JOBS + len(projects), 60)

        stored = sum(len(api.get("/v1/jobs?limit=200").json()["items"]) for api, _ in projects)
        lines = (
            json.loads(line)
            for line in deployment.logs().splitlines()
            if '"outcome": "succeeded"' in line
        )
        doubled = sum(count > 1 for count in Counter(line["job_id"] for line in lines).values())
        results = sum(bool(api.report(job) and api.model(job)) for api, job in jobs)
        quarters = [part.mean(axis=0).round() for part in np.array_split(np.array(memory), 4)]
        heading(f"Soak, {seconds:.0f} s", "What", "Found")
        row("Faults", dict(faults))
        row("Jobs run again", sum(job["attempts"] > 1 for _, job in jobs))
        row("Results", results)
        row("Doubled", doubled)
        row("Orphan files", len(deployment.stored_files()) - results - len(projects))
        row("API's MB, by quarter", ", ".join(f"{quarter[0]:.0f}" for quarter in quarters))
        row(
            "Undisturbed worker's MB, by quarter",
            ", ".join(f"{quarter[1]:.0f}" for quarter in quarters),
        )
        assert (results, stored, doubled) == (JOBS, JOBS, 0)
        assert "symbolic links" in deployment.api.read(unreadable)["error"]

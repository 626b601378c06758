"""What the service adds to the bare libraries under it."""

import http.client
import json
import signal
import subprocess
import sys
import threading
from urllib.parse import urlsplit

import httpx
import numpy as np
import onnxruntime
import polars as pl
from fastapi import FastAPI

from benchmarks.harness import (
    SEEDS,
    all_cores,
    heading,
    on_servers,
    row,
    service,
    side_by_side,
    simulated,
    timed,
)
from core.datasets.sample import SAMPLE_FIELDS, sample_csv
from tests.support.servers import Process, eventually, free_port
from tests.support.service import DATA, KEY, REAL_DATA
from tests.support.tables import BIASED_FIELDS, biased

empty_app = FastAPI()


@empty_app.post("/")
async def empty():
    return {}


def latencies(url, method, path, body=None, count=2_000):
    """Through http.client, which adds much less of its own than httpx."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    headers = {"Authorization": f"Bearer {KEY}", "Content-Type": "application/json"}

    def call():
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        assert response.status == 200, response.read()
        response.read()

    return np.array([timed(call)[0] for _ in range(count)])


def curl(deployment, path, file, **fields):
    """A large upload from another process, so that the client's own work is not counted."""
    form = [f"-F{name}={item}" for name, value in fields.items() for item in np.atleast_1d(value)]
    command = ["curl", "-sSf", "-H", f"Authorization: Bearer {KEY}", f"-Ffile=@{file}", *form]
    return subprocess.run([*command, deployment.url + path], capture_output=True, check=True).stdout


def compare(what, ours, bare, bare_time, unit="s"):
    scale = 1_000 if unit == "ms" else 1
    row(
        what,
        f"{scale * ours:.2f} {unit}",
        bare,
        f"{scale * bare_time:.2f} {unit}",
        f"{ours / bare_time:.2f}",
    )


def bare_predict(file, model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, table = onnxruntime.InferenceSession(model, options), pl.read_csv(file)
    for batch in table.iter_slices(4_096):
        kinds = {
            given.name: object if "string" in given.type else np.float32
            for given in session.get_inputs()
        }
        session.run(
            None, {name: batch[name].to_numpy().astype(kind) for name, kind in kinds.items()}
        )


def files(deployment, job):
    folder, model = deployment.folder, deployment.api.model(job)
    adult = pl.read_csv(DATA / "adult.csv").sample(1_000_000, with_replacement=True, seed=0)
    tables = {
        "mostly text": (adult, REAL_DATA["adult"] | {"mode": "raw", "epsilon": 1}),
        "mostly numbers": (biased(1_000_000, extra=8), BIASED_FIELDS),
    }
    for name, (table, fields) in tables.items():
        table.write_csv(folder / name)
        ours, bare_time = side_by_side(
            lambda name=name, fields=fields: (
                json.loads(curl(deployment, "/v1/datasets?wait=60", folder / name, **fields))[
                    "rows"
                ]
                + 0
            ),
            lambda name=name: pl.read_csv(folder / name).write_parquet(folder / "bare.parquet"),
        )
        compare(
            f"Upload to ready, 1,000,000 rows, {name}",
            ours,
            "`read_csv` and Parquet write",
            bare_time,
        )
    ours, bare_time = side_by_side(
        lambda: curl(deployment, f"/v1/jobs/{job['id']}/predict-file", folder / "mostly text"),
        lambda: bare_predict(folder / "mostly text", model),
        repeats=3,
    )
    compare("`predict-file`, 1,000,000 rows", ours, "`read_csv` and onnxruntime", bare_time)


def one_row(deployment, job):
    port = free_port()
    command = [
        sys.executable,
        "-m",
        "uvicorn",
        "benchmarks.speed.service:empty_app",
        "--port",
        port,
        "--no-access-log",
    ]
    bare, url = Process(command, deployment.folder / "empty.log"), f"http://127.0.0.1:{port}"
    try:
        eventually(lambda: httpx.post(url), tolerate=[httpx.TransportError])
        body = json.dumps({"rows": pl.read_csv(DATA / "adult.csv", n_rows=1).to_dicts()}).encode()
        targets = ((deployment.url, f"/v1/jobs/{job['id']}/predict"), (url, "/"))
        rounds = [
            [np.median(latencies(host, "POST", path, body, 500)) for host, path in targets]
            for _ in range(7)
        ]
    finally:
        bare.kill()
    ours, bare_time = np.median(rounds, axis=0)
    compare("Predict, one row", ours, "An empty FastAPI route", bare_time, "ms")


def overhead(deployment, kind):
    """The time from submit to report, less the time that the worker logs for the job."""
    api = deployment.api
    adult = simulated(api, "adult")
    runs = [
        timed(lambda: (job := api.job(adult, seed=SEEDS[0], test_fraction=0.5), api.report(job))[0])
        for _ in range(6)
    ]
    lines = [
        json.loads(line) for line in deployment.worker.output().splitlines() if "job ended" in line
    ]
    worked = {line["job_id"]: line["seconds"] for line in lines}
    steady = np.median([worked[job["id"]] for _, job in runs[1:]])
    compare(
        f"Overhead of the first job, {kind}", runs[0][0] - steady, "An Adult `fairsp` job", steady
    )
    compare(
        f"Overhead of later jobs, {kind}",
        np.median([t - worked[j["id"]] for t, j in runs[1:]]),
        "An Adult `fairsp` job",
        steady,
    )
    return runs[0][1]


def under_load():
    with all_cores() as deployment:
        api = deployment.api
        dataset = api.sample(20_000)
        path, file = f"/v1/jobs/{api.job(dataset)['id']}", deployment.folder / "large.csv"
        file.write_bytes(sample_csv(3_000_000))
        idle = np.quantile(latencies(deployment.url, "GET", path, count=4_000), 0.99)
        for _ in range(8):
            api.submit(dataset, steps=100_000)
        done = threading.Event()

        def upload():
            for _ in range(30):
                if not done.is_set():
                    curl(deployment, "/v1/datasets", file, **SAMPLE_FIELDS)

        uploader = threading.Thread(target=upload)
        uploader.start()
        busy = np.quantile(latencies(deployment.url, "GET", path, count=4_000), 0.99)
        done.set()
        uploader.join()
    compare(
        "Status read p99, workers busy, uploads running", busy, "The same when idle", idle, "ms"
    )


def outages(deployment, servers):
    for name, server in servers.items():
        for fault, number, undo in (
            ("frozen", signal.SIGSTOP, signal.SIGCONT),
            ("stopped", signal.SIGINT, None),
        ):
            server.process.signal_all(number) if undo else server.process.terminate(number)
            seconds, response = timed(deployment.api.submit, {"id": "latest"})
            server.process.signal_all(undo) if undo else server.start()
            deployment.wait_for_api()
            row(
                f"Answer while {name} is {fault}",
                f"{seconds:.2f} s",
                f"Status {response.status_code}",
                "",
                "",
            )


def main():
    heading("The service's own cost", "What", "Time", "Against", "Time", "Ratio")
    with service() as deployment:
        job = overhead(deployment, "embedded")
        one_row(deployment, job)
        files(deployment, job)
        (seconds,) = side_by_side(lambda: deployment.run("--help"))
        row("`fairsp --help`", f"{seconds:.2f} s", "", "", "")
    under_load()
    with on_servers() as (deployment, postgres, redis):
        overhead(deployment, "Postgres and Redis")
        outages(deployment, {"Redis": redis, "Postgres": postgres})

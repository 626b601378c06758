"""While Postgres, Redis or the disk fails, the API says so at once, and afterwards it recovers."""

import os
import signal
import socket
import subprocess
from urllib.parse import urlsplit

import pytest

from core.datasets.sample import SAMPLE_FIELDS, sample_csv
from tests.support.servers import eventually
from tests.support.service import KEY, problem

RAW = SAMPLE_FIELDS | {"mode": "raw"}
PATIENCE = 10
"""A client's timeout, to tell an answer from a hang. benchmarks/ has the times."""


@pytest.fixture(scope="module")
def servers(deploy):
    with deploy("servers", FAIRSP_STALE_SECONDS=3) as deployment:
        deployment.start()
        deployment.dataset = deployment.api.sample(2_000)
        yield deployment


def refuses_new_work(deployment, what):
    api, body = deployment.api, {"dataset_id": deployment.dataset["id"]}
    cause = f"{what} does not answer"
    assert cause in problem(api.post("/v1/jobs", json=body, timeout=PATIENCE), 503)
    assert cause in problem(api.get("/readyz", timeout=PATIENCE), 503)
    assert cause in problem(api.upload(sample_csv(100), **RAW), 503)
    assert api.get("/healthz").is_success
    assert not deployment.stored_files("uploads")


@pytest.mark.parametrize("fault", ["stopped", "frozen"])
@pytest.mark.parametrize(("name", "what"), [("redis", "broker"), ("postgres", "database")])
def test_an_outage_loses_no_job(servers, training, name, what, fault):
    api, server = servers.api, getattr(servers, name)
    jobs = [training(servers, steps=2_000), api.submit(servers.dataset).json()]
    count = len(api.get("/v1/jobs").json()["items"])
    if fault == "frozen":
        server.process.signal_all(signal.SIGSTOP)
    else:
        server.process.terminate(signal.SIGINT)
    try:
        refuses_new_work(servers, what)
    finally:
        server.process.signal_all(signal.SIGCONT) if fault == "frozen" else server.start()
    servers.wait_for_api()
    assert [api.ended(job)["status"] for job in jobs] == ["succeeded"] * 2
    assert len(api.get("/v1/jobs").json()["items"]) == count
    api.job(servers.dataset, steps=5)


def test_jobs_outlive_a_redis_that_restarts_empty(servers):
    servers.worker.terminate()
    job = servers.api.submit(servers.dataset).json()
    servers.redis.process.kill()
    servers.redis.start()
    servers.start_worker()
    assert servers.api.ended(job)["status"] == "succeeded"


def test_the_worker_goes_on_after_redis_is_killed_between_two_of_its_jobs(servers, training):
    api = servers.api
    jobs = [training(servers, steps=1_500), api.submit(servers.dataset, steps=500).json()]
    servers.redis.process.kill()
    assert [api.ended(job)["status"] for job in jobs] == ["succeeded"] * 2
    servers.redis.start()
    servers.wait_for_api()
    job = api.submit(servers.dataset, steps=5).json()
    eventually(lambda: api.read(job)["status"] == "succeeded")


def test_an_api_killed_during_an_upload_leaves_nothing(running, training):
    job, address = training(running), urlsplit(running.url)
    project = running.stored_files(running.dataset["id"])[0].parents[1]
    datasets = running.api.get("/v1/datasets").json()["items"]
    with socket.create_connection((address.hostname, address.port)) as connection:
        connection.sendall(
            f"POST /v1/datasets HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {KEY}\r\n"
            "Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 99000000\r\n\r\n"
            '--x\r\nContent-Disposition: form-data; name="file"; filename="t"\r\n\r\n'.encode()
            + sample_csv(200_000)
        )
        running.api_process.kill()
    # What a kill one step later leaves: parts with no dataset, one of them half written.
    for name in ("uploads/orphan/0", "uploads/orphan/1#1", "results/orphan-1"):
        (project / name).parent.mkdir(parents=True, exist_ok=True)
        (project / name).write_text("true values")
    stranger = project.with_name("another-database") / "results/kept"
    stranger.parent.mkdir(parents=True)
    stranger.write_text("not ours")

    running.api_process.start()
    running.wait_for_api()
    eventually(lambda: not running.stored_files("orphan"))
    assert running.api.ended(job)["status"] == "succeeded"
    assert running.api.get("/v1/datasets").json()["items"] == datasets
    assert stranger.exists()


@pytest.fixture
def small_disk(tmp_path):
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", tmp_path], capture_output=True
    ).returncode:
        pytest.skip("mounting a small disk needs root")
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


@pytest.mark.parametrize("kind", ["servers", "embedded"])
def test_a_full_disk(deploy, small_disk, training, kind):
    """Embedded, the database and the broker are on the full disk too."""
    with deploy(kind, FAIRSP_HOME=small_disk, FAIRSP_STALE_SECONDS=3) as deployment:
        api = deployment.start().api
        dataset = api.sample(1_000)
        assert "is full" in problem(api.upload(sample_csv(60_000), **RAW), 507)
        job = training(deployment, dataset, steps=2_000)
        space = os.statvfs(small_disk)
        with (small_disk / "filler").open("wb", buffering=0) as filler:
            filler.write(bytes(space.f_blocks * space.f_frsize))
        eventually(
            lambda: any(
                job["id"] in line and "job ended" in line for line in deployment.logs().splitlines()
            )
        )
        (small_disk / "filler").unlink()
        ended = api.ended(job)
        assert ended["status"] == "succeeded" or "is full" in ended["error"]
        api.job(dataset)
        eventually(
            lambda: not [path for path in small_disk.glob("files/*/uploads/**/*") if path.is_file()]
        )

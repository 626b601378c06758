"""No request takes the API down, or outlives its client."""

import gzip
import io
import json
import os
import signal
import socket
import zipfile
from concurrent.futures import ThreadPoolExecutor, wait
from urllib.parse import urlsplit

import polars as pl
import pytest

from core.datasets.sample import SAMPLE_FIELDS
from tests.support.servers import eventually
from tests.support.service import KEY, Api, problem, sample_frame


@pytest.fixture(scope="module")
def deployment(deploy):
    with deploy(FAIRSP_UPLOAD_IDLE_SECONDS=2) as deployment:
        api = deployment.start().api
        deployment.dataset = api.sample(1_000)
        deployment.model_job = api.job(deployment.dataset, steps=5)
        yield deployment


def with_far_cell(rows):
    """A workbook that does not say where its sheet ends."""
    plain, far = io.BytesIO(), io.BytesIO()
    sample_frame(rows).write_excel(plain)
    cell = b'<row r="1048576"><c r="XFD1048576"><v>1</v></c></row></sheetData>'
    with zipfile.ZipFile(plain) as source, zipfile.ZipFile(far, "w", zipfile.ZIP_DEFLATED) as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name).replace(b"</sheetData>", cell))
    return far.getvalue()


def repeated_text(rows):
    file, note = io.BytesIO(), pl.Series(["x" * 100_000], dtype=pl.Categorical)
    sample_frame(rows).with_columns(note=note.gather([0] * rows)).write_parquet(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("make", "causes"),
    [
        (lambda: with_far_cell(30), {413: "last used cell"}),
        # Whether the system grants the memory that the parser asks for decides which it is.
        (lambda: with_far_cell(3_000), {422: "crashed its parser", 413: "bytes of memory"}),
        (lambda: repeated_text(40_000), {413: "Decompressed"}),
        (lambda: repeated_text(15_000), {413: "bytes of memory"}),
        (
            lambda: gzip.compress(b"[" + b'{"a":1},' * 30_000_000 + b"{}]", 1),
            {413: "bytes of memory"},
        ),
    ],
)
def test_a_file_that_is_far_larger_than_it_looks_costs_one_request(deployment, make, causes):
    response = deployment.api.predict_file(deployment.model_job, make())
    assert response.status_code in causes, response.text[:200]
    assert causes[response.status_code] in problem(response, response.status_code)
    assert (
        deployment.api.predict_file(deployment.model_job, sample_frame(20)).text.count("\n") == 21
    )


def test_such_a_file_is_refused_as_an_upload_too(deployment):
    assert "last used cell" in deployment.api.refusal(with_far_cell(30), **SAMPLE_FIELDS)
    assert "Decompressed" in deployment.api.refusal(repeated_text(40_000), **SAMPLE_FIELDS)


def test_scoring_goes_on_after_its_idle_process_is_killed(deployment):
    scorers = deployment.api_process.family()[1:]
    assert scorers
    for scorer in scorers:
        scorer.kill()
    assert deployment.api.predict_file(deployment.model_job, sample_frame(20)).is_success


def test_a_process_that_dies_as_it_is_given_a_file_is_replaced(deployment):
    scorers = deployment.api_process.family()[1:]
    for scorer in scorers:
        scorer.suspend()
    with ThreadPoolExecutor() as threads:
        scoring = threads.submit(
            deployment.api.predict_file, deployment.model_job, sample_frame(20)
        )
        assert not wait([scoring], timeout=1).done
        for scorer in scorers:
            scorer.kill()
        assert scoring.result().is_success


def test_every_list_and_mapping_of_a_request_is_bounded(deployment):
    document = deployment.api.get("/openapi.json").json()

    def unbounded(schema):
        if isinstance(schema, list):
            return [found for part in schema for found in unbounded(part)]
        if not isinstance(schema, dict):
            return []
        if "$ref" in schema:
            return unbounded(document["components"]["schemas"][schema["$ref"].split("/")[-1]])
        is_open = schema.get("type") == "array" or schema.get("additionalProperties")
        is_bounded = schema.keys() & {"maxItems", "maxProperties"}
        inner = unbounded(list(schema.values()))
        return [schema, *inner] if is_open and not is_bounded else inner

    operations = [operation for path in document["paths"].values() for operation in path.values()]
    bodies = [operation["requestBody"] for operation in operations if "requestBody" in operation]
    assert bodies
    assert not unbounded(bodies)
    response = deployment.api.submit(deployment.dataset, "experiments", methods=[{}] * 1_000_000)
    assert "methods: List should have at most" in problem(response, 422)
    response = deployment.api.submit(
        deployment.dataset, **dict.fromkeys(map(str, range(100_000)), 1)
    )
    assert "most of them are unknown" in problem(response, 422)


def send(deployment, head, body=b""):
    address = urlsplit(deployment.url)
    connection = socket.create_connection((address.hostname, address.port), timeout=60)
    connection.sendall(f"{head}\r\nHost: t\r\nAuthorization: Bearer {KEY}\r\n\r\n".encode() + body)
    return connection


def test_a_stalled_upload_times_out(deployment):
    head = "POST /v1/datasets HTTP/1.1\r\nContent-Type: multipart/form-data; boundary=x\r\n"
    with send(deployment, head + "Content-Length: 1000", b"--x\r\n") as connection:
        answer = connection.makefile("rb").read()
    assert answer.startswith(b"HTTP/1.1 408")
    assert b"FAIRSP_UPLOAD_IDLE_SECONDS" in answer


def test_a_wait_ends_when_its_client_leaves(deployment):
    job = deployment.api.submit(deployment.dataset, steps=100_000).json()
    head = f"GET /v1/jobs/{job['id']}?wait=60 HTTP/1.1\r\nX-Request-ID: leaver"
    connections = [send(deployment, head) for _ in range(200)]
    for connection in connections:
        connection.close()
    eventually(lambda: deployment.api_process.output().count('"leaver"') == 200)
    deployment.api.post(f"/v1/jobs/{job['id']}/cancel")


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
def test_stopping_answers_the_calls_that_wait_and_hands_the_job_back(deploy, kill):
    with deploy() as deployment, ThreadPoolExecutor() as threads:
        api = deployment.start_api("--concurrency", 1, command="serve")
        serve, dataset = deployment.api_process, api.sample(1_000)
        waiting = threads.submit(Api(deployment.url).submit, dataset, wait=60, steps=100_000)
        eventually(lambda: "adversarial training" in api.get("/v1/jobs").text)
        family = serve.family()
        kill(serve.popen.pid, signal.SIGTERM)
        assert (waiting.result().status_code, serve.popen.wait()) == (202, 0)
        assert not any(member.is_running() for member in family)
        lines = [json.loads(line) for line in serve.output().splitlines() if "outcome" in line]
        assert lines[-1]["outcome"] == "handed back"

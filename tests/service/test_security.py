"""Walk the OpenAPI document: every route needs a key, and keeps projects apart."""

import subprocess

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from core.datasets.sample import SAMPLE_FIELDS, sample_csv
from tests.support.servers import eventually
from tests.support.service import FAIRSP, KEY, Api, problem, sample_frame


@pytest.fixture(scope="module")
def operations(api):
    paths = api.get("/openapi.json").json()["paths"]
    found = [
        (method, path, operation) for path in paths for method, operation in paths[path].items()
    ]
    assert {path for _, path, o in found if "security" not in o} == {
        "/healthz",
        "/readyz",
        "/sample.csv",
    }
    guarded = [entry for entry in found if "security" in entry[2]]
    assert guarded
    return guarded


def examples(operation):
    """Each way of calling the operation that the document shows."""
    content = operation.get("requestBody", {}).get("content", {})
    if "multipart/form-data" in content:
        fields = SAMPLE_FIELDS if operation["operationId"] == "create_dataset" else {}
        return [{"data": fields, "files": {"file": sample_csv()}}]
    shown = content.get("application/json", {}).get("examples", {})
    return [{"json": dict(example["value"])} for example in shown.values()] or [{}]


def is_refused_as_expired(link):
    response = httpx.get(link)
    return response.status_code == 401 and "link has expired" in response.text


def test_every_route_refuses_a_missing_wrong_or_revoked_key(service, operations, model_job, ids):
    key = service.run("keys", "create", "--name", "short-lived").stdout.strip()
    revoked = Api(service.url, key)
    link = revoked.read(model_job)["report_url"]
    assert httpx.get(link).status_code == 200
    key_id = next(
        line.split()[0]
        for line in service.run("keys", "list").stdout.splitlines()
        if "short-lived" in line
    )
    assert service.run("keys", "revoke", key_id).returncode == 0
    for client, cause in (
        (httpx.Client(base_url=service.url), "Send an API key"),
        (Api(service.url, "wrong"), "unknown or revoked"),
        (revoked, "unknown or revoked"),
    ):
        for method, path, operation in operations:
            url = path.format(**ids)
            assert cause in problem(client.request(method, url, **examples(operation)[0]), 401)
    assert is_refused_as_expired(link)


def test_another_projects_ids_are_not_found(service, operations, model_job, ids):
    outsider = service.new_project("outsider")
    assert service.api.predict(model_job, sample_frame(1).to_dicts()).is_success  # Fills the cache.
    tried = 0
    for method, path, operation in operations:
        for call in examples(operation):
            body = call.get("json", {})
            body |= {name: ids[name] for name in ids.keys() & body.keys()}
            if "{" in path or ids.keys() & body.keys():
                assert "in this project" in problem(
                    outsider.request(method, path.format(**ids), **call), 404
                )
                tried += 1
    assert tried >= 18
    assert (
        outsider.get("/v1/jobs").json()["items"]
        == outsider.get("/v1/datasets").json()["items"]
        == []
    )
    for name in ("dataset_id", "monitor_id"):
        assert "in this project" in problem(outsider.upload(sample_frame(100), like=ids[name]), 404)
    audit = outsider.submit(outsider.sample(100), "audits", job_id=model_job["id"])
    assert "There is no job" in problem(audit, 404)
    assert service.api.read(model_job)["status"] == "succeeded"


def test_every_example_runs_as_it_stands(service, operations):
    api = service.new_project("examples")
    api.job(api.ended(api.post("/v1/datasets/sample"), "datasets"))
    latest = dict.fromkeys(("job_id", "dataset_id", "monitor_id"), "latest")
    for method, path, operation in operations:
        if method == "delete":
            continue
        for call in examples(operation):
            response = api.request(method, path.format(**latest), **call)
            assert response.is_success, (path, response.text)
            if response.status_code == 202:
                ended = api.ended(response, "datasets" if "datasets" in path else "jobs")
                assert ended["status"] in ("ready", "succeeded"), ended["error"]


def test_the_access_log_says_which_key_did_what(service, model_job):
    api = service.new_project("logged")
    key_id = service.run("keys", "list").stdout.splitlines()[-1].split()[0]
    dataset = api.sample(100)
    link = service.api.read(model_job)["report_url"]
    httpx.get(link).raise_for_status()
    api.get(f"/v1/datasets/{dataset['id']}")
    request_id = api.delete(f"/v1/datasets/{dataset['id']}").headers["X-Request-ID"]
    eventually(lambda: request_id in service.logs())
    lines = [line for line in service.log_records() if dataset["id"] in line.values()]
    assert [(line["action"], line["key_id"]) for line in lines if "action" in line] == [
        (action, key_id) for action in ("create", "read", "erase")
    ]
    assert any(line.get("job_id") == dataset["id"] for line in lines)
    assert KEY not in service.logs()
    assert link.rpartition("/")[2] not in service.logs()


def test_metrics_show_a_project_its_own_jobs(service, model_job):
    api = service.new_project("measured")
    api.ended(api.submit(api.sample(300), learning_rate=1e12))

    def read(client):
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {
            (s.name, s.labels.get("kind")): s.value for family in families for s in family.samples
        }

    project, everyone = read(api), read(service.api)
    assert (project["fairsp_jobs_failed", "train"], project["fairsp_jobs_succeeded", "train"]) == (
        1,
        0,
    )
    assert (
        project["fairsp_queue_depth", "train"],
        project["fairsp_job_duration_seconds_count", "prepare"],
    ) == (0, 1)
    assert everyone["fairsp_job_duration_seconds_sum", "train"] > 0
    assert everyone["fairsp_request_duration_seconds_count", None] >= 1


def test_quotas_and_link_expiry(deploy):
    limits = {
        "FAIRSP_MAX_QUEUED_JOBS": 2,
        "FAIRSP_MAX_STORED_BYTES": 100_000,
        "FAIRSP_LINK_SECONDS": 1,
    }
    with deploy(**limits) as deployment:
        api = deployment.start().api
        dataset = api.sample(1_000)
        link = api.job(dataset, steps=1)["report_url"]
        assert "100,000 stored bytes" in problem(
            api.upload(sample_frame(1_300), **SAMPLE_FIELDS), 413
        )
        assert not deployment.stored_files("uploads")
        deployment.worker.terminate()
        answers = [api.submit(dataset) for _ in range(3)]
        assert "limit of 2 unfinished jobs" in problem(answers[2], 429)
        assert (
            deployment.new_project("other")
            .upload(sample_frame(100), wait=0, **SAMPLE_FIELDS)
            .is_success
        )
        api.post(f"/v1/jobs/{answers[0].json()['id']}/cancel")
        assert api.submit(dataset).status_code == 202
        eventually(lambda: is_refused_as_expired(link))


@pytest.mark.parametrize("kind", ["embedded", "servers"])
def test_schemathesis_finds_no_crash_and_no_broken_schema(deploy, kind):
    with deploy(kind, FAIRSP_JOB_SECONDS=20) as deployment:
        api = deployment.start().api
        api.monitor(api.job(api.sample(500)))
        deployment.worker.kill()
        (deployment.folder / "schemathesis.toml").write_text('[parameters]\n"query.wait" = 0\n')
        checks = "not_a_server_error,status_code_conformance,"
        checks += "content_type_conformance,response_schema_conformance"
        result = subprocess.run(
            [
                *(FAIRSP.with_name("schemathesis"), "run", f"{deployment.url}/openapi.json"),
                *("--header", f"Authorization: Bearer {KEY}", "--checks", checks),
                *("--phases", "examples,fuzzing", "--max-examples", "25", "--seed", "1"),
            ],
            cwd=deployment.folder,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stdout[-6_000:]
        records = deployment.log_records()
        assert any(record["level"] == "INFO" for record in records)
        assert [record for record in records if record["level"] == "ERROR"] == []

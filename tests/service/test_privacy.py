"""The promises of docs/privacy.md that need the whole service."""

import os
import subprocess
import sys

import httpx
import numpy as np
import polars as pl

from core.datasets.sample import SAMPLE_FIELDS
from tests.support.servers import Redis, program
from tests.support.service import problem, sample_frame

RAW = SAMPLE_FIELDS | {"mode": "raw", "epsilon": 2}
PRIVATE = {"method": "dp_margin", "public_schema": "observed"}


def stored_answers(deployment, dataset):
    (path,) = deployment.stored_files(dataset["id"])
    table = pl.read_parquet(path)
    return table.sort(table.columns)["reported_0"].to_list()


def test_uploads_of_the_same_rows_share_one_draw_even_in_a_race(each_service):
    api, table = each_service.new_project("race"), sample_frame(30_000)
    started = [api.upload(table.sample(fraction=1, shuffle=True), wait=0, **RAW) for _ in range(3)]
    datasets = [api.ended(response, "datasets") for response in started]
    first, *others = (stored_answers(each_service, dataset) for dataset in datasets)
    assert others == [first, first]
    assert ["reused" in " ".join(d["warnings"]) for d in datasets] == [False, True, True]
    assert 0 < datasets[0]["exposure"]["errors_removed"] < 0.75

    stranger = each_service.new_project("stranger").dataset(table, **RAW)
    assert stored_answers(each_service, stranger) != first
    assert "total epsilon of 3 " in api.refusal(table, **RAW | {"epsilon": 1})
    assert not each_service.stored_files("uploads")


def test_they_share_one_ledger_which_outlasts_the_first(each_service):
    api, table = each_service.new_project("ledger"), sample_frame(2_000)
    first = api.dataset(table, **RAW, model_budget=2.5)
    api.job(first, **PRIVATE)
    second = api.dataset(table, **RAW, model_budget=100, redraw=True)
    assert (second["ledger"]["model_budget"], second["ledger"]["epsilon_spent"]) == (2.5, 1)
    api.job(second, **PRIVATE)
    assert "0.5 is left" in problem(api.submit(first, **PRIVATE), 409)
    api.delete(f"/v1/datasets/{first['id']}").raise_for_status()
    assert "0.5 is left" in problem(api.submit(api.dataset(table, **RAW), **PRIVATE), 409)


def test_each_role_can_call_only_its_own_routes(service, model_job, ids):
    paths = service.api.get("/openapi.json").json()["paths"]
    allowed = {}
    for role in ("read", "predict"):
        key = service.run("keys", "create", "--role", role).stdout.strip()
        client = httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {key}"})
        allowed[role] = set()
        for path, operations in paths.items():
            for method, operation in operations.items():
                answer = client.request(method, path.format(**ids))
                if answer.status_code == 403:
                    assert f"This key has the role {role}" in problem(answer, 403)
                elif "security" in operation:
                    allowed[role].add(operation["operationId"])
    assert allowed["predict"] == {"predict", "predict_file"}
    assert allowed["read"] == {
        *("list_datasets", "read_dataset", "list_jobs", "read_job", "read_metrics"),
        *("read_report", "read_report_page", "read_report_table"),
        *("list_monitors", "read_monitor", "read_monitor_page"),
    }
    rows = {"rows": sample_frame(1).to_dicts()}
    assert client.post(f"/v1/jobs/{model_job['id']}/predict", json=rows).is_success
    assert "needs admin or read" in problem(client.get("/v1/jobs"), 403)
    assert service.run("keys", "list").stdout.endswith("\tpredict\n")


def test_an_identifier_is_refused_as_a_prediction_at_once(api):
    table = sample_frame(500).with_columns(applicant_id=np.arange(1_000, 1_500))
    dataset = api.dataset(table, mode="clean", sensitive="sex")
    probe = api.submit(dataset, "audits", prediction_column="applicant_id", threshold=1_200)
    assert "is an identifier" in problem(probe, 422)


def test_an_erased_datasets_group_names_are_in_no_file(service):
    def holders():
        files = (path for path in service.home.rglob("*") if path.is_file())
        return [path.name for path in files if b"Wrenish" in path.read_bytes()]

    table = sample_frame(400).with_columns(sex=pl.Series(["Wrenish", "Larkish"] * 200))
    dataset = service.api.dataset(table, **RAW)
    assert holders()
    service.api.delete(f"/v1/datasets/{dataset['id']}").raise_for_status()
    assert not holders()


def test_onnxruntime_is_told_to_keep_quiet_before_it_loads():
    watch = """
import os, sys
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ["ORT_DISABLE_TELEMETRY"])
sys.addaudithook(watch)
import MODULE
"""
    environment = os.environ | {"ORT_DISABLE_TELEMETRY": "0"}
    for module in ("app.api.main", "worker.runner"):
        command = [sys.executable, "-c", watch.replace("MODULE", module)]
        assert subprocess.check_output(command, env=environment, text=True).split()[0] == "1"


def test_a_redis_certificate_is_checked(deploy, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    make = [
        program("openssl"),
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=test",
    ]
    make += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", certificate, "-keyout", key]
    subprocess.run(make, check=True, capture_output=True)
    with Redis(tls=(certificate, key)) as server, deploy() as deployment:
        url = f"rediss://127.0.0.1:{server.tls_port}/0"
        deployment.run("migrate")
        assert "certificate verify failed" in deployment.run("check", FAIRSP_BROKER_URL=url).stderr
        trusting = f"{url}?ssl_ca_certs={certificate}"
        assert deployment.run("check", FAIRSP_BROKER_URL=trusting).returncode == 0
        other_name = trusting.replace("127.0.0.1", "localhost")
        assert "mismatch" in deployment.run("check", FAIRSP_BROKER_URL=other_name).stderr

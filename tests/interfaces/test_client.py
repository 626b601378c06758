"""The Python client, against the service."""

import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pandas as pd
import polars as pl
import pytest

from fairsp import Client, FailedError, RefusedError, UnreachableError
from tests.support.servers import ROOT
from tests.support.service import KEY, problem, sample_frame

FIELDS = {"mode": "clean", "sensitive": "sex", "label": "approved", "exclude": ["vendor_score"]}
AUDIT = {"prediction_column": "vendor_score", "threshold": np.int64(660)}


@pytest.fixture(scope="module")
def client(service):
    printed_key = service.run("keys", "create", "--project", "notebook").stdout
    with Client(service.url, printed_key) as client:
        yield client


def as_pandas(table):
    return pd.DataFrame(table.to_dict(as_series=False))


def test_pandas_polars_and_a_path_give_the_same_report(client, tmp_path):
    table = sample_frame(2_000)
    table.write_csv(tmp_path / "loans.csv")
    frame = (
        as_pandas(table)
        .astype({"home": "category", "age": "Int64"})
        .assign(day=pd.Timestamp("2024-03-01"))
    )
    pools = {"region": {"far": ["north", "east"]}}
    fields = FIELDS | {"sensitive": ["sex", "region"], "merge_groups": pools}
    datasets = [
        client.upload(source, **fields) for source in (frame, table.lazy(), tmp_path / "loans.csv")
    ]
    reports = [client.audit(dataset, **AUDIT, max_gap=0.01).report for dataset in datasets]
    assert reports[0].groups == reports[1].groups == reports[2].groups
    assert (reports[0].verdict, datasets[2].file_name) == ("not_met", "loans.csv")
    assert isinstance(reports[0].table(), pd.DataFrame)
    assert reports[1].table()["selection_rate"].to_list() == [
        group.selection_rate.value for group in reports[1].groups
    ]
    assert reports[1].table()["calibration_error"].dtype == pl.Float64
    assert "Impact ratio" in reports[0]._repr_html_()
    assert [job.gap for job in client.jobs(name="LOANS.", verdict="not_met")] == [
        reports[2].gaps.demographic_parity
    ]
    assert len(list(client.datasets(limit=1, mode="clean", status="ready"))) == 3
    assert not list(client.jobs(kind="experiment"))
    assert client.get_dataset(datasets[2].id).file_name == "loans.csv"
    assert client.get_job("latest").report.groups == reports[2].groups


def test_predictions_line_up_with_their_rows(service, client):
    model = client.train(client.upload(sample_frame(2_000), **FIELDS), max_gap=0.05)
    frame = as_pandas(sample_frame(50)).set_axis(range(100, 50, -1))
    frame.loc[90] = None
    with pytest.warns(UserWarning, match="missing"):
        found = model.predict(frame, reasons=2)
    key = service.new_key("notebook", "predict")
    alone = Client(service.url, key).get_model("latest").predict(sample_frame(50).tail(1))
    assert found.index.equals(frame.index)
    assert list(found.columns[:3]) == ["label", "score", "probability"]
    assert isinstance(alone, pl.DataFrame)
    assert found.loc[51, "score"] == pytest.approx(alone["score"][0])

    monitor = client.monitor(model, name="Loans")
    monitor.add(sample_frame(3_000), name="May", date="2026-05-31")
    assert [batch.name for batch in monitor.batches] == ["May"]
    assert monitor.withdraw(monitor.batches[0].id).batch_count == 0


def test_errors_carry_the_services_message(client, unreachable_url):
    table = sample_frame(200)
    with pytest.raises(
        FailedError, match=r"no column 'gender'.*The columns are 'applicant_id', 'age'"
    ):
        client.upload(table, **FIELDS | {"sensitive": "gender"})
    with pytest.raises(FailedError, match="The columns are 'applicant_id', 'age'"):
        client.upload(table, mode="clean", sensitive="gender")
    with pytest.raises(RefusedError, match=r"2 points is 0\.02") as refusal:
        client.train("latest", max_gap=2)
    assert refusal.value.status == 422
    with pytest.raises(UnreachableError, match="FAIRSP_URL"):
        Client(unreachable_url, KEY).plan(rows=1)


def test_messages_say_what_to_change(api):
    broken = api.post("/v1/jobs", content='{"a": 1,}', headers={"Content-Type": "application/json"})
    assert "at character" in problem(broken, 422)
    assert "takes an id, and not `latest`" in problem(api.delete("/v1/jobs/latest"), 404)
    headless = sample_frame(200).select("sex", "home").write_csv(include_header=False).encode()
    refusal = api.refusal(headless, mode="clean", sensitive="sex")
    assert "No header row names the columns 'sex'" in refusal
    assert "male" not in refusal


def test_a_lost_answer_is_tried_again_and_creates_nothing_twice(service):
    api, posts = service.new_project("flaky"), []

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            answer = httpx.request(
                self.command,
                service.url + self.path,
                headers=dict(self.headers),
                content=body,
                timeout=60,
            )
            if self.command == "POST":
                posts.append(self.path)
                if posts.count(self.path) == 1:
                    return  # The work was accepted, and the client hears nothing.
            self.send_response(answer.status_code)
            self.end_headers()
            self.wfile.write(answer.content)

        def log_message(self, *_):
            pass

        do_GET = do_POST = forward  # noqa: N815

    with ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        client = Client(
            f"http://127.0.0.1:{proxy.server_port}", api.headers["Authorization"].split()[1]
        )
        client.audit(client.upload(sample_frame(200), **FIELDS), **AUDIT)
        proxy.shutdown()
    assert posts == ["/v1/datasets"] * 2 + ["/v1/audits"] * 2
    assert [len(api.get(f"/v1/{kind}").json()["items"]) for kind in ("datasets", "jobs")] == [1, 1]


def test_the_client_installs_alone(service, tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", tmp_path]
    subprocess.run([*pip, "--constraint", ROOT / "constraints.txt", ROOT / "client"], check=True)
    code = f"from fairsp import Client; print(next(Client({service.url!r}, {KEY!r}).jobs(), ''))"
    subprocess.run([sys.executable, "-S", "-c", code], cwd=tmp_path, check=True)
    assert not {"torch", "core", "numpy"} & {path.name for path in tmp_path.iterdir()}

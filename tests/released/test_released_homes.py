"""What each release stored opens, whole. `freeze.py` made the archives, at that release."""

import io
import json
import subprocess
import tarfile
from pathlib import Path

import polars as pl
import pytest

from tests.support.servers import program
from tests.support.service import Api, problem

ARCHIVES = sorted(Path(__file__).parent.glob("0.1.0-*.tar.xz"))
FIGURES = (
    *("gaps", "naive_gaps", "true_gaps", "groups", "by_attribute"),
    *("lowest_impact_ratio", "performance", "unknown", "disclosed"),
)


@pytest.fixture(scope="module", params=ARCHIVES, ids=lambda archive: archive.name)
def home(request, deploy):
    """A client of today's service on the old home, and what the old service answered."""
    kind = "servers" if "servers" in request.param.name else "embedded"
    with deploy(kind) as deployment:
        with tarfile.open(request.param) as archive:
            archive.extractall(deployment.home, filter="data")
        if kind == "servers":
            url = deployment.environment["FAIRSP_DATABASE_URL"].replace("+psycopg", "")
            restore = [program("psql"), "--quiet", "--file", deployment.home / "fairsp.sql", url]
            subprocess.run(restore, check=True, capture_output=True)
        answers = json.loads((deployment.home / "answers.json").read_text())
        yield Api(deployment.start().url, answers["key"]), answers


def assert_holds(new, old, where=""):
    """`new` has all that `old` has. It may have more fields."""
    if isinstance(old, dict):
        for name in old:
            assert_holds(new[name], old[name], f"{where}.{name}")
    elif isinstance(old, list):
        assert len(new) == len(old), where
        for place, (own, theirs) in enumerate(zip(new, old, strict=True)):
            assert_holds(own, theirs, f"{where}[{place}]")
    else:
        assert new == (pytest.approx(old, abs=1e-9) if isinstance(old, float) else old), where


def test_datasets_jobs_and_reports_read_as_they_did(home):
    api, old = home
    for dataset in old["datasets"].values():
        assert_holds(api.get(f"/v1/datasets/{dataset['id']}").json(), dataset)
    for name, job in old["jobs"].items():
        assert_holds(api.read(job) | {"report_url": None}, job, name)
        assert_holds(api.report(job), old["reports"][name], name)
        page = api.get(f"/v1/jobs/{job['id']}/report.html").raise_for_status().text
        assert "<svg" in page
        table, old_table = (
            pl.read_csv(io.StringIO(text))
            for text in (api.get(f"/v1/jobs/{job['id']}/report.csv").text, old["tables"][name])
        )
        assert table[old_table.columns].equals(old_table), name


def test_each_kind_of_model_gives_the_same_predictions(home):
    api, old = home
    assert len(old["predictions"]) == 5
    for name, expected in old["predictions"].items():
        job = old["jobs"][name]
        from_rows = api.predict(job, old["rows"]).json()["predictions"]
        from_file = pl.read_csv(api.predict_file(job, pl.DataFrame(old["rows"])).content).to_dicts()
        for found in (from_rows, from_file):
            assert [p["label"] for p in found] == [p["label"] for p in expected], name
            assert [p["score"] for p in found] == pytest.approx([p["score"] for p in expected])
            assert {p["probability"] for p in found} == {None}
        assert "retrained" in problem(
            api.predict_file(job, pl.DataFrame(old["rows"]), reasons=4), 409
        )


def test_audits_of_the_old_rows_give_the_same_figures(home):
    api, old = home
    for name, job in old["jobs"].items():
        if job["kind"] == "audit" and name not in ("audit of raw", "audit of a model"):
            again = api.report(api.ended(api.post("/v1/audits", json=job["request"])))
            assert_holds(again, {part: old["reports"][name][part] for part in FIGURES}, name)


def test_an_audit_that_was_wrong_is_now_asked_about_and_keeps_its_rates(home):
    """Its positive label is "no", and its high scores mean "yes". It also waited in the queue."""
    api, old = home
    assert "higher_score_means" in api.ended(old["waiting_job"])["error"]
    request = old["jobs"]["audit of raw"]["request"] | {"higher_score_means": "no"}
    again = api.report(api.ended(api.post("/v1/audits", json=request)))
    before = old["reports"]["audit of raw"]
    assert_holds(again, {part: before[part] for part in ("groups", "performance", "disclosed")})


def test_an_old_model_is_audited_on_old_rows_that_hold_its_inputs(home):
    api, old = home
    model = {"job_id": old["jobs"]["trees"]["id"]}
    assert api.audited(old["datasets"]["simulate"], **model)["performance"]["accuracy"] > 0.7
    merged = api.ended(api.submit(old["datasets"]["clean"], "audits", **model))
    assert "only its merged groups" in merged["error"]


def test_the_old_rows_train_as_they_did(home):
    """Single-precision training differs a little between processors, so these are not exact."""
    api, old = home
    for name in ("network", "vanilla", "trees"):
        again = api.report(api.ended(api.post("/v1/jobs", json=old["jobs"][name]["request"])))
        before = old["reports"][name]
        assert again["run"]["measured_rows"] == before["run"]["measured_rows"]
        del again["performance"]["selection_rate"]
        assert again["performance"] == pytest.approx(before["performance"], abs=0.04)
    for name in ("linear", "kernel", "experiment"):
        route = "experiments" if name == "experiment" else "jobs"
        again = api.ended(api.post(f"/v1/{route}", json=old["jobs"][name]["request"]))
        assert again["status"] == "succeeded", again["error"]


def test_an_upload_that_waited_through_the_upgrade_is_read(home):
    api, old = home
    dataset = api.ended(old["waiting_upload"], "datasets")
    assert (dataset["status"], dataset["groups"]) == ("ready", old["datasets"]["clean"]["groups"])

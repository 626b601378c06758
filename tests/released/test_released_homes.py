"""What each release stored opens, whole. `freeze.py` made the archives, at that release."""

import io
import json
import subprocess
import tarfile
from pathlib import Path

import polars as pl
import pytest

from tests.support.servers import program
from tests.support.service import Api

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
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


def test_audits_of_the_old_rows_give_the_same_figures(home):
    api, old = home
    for name, job in old["jobs"].items():
        if job["kind"] == "audit":
            again = api.report(api.ended(api.post("/v1/audits", json=job["request"])))
            assert_holds(again, {part: old["reports"][name][part] for part in FIGURES}, name)


def test_the_old_rows_train_as_they_did(home):
    """Single-precision training differs a little between processors, so these are not exact."""
    api, old = home
    for name in ("network", "vanilla", "trees"):
        again = api.report(api.ended(api.post("/v1/jobs", json=old["jobs"][name]["request"])))
        before = old["reports"][name]
        assert again["run"]["measured_rows"] == before["run"]["measured_rows"]
        assert again["performance"] == pytest.approx(before["performance"], abs=0.04)
    for name in ("linear", "kernel", "experiment"):
        route = "experiments" if name == "experiment" else "jobs"
        again = api.ended(api.post(f"/v1/{route}", json=old["jobs"][name]["request"]))
        assert again["status"] == "succeeded", again["error"]


def test_work_that_waited_through_the_upgrade_is_done(home):
    api, old = home
    dataset = api.ended(old["waiting_upload"], "datasets")
    assert (dataset["status"], dataset["groups"]) == ("ready", old["datasets"]["clean"]["groups"])
    report = api.report(api.ended(old["waiting_job"]))
    assert_holds(report["gaps"], old["reports"]["audit of raw"]["gaps"])

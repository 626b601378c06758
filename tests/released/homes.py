"""The checks that every release's home must pass, to show that what it stored opens whole.

A home is a deployment's database and files. `freeze.py` archived one at each release, with what
the service then answered. Each release's test file inherits these checks and adds its own. So an
archive is deployed once, even when the files are shared among processes.
"""

import html
import io

import polars as pl
import pytest

ROUTES = {"train": "/v1/jobs", "audit": "/v1/audits", "experiment": "/v1/experiments"}


def assert_holds(new, old, where="", tolerance=1e-9):
    """Assert that `new` has all that `old` has. It may have more fields."""
    if isinstance(old, dict):
        assert isinstance(new, dict), where
        assert old.keys() <= new.keys(), where
        for name in old:
            assert_holds(new[name], old[name], f"{where}.{name}", tolerance)
    elif isinstance(old, list):
        assert isinstance(new, list), where
        assert len(new) == len(old), where
        for index, (new_item, old_item) in enumerate(zip(new, old, strict=True)):
            assert_holds(new_item, old_item, f"{where}[{index}]", tolerance)
    else:
        assert new == (pytest.approx(old, abs=tolerance) if isinstance(old, float) else old), where


def run_again(api, job, **changes):
    """Submit an old job's request again, and return the new report."""
    again = api.ended(api.post(f"{ROUTES[job['kind']]}?wait=60", json=job["request"] | changes))
    assert again["status"] == "succeeded", again["error"]
    return api.report(again)


class EveryRelease:
    """The first test must run first, because training again spends a dataset's privacy budget."""

    MODELS: set[str]
    """The names of the jobs that trained a model."""

    def test_datasets_jobs_and_reports_read_as_they_did(self, home):
        api, old = home
        assert len(old["datasets"]) >= 4
        for name, dataset in old["datasets"].items():
            assert_holds(api.get(f"/v1/datasets/{dataset['id']}").json(), dataset, name)
        assert {job["kind"] for job in old["jobs"].values()} == ROUTES.keys()
        for name, job in old["jobs"].items():
            assert_holds(api.read(job) | {"report_url": None}, job, name)
            assert_holds(api.report(job), old["reports"][name], name)

    def test_tables_and_pages_show_the_stored_reports(self, home):
        api, old = home
        for name, job in old["jobs"].items():
            path = f"/v1/jobs/{job['id']}/report"
            table = pl.read_csv(api.get(f"{path}.csv").raise_for_status().content)
            old_table = pl.read_csv(io.StringIO(old["tables"][name]))
            assert table[old_table.columns].equals(old_table), name

            page = html.unescape(api.get(f"{path}.html").raise_for_status().text)
            assert "<svg" in page, name
            report = old["reports"][name]
            group_names = [group["name"] for group in report.get("groups", [])]
            for text in (*group_names, *report["warnings"]):
                assert text in page, name

    def test_each_model_gives_the_same_predictions(self, home):
        """Scores are in single precision."""
        api, old = home
        assert old["predictions"].keys() == self.MODELS
        for name, expected in old["predictions"].items():
            job = old["jobs"][name]
            from_rows = api.predict(job, old["rows"]).raise_for_status().json()["predictions"]
            file = api.predict_file(job, pl.DataFrame(old["rows"])).raise_for_status().content
            assert_holds(from_rows, expected, name, tolerance=1e-6)
            assert_holds(pl.read_csv(file).to_dicts(), expected, name, tolerance=1e-6)

    def test_the_old_rows_train_as_they_did(self, home):
        """Single-precision training differs a little between processors, so this is not exact."""
        api, old = home
        for name in sorted(self.MODELS):
            again, before = run_again(api, old["jobs"][name]), old["reports"][name]
            for count in ("training_rows", "measured_rows"):
                assert again["run"][count] == before["run"][count], name
            if before["model_privacy"] is None:  # A private model draws fresh noise each time.
                assert_holds(again["performance"], before["performance"], name, tolerance=0.04)

    def test_the_experiment_runs_again(self, home):
        api, old = home
        again, before = run_again(api, old["jobs"]["experiment"]), old["reports"]["experiment"]
        assert again["failed_runs"] == before["failed_runs"]
        assert len(again["cells"]) == len(before["cells"]) > 0

    def test_an_upload_that_waited_through_the_upgrade_is_read(self, home):
        api, old = home
        dataset = api.ended(old["waiting_upload"], "datasets")
        assert dataset["status"] == "ready", dataset["error"]
        assert dataset["groups"] == old["datasets"]["clean"]["groups"]

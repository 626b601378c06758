"""What release 0.2.0 stored opens whole, on SQLite and Postgres."""

import html

import polars as pl
import pytest

from tests.released.homes import EveryRelease, assert_holds, run_again
from tests.support.service import sample_frame

RELEASE = "0.2.0"


def without_version(report):
    return report | {"run": {k: v for k, v in report["run"].items() if k != "version"}}


class TestHome(EveryRelease):
    MODELS = {"network", "vanilla", "trees", "linear", "kernel", "search", "weighted trees"}

    def test_a_model_gives_the_same_reasons(self, home):
        api, old = home
        assert any(prediction["reasons"] for prediction in old["explained"]["predictions"])
        path = f"/v1/jobs/{old['jobs']['search']['id']}/predict"
        explained = api.post(path, json={"rows": old["rows"], "reasons": 3}).raise_for_status()
        assert_holds(explained.json(), old["explained"], tolerance=1e-6)

    def test_each_audit_gives_its_whole_report_again(self, home):
        api, old = home
        audits = {name: job for name, job in old["jobs"].items() if job["kind"] == "audit"}
        assert len(audits) == 12
        for name, job in audits.items():
            assert_holds(run_again(api, job), without_version(old["reports"][name]), name)

    def test_an_audit_that_waited_through_the_upgrade_gives_the_report_of_its_twin(self, home):
        api, old = home
        job = api.ended(old["waiting_job"])
        assert job["status"] == "succeeded", job["error"]
        assert_holds(api.report(job), without_version(old["reports"]["audit of joint"]))

    @pytest.mark.parametrize(
        ("name", "open_alarms"), [("column", {"drift", "limit"}), ("model", {"drift"})]
    )
    def test_a_monitor_reads_as_it_did_and_takes_another_batch(self, home, name, open_alarms):
        api, old = home
        before = old["monitors"][name]
        assert_holds(api.watched(before) | {"report_url": None}, before)
        page = api.get(f"/v1/monitors/{before['id']}/report.html").raise_for_status().text
        assert all(alarm["message"] in html.unescape(page) for alarm in before["alarms"])

        batch = sample_frame(4_800).tail(1_200).with_columns(applied=pl.date(2024, 1, 1), told=True)
        job = api.add_batch(before, batch, "Month 4", "2024-04-28", epsilon=4)
        assert job["status"] == "succeeded", job["error"]
        after = api.watched(before)
        assert_holds(after["batches"][:3], before["batches"])
        assert (after["batch_count"], after["pooled"]["batches"]) == (4, 4)
        assert after["batches"][3]["gap"] == api.report(job)["gaps"]["demographic_parity"]
        assert {a["kind"] for a in after["alarms"] if a["status"] == "open"} == open_alarms

        # The batches are of one size, so the new one has about a quarter of the weight.
        for pooled, earlier, latest in zip(
            *(part["groups"] for part in (after["pooled"], before["pooled"], after["batches"][3])),
            strict=True,
        ):
            expected = 0.75 * earlier["rate"]["value"] + 0.25 * latest["rate"]["value"]
            assert pooled["rate"]["value"] == pytest.approx(expected, abs=0.002)

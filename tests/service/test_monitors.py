"""A model in production, batch by batch, over HTTP."""

import json

import httpx
import numpy as np
import polars as pl
import pytest
from prometheus_client.parser import text_string_to_metric_families

from core.monitors.drift import FeatureProfile
from tests.support.service import problem
from tests.support.tables import biased

CLEAN = {"mode": "clean", "sensitive": "group", "label": "y", "favorable_label": "1"}


def decided(seed, gap=0.0, rows=2_000):
    table = biased(rows, seed=seed)
    chances = 0.5 + gap * ((table["group"] == "g1").to_numpy() - 0.5)
    chosen = np.random.default_rng([seed, 1]).random(rows) < chances
    return table.with_columns(chosen=chosen.astype(int))


@pytest.fixture
def monitor(api):
    """Of an outside column."""
    first = api.dataset(decided(0), exclude="chosen", **CLEAN)
    return api.monitor(
        api.job(first, "audits", prediction_column="chosen", max_gap=0.05), name="Loans"
    )


@pytest.fixture(scope="module")
def model(api):
    dataset = api.dataset(biased(8_000), **CLEAN)
    job = api.job(dataset, constraint="equal_opportunity", max_gap=0.3, method="remove_s")
    api.delete(f"/v1/datasets/{dataset['id']}")
    return job


def gauges(api, monitor):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {
        sample.name.removeprefix("fairsp_monitor_"): sample.value
        for family in families
        for sample in family.samples
        if sample.labels.get("monitor") == monitor["id"]
    }


def test_a_shift_raises_an_alarm_that_stands_until_a_restart(api, monitor):
    for week in range(1, 9):
        api.add_batch(monitor, decided(week, gap=0.12 if week > 4 else 0.0), f"week {week}")
    found = api.watched(monitor)
    (alarm,) = found["alarms"]
    assert (found["state"], alarm["kind"], alarm["group"], alarm["began"]) == (
        "alarm",
        "limit",
        "g0",
        "week 5",
    )
    assert [batch["alarm"] for batch in found["batches"]][:4] == [False] * 4
    assert found["batches"][-1]["alarm"]
    assert found["pooled"]["gap"]["low"] < 0.06 < found["pooled"]["gap"]["high"]
    assert gauges(api, monitor).items() >= {"alarm": 1, "open_alarms": 1, "batches": 8}.items()
    assert "more than 5 points below" in httpx.get(found["report_url"]).text

    assert api.watched(monitor, "acknowledge")["state"] == "alarm"
    assert gauges(api, monitor)["open_alarms"] == 0
    assert api.watched(monitor, "restart")["alarms"][0]["status"] == "closed"
    api.add_batch(monitor, decided(9))
    assert api.watched(monitor)["state"] == "ok"
    api.add_batch(monitor, decided(10, gap=0.3), "worse")
    assert [alarm["status"] for alarm in api.watched(monitor)["alarms"]] == ["open", "closed"]


def test_a_batch_counts_once_and_outlives_its_rows(api, monitor):
    table = decided(1)
    dataset = api.dataset(table, like=monitor["id"])
    job = api.add_batch(monitor, dataset, "March", "2026-03-31")
    assert api.add_batch(monitor, dataset)["id"] == job["id"]
    api.add_batch(monitor, table.reverse(), "March again")
    api.add_batch(monitor, decided(2), "February", "2026-02-28")
    before = api.watched(monitor)
    assert [batch["name"] for batch in before["batches"]] == ["February", "March"]
    assert before["batches"][1]["gap"] == api.report(job)["gaps"]["demographic_parity"]

    for batch in before["batches"]:
        api.delete(f"/v1/datasets/{batch['dataset_id']}").raise_for_status()
        api.delete(f"/v1/jobs/{batch['job_id']}").raise_for_status()
    after = api.watched(monitor)
    assert (after["batches"], after["pooled"]) == (before["batches"], before["pooled"])
    assert api.delete(f"/v1/monitors/{monitor['id']}").status_code == 204
    assert "There is no monitor" in problem(api.get(f"/v1/monitors/{monitor['id']}"), 404)


def test_a_broken_feed_is_named_and_can_be_withdrawn(api, model):
    monitor = api.monitor(model)
    assert (monitor["constraint"], monitor["limit"]) == ("equal_opportunity", 0.3)
    api.add_batch(monitor, biased(2_000, seed=1), "sound")
    assert api.watched(monitor)["state"] == "ok"
    api.add_batch(monitor, biased(2_000, seed=2).with_columns(skill=pl.col("skill") - 2), "shifted")
    failed = api.add_batch(monitor, biased(2_000, seed=3).drop("town"), "short")
    found = api.watched(monitor)
    assert {(alarm["kind"], alarm["feature"], alarm["batch"]) for alarm in found["alarms"]} >= {
        ("drift", "skill", "shifted"),
        ("selection_rate", None, "shifted"),
        ("accuracy", None, "shifted"),
        ("drift", "town", "short"),
    }
    assert (failed["status"], found["batches"][2]["error"]) == ("failed", failed["error"])
    assert "no column 'town'" in failed["error"]
    # A model's file must not hold the profile of its training rows, of which this is a field.
    assert "on_the_edge" in FeatureProfile.model_fields
    assert b"on_the_edge" not in api.model(model)

    for batch in found["batches"][1:]:
        api.delete(f"/v1/monitors/{monitor['id']}/batches/{batch['id']}").raise_for_status()
    assert (api.watched(monitor)["state"], api.watched(monitor)["alarms"]) == ("ok", [])


def test_labels_may_come_later(api, model):
    monitor, table = api.monitor(model, max_gap=0.01), biased(20_000, seed=4)
    api.add_batch(monitor, table.drop("y"), "June")
    api.add_batch(monitor, biased(500, seed=5).with_columns(y=None), "July")
    waiting = api.watched(monitor, "restart")
    assert [batch["gap"]["value"] for batch in waiting["batches"]] == [None, None]
    assert "once their labels arrive: 2" in waiting["warnings"][0]
    api.add_batch(monitor, table, "June, with outcomes")
    found = api.watched(monitor)
    assert [(batch["name"], batch["accuracy"] is None) for batch in found["batches"]] == [
        ("June", False),
        ("July", True),
    ]
    assert (found["state"], found["alarms"][0]["batch"]) == ("alarm", "June")


def test_an_audit_of_a_stored_model_takes_its_constraint_and_limit(api, model):
    batch = api.dataset(biased(1_000, seed=6), **CLEAN)
    for given, constraint, limit in (
        ({}, "equal_opportunity", 0.3),
        ({"max_gap": 0.1}, "equal_opportunity", 0.1),
        ({"min_ratio": 0.8}, "demographic_parity", 0.8),
        ({"constraint": "equalized_odds"}, "equalized_odds", None),
    ):
        report = api.audited(batch, job_id=model["id"], **given)
        assert (report["constraint"], (report["judgement"] or {}).get("limit")) == (
            constraint,
            limit,
        )


def test_like_gives_defaults_that_the_upload_can_override(api, sample):
    table = pl.read_csv(api.get("/sample.csv").content).head(300)
    again = api.dataset(table.drop("vendor_score"), like=sample["id"], mode="clean")
    assert (again["counts"]["clean"], again["label_values"]) == (300, sample["label_values"])
    assert "raw mode" in problem(api.upload(table, like=sample["id"], redraw=True), 422)
    assert "mode is required" in problem(api.upload(table, sensitive="sex"), 422)


def test_the_command_lines_exit_code_suits_a_scheduler(service, monitor):
    codes = []
    for name, gap in (("fine.csv", 0), ("unfair.csv", 0.3)):
        decided(7, gap).write_csv(service.folder / name)
        ran = service.run("monitor", "add", name, "--monitor", monitor["id"], "--check")
        codes.append(ran.returncode)
    assert codes == [0, 3]
    assert "In unfair.csv: The positive rate of 'g0'" in ran.stdout
    restarted = service.run("monitor", "restart", "--monitor", monitor["id"], "--json")
    assert json.loads(restarted.stdout)["state"] == "ok"
    withdrawals = [
        service.run("monitor", "withdraw", "unfair.csv", "--monitor", monitor["id"], "--json")
        for _ in range(2)
    ]
    assert [batch["name"] for batch in json.loads(withdrawals[0].stdout)["batches"]] == ["fine.csv"]
    assert "no batch 'unfair.csv'" in withdrawals[1].stderr
    (service.folder / "empty.csv").write_text("a,b\n")
    refused = service.run("monitor", "add", "empty.csv", "--check")
    assert (refused.returncode, "the columns 'group'" in refused.stderr) == (1, True)

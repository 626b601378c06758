import re

import httpx
import polars as pl
import pytest
from fairlearn.metrics import demographic_parity_difference, demographic_parity_ratio

from tests.support.service import problem, sample_frame

ROW = pl.int_range(pl.len())
TABLE = sample_frame(4_000).with_columns(
    said=pl.when(pl.col("vendor_score") >= 660).then(pl.lit("Yes")).otherwise(pl.lit("no")),
    action=pl.when(pl.col("vendor_score") >= 660).then(pl.lit("hire")).otherwise(pl.lit("pass")),
)
CLEAN = {"mode": "clean", "label": "approved", "sensitive": "sex"}
SCORES = {"prediction_column": "vendor_score", "threshold": 660}
SELECTED = (TABLE["vendor_score"] >= 660).to_numpy()


def test_scores_and_labels_give_the_same_audit_alone_and_in_intersection(api):
    dataset = api.dataset(TABLE, **CLEAN | {"sensitive": ["sex", "home"]})
    report = api.audited(dataset, **SCORES, min_ratio=0.8)
    for source in (
        {"prediction_column": "said"},
        {"prediction_column": "action", "positive_prediction": "hire"},
    ):
        assert api.audited(dataset, **source)["gaps"] == report["gaps"]
    for columns, part in ((["sex", "home"], report), (["home"], report["by_attribute"]["home"])):
        expected = demographic_parity_difference(
            SELECTED, SELECTED, sensitive_features=TABLE[columns].to_numpy()
        )
        assert part["gaps"]["demographic_parity"]["value"] == pytest.approx(expected)
    assert (len(report["groups"]), report["verdict"]) == (6, "not_met")
    unclear = api.ended(api.submit(dataset, "audits", prediction_column="action"))
    assert "give positive_prediction" in unclear["error"]


def test_with_no_label_there_are_selection_rates_and_ratios_of_the_favorable_outcome(api):
    dataset = api.dataset(TABLE, mode="clean", sensitive="sex", favorable_label="no")
    report = api.audited(dataset, prediction_column="said")
    expected = demographic_parity_ratio(
        SELECTED, ~SELECTED, sensitive_features=TABLE["sex"].to_numpy()
    )
    assert min(group["impact_ratio"]["value"] for group in report["groups"]) == pytest.approx(
        expected
    )
    assert report["gaps"]["equal_opportunity"]["reason"] == "The dataset has no label column."
    assert report["performance"]["accuracy"] is None


def test_a_stored_model_is_audited_on_new_data_whichever_label_is_positive(api, model_job):
    predicted = pl.read_csv(api.predict_file(model_job, TABLE).content)["label"]
    for positive in ("yes", "no"):
        report = api.audited(
            api.dataset(TABLE, **CLEAN, positive_label=positive), job_id=model_job["id"]
        )
        assert report["performance"]["accuracy"] == pytest.approx(
            (predicted == TABLE["approved"]).mean()
        )
        assert report["outcome"]["positive_is_favorable"] == (positive == "yes")
    lacking = api.submit(api.dataset(TABLE.drop("age"), **CLEAN), "audits", job_id=model_job["id"])
    assert "no column 'age'" in api.ended(lacking)["error"]


def test_unknowns_missing_predictions_and_small_cells(api):
    table = TABLE.with_columns(
        sex=pl.when(ROW < 3).then(pl.lit("other")).when(ROW >= 103).then("sex"),
        vendor_score=pl.when(ROW < 3_990).then("vendor_score"),
    )
    report = api.audited(api.dataset(table, **CLEAN), **SCORES, max_gap=0.9)
    assert report["unknown"]["count"] == 100
    assert report["unknown"]["selection_rate"]["value"] == pytest.approx(SELECTED[3:103].mean())
    assert any("left out: 10" in warning for warning in report["warnings"])
    assert (
        report["disclosed"][2]["count"] is report["disclosed"][2]["selection_rate"]["value"] is None
    )
    assert [group["small"] for group in report["groups"]] == [False, False, True]
    assert (report["verdict"], report["gaps"]["demographic_parity"]["left_out"]) == (
        "inconclusive",
        ["other"],
    )


def test_compas_false_positive_rates(api, data):
    dataset = api.dataset(
        data / "compas_scores.csv", mode="clean", label="two_year_recid", sensitive="race"
    )
    report = api.audited(dataset, prediction_column="decile_score", threshold=5)
    rates = {group["name"]: group["false_positive_rate"]["value"] for group in report["groups"]}
    assert (round(rates["African-American"], 3), round(rates["Caucasian"], 3)) == (0.423, 0.220)


HOSTILE = "<script>alert(1)</script>"


@pytest.mark.parametrize(
    ("route", "settings", "phrase"),
    [
        ("audits", SCORES | {"max_gap": 0.01}, "is not met"),
        ("jobs", {"max_gap": 0.1}, "Chosen model"),
        (
            "jobs",
            {"method": "dp_margin", "public_schema": "observed"},
            "for the data&#39;s owner only",
        ),
        (
            "experiments",
            {"methods": [{"method": "fairrf", "related_features": [HOSTILE]}], "seeds": [1]},
            "Every cell",
        ),
    ],
)
def test_the_page_stands_alone_and_keeps_users_text_as_text(api, route, settings, phrase):
    table = (
        TABLE.drop("said", "action")
        .with_columns(pl.col("sex", "approved") + HOSTILE)
        .rename({"occupation": HOSTILE})
    )
    dataset = api.dataset(
        table,
        **CLEAN | {"mode": "simulate"},
        epsilon=2,
        seed=1,
        positive_label="yes" + HOSTILE,
        name=HOSTILE,
    )
    job = api.job(dataset, route, **settings)
    page = api.get(f"/v1/jobs/{job['id']}/report.html").text
    assert phrase in page
    assert "&lt;script&gt;" in page
    assert "<svg" in page
    assert not re.search(r"<script|https?:|\b(fair|legal|compliant|nan|None)\b", page)
    assert httpx.get(job["report_url"]).status_code == 200
    assert len(pl.read_csv(api.get(f"/v1/jobs/{job['id']}/report.csv").content)) in (1, 2)


def test_an_inconclusive_page_says_how_many_rows_would_settle_it(api):
    dataset = api.dataset(TABLE, **CLEAN)
    gap = api.audited(dataset, **SCORES)["gaps"]["demographic_parity"]["value"]
    for limit, sentence in (
        (gap + 0.01, r"About 3\d,000 rows would settle it"),
        (gap, "No number of rows"),
    ):
        job = api.job(dataset, "audits", **SCORES, max_gap=limit)
        assert re.search(sentence, api.get(f"/v1/jobs/{job['id']}/report.html").text)


def test_a_plan_answers_at_once(api):
    study = {"group_shares": [0.5, 0.5], "epsilon": 50, "selection_rates": [0.3, 0.6]}
    width = api.post("/v1/plans", json=study | {"rows": 10_000}).json()["width"]
    assert width == pytest.approx(2 * 1.96 * ((0.21 + 0.24) / 5_000) ** 0.5, rel=0.04)
    assert "either rows or width" in problem(api.post("/v1/plans", json=study), 422)
    hopeless = api.post("/v1/plans", json=study | {"epsilon": 0.001, "width": 0.001}).json()
    assert hopeless["rows"] is None
    assert "rows would not give this width" in hopeless["reason"]

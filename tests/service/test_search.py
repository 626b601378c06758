"""A lender's search for an alternative, and its decline reasons, over HTTP."""

import json

import polars as pl
import pytest

from tests.support.service import problem, sample_frame
from tests.support.tables import applicants_by_score

CHAMPION = {"champion_column": "vendor_score", "champion_threshold": 660, "favorable_label": "yes"}
ROWS = sample_frame(40)


def test_an_alternative_approves_as_many_and_is_fairer(api):
    dataset = api.sample(40_000)
    job = api.job(dataset, **CHAMPION, min_ratio=0.8, assurance=0.9, test_fraction=0.5)
    report = api.report(job)
    change = report["comparison"]["change"]
    assert (report["verdict"], report["run"]["method"]) == ("met", "calibrated")
    assert abs(change["selection_rate"]["value"]) < 0.01
    assert change["lowest_impact_ratio"]["low"] > 0
    page = api.get(f"/v1/jobs/{job['id']}/report.html").text
    assert all(text in page for text in ("Who swaps", "What was tried", "not take that column"))
    assert api.job(dataset, **report["run"]["settings"])["request"] == job["request"]


def test_a_champion_that_is_a_feature_gives_an_adjustment(api):
    dataset = api.sample(3_000, exclude=None)
    assert api.trained(dataset, **CHAMPION)["comparison"]["is_adjustment"]


def test_a_feature_that_restates_the_champion_is_named(api):
    table = sample_frame(3_000).with_columns(band=pl.col("vendor_score") // 30)
    dataset = api.dataset(
        table, mode="clean", sensitive="sex", label="approved", exclude="vendor_score"
    )
    warnings = api.trained(dataset, **CHAMPION)["warnings"]
    assert any("champion's decision by themselves: 'band'" in warning for warning in warnings)


def test_mistakes_name_the_searchs_own_fields(api, sample):
    failed = api.ended(api.submit(sample, champion_column="vendor_score"))
    assert failed["error"].startswith("champion_column: it holds scores. Give champion_threshold")
    assert "leave threshold out" in problem(api.submit(sample, **CHAMPION, threshold=0.3), 422)
    assert "no column" in problem(api.submit(sample, champion_column="vendor"), 422)
    assert "unknown field" in problem(api.submit(sample, method="fairsp", selection_rate=0.3), 422)
    assert "rows like these" in api.ended(api.submit(sample, max_gap=0.02, assurance=0.9))["error"]


def test_rows_files_and_the_command_line_give_the_same_reasons(service, api, model_job):
    body = {"rows": ROWS.to_dicts(), "reasons": 4}
    answer = api.post(f"/v1/jobs/{model_job['id']}/predict", json=body).json()
    table = pl.read_csv(api.predict_file(model_job, ROWS, reasons=4).content, infer_schema=False)
    assert any(prediction["reasons"] for prediction in answer["predictions"])
    for row, prediction, line in zip(
        body["rows"], answer["predictions"], table.to_dicts(), strict=True
    ):
        assert float(line["probability"]) == pytest.approx(prediction["probability"])
        for rank, reason in enumerate(prediction["reasons"], 1):
            assert line[f"reason_{rank}_feature"] == reason["feature"]
            assert reason["value"] == row[reason["feature"]]
            assert (line[f"reason_{rank}_value"] or "None") == str(reason["value"])
            assert float(line[f"reason_{rank}_contribution"]) == reason["contribution"]
    ROWS.write_csv(service.folder / "few.csv")
    done = service.run("predict", model_job["id"], "few.csv", "--reasons", 1, "--json")
    first = json.loads(done.stdout)["predictions"][0]
    assert first["reason_1_contribution"] == answer["predictions"][0]["reasons"][0]["contribution"]


def test_a_reasons_value_stays_text_in_a_spreadsheet(api, model_job):
    rows = ROWS.with_columns(occupation=pl.lit("=1+1"))
    assert ",'=1+1," in api.predict_file(model_job, rows, reasons=7).text


def test_the_question_of_a_deciding_column_is_settled_by_the_request_and_costs_no_budget(api):
    dataset = api.dataset(applicants_by_score(), mode="clean", sensitive="group", label="y")
    refused = api.submit(dataset, method="dp_margin")
    assert refused.status_code == 422
    assert api.get(f"/v1/datasets/{dataset['id']}").json()["ledger"]["jobs"] == 0

    stopped = api.ended(api.submit(dataset, max_gap=0.5))
    assert stopped["status"] == "failed"
    (asked,) = stopped["findings"]
    assert asked["choices"] == refused.json()["findings"][0]["choices"]
    job = api.job(dataset, max_gap=0.5, **asked["choices"][0]["fields"])
    assert api.report(job)["performance"]["accuracy"] > 0.9
    assert api.audited(dataset, job_id=job["id"])["performance"]["accuracy"] > 0.9

"""Findings through the API: on datasets, jobs and problems, and from inspections."""

import json
from contextlib import suppress
from pathlib import Path

import polars as pl
import pytest

import fairsp
from tests.support.service import KEY, problem, sample_frame
from tests.support.unclear import admissions, scores_with_a_code

FIELDS = {"mode": "clean", "sensitive": "sex"}


def questions(answer):
    return [finding for finding in answer["findings"] if finding["kind"] == "question"]


def test_an_upload_stops_with_its_questions_and_keeps_no_rows(each_service):
    api = each_service.new_project("asked")
    files = set(each_service.stored_files())
    stopped = api.ended(api.upload(admissions(), **FIELDS), "datasets")
    (question,) = questions(stopped)
    assert (stopped["status"], question["code"]) == ("failed", "looks_like_counts")
    assert question["message"] in stopped["error"]
    assert (stopped["rows"], stopped["columns"], stopped["groups"]) == (None, [], [])
    assert set(each_service.stored_files()) <= files
    assert api.get("/v1/datasets").json()["items"] == [stopped]

    people = {
        api.dataset(admissions(), **FIELDS | choice["fields"])["people"]
        for choice in question["choices"]
    }
    assert people == {24, admissions()["Freq"].sum()}


def test_a_job_stops_with_its_questions_and_the_list_has_them(each_service):
    api = each_service.new_project("asked of a job")
    dataset = api.dataset(scores_with_a_code(), **FIELDS, label="repaid", favorable_label="yes")
    audit = {"prediction_column": "score", "threshold": 660}
    stopped = api.ended(api.submit(dataset, "audits", **audit))
    (question,) = questions(stopped)
    assert (stopped["status"], question["columns"]) == ("failed", ["score"])
    assert question["message"] in stopped["error"]
    assert api.get(f"/v1/jobs/{stopped['id']}/report").status_code == 409

    answered = api.job(dataset, "audits", **audit | question["choices"][0]["fields"])
    assert answered["findings"] == api.report(answered)["findings"]
    listed = api.get("/v1/jobs").json()["items"]
    assert [job["findings"] for job in listed] == [answered["findings"], stopped["findings"]]


def test_a_request_that_is_refused_at_once_has_its_questions(service):
    loans = scores_with_a_code().filter(pl.col("score") < 9_999)
    table = loans.select("sex", "score", repaid=pl.col("score") >= 660)
    client = fairsp.Client(service.url, KEY)
    dataset = client.upload(table, **FIELDS, label="repaid")
    refused = service.api.submit(dataset.fields, max_gap=0.1)
    (question,) = questions(refused.json())
    assert question["message"] in problem(refused, 422)
    with pytest.raises(fairsp.RefusedError) as raised:
        client.train(dataset, max_gap=0.1)
    assert (raised.value.status, raised.value.questions) == (422, [question])


def test_a_question_that_stops_an_inspection_reaches_the_problem_body(api):
    refused = api.inspect(admissions(), **FIELDS, label="admitted", positive_label="maybe")
    (question,) = questions(refused.json())
    assert question["message"] in problem(refused, 422)


def test_other_failures_have_no_findings(api):
    failed = api.ended(api.upload(admissions(), **FIELDS, label="absent"), "datasets")
    assert (failed["status"], failed["findings"]) == ("failed", [])
    assert api.get("/v1/jobs/absent").json()["findings"] == []


def test_like_carries_the_answers_from_a_dataset_and_from_a_monitor(api):
    table = sample_frame(600).with_columns(debt_ratio=pl.col("debt_ratio").fill_null(-1))
    answers = {
        "numeric": ["age", "income"],
        "missing_values": {"debt_ratio": ["-1"]},
        "waive": ["looks_like_counts:age"],
        "count_column": "none",
    }
    form = answers | {"missing_values": json.dumps(answers["missing_values"])}
    first = api.dataset(table, **FIELDS, label="approved", **form)
    audit = {"prediction_column": "vendor_score", "threshold": 660, "max_gap": 0.1}
    monitor = api.monitor(api.job(first, "audits", **audit))
    blanks = dict.fromkeys([*answers, "outcome_count_column"], "")  # As Swagger UI sends them.
    for like in (first, monitor):
        later = api.dataset(table.tail(400), like=like["id"], **blanks)
        assert answers.items() <= api.audited(later, **audit)["run"]["dataset"].items()
        lacking = api.dataset(table.drop("age", "debt_ratio"), like=like["id"])
        assert lacking["rows"] == 600


def test_like_carries_a_count_of_outcomes(api):
    table = (
        admissions()
        .group_by("sex", "faculty", maintain_order=True)
        .agg(applied=pl.col("Freq").sum(), admitted=pl.col("Freq").first())
    )
    first = api.dataset(table, **FIELDS, count_column="applied", outcome_count_column="admitted")
    audit = api.job(first, "audits", prediction_column="admitted", max_gap=0.1)
    for like in (first, api.monitor(audit)):
        later = api.dataset(table, like=like["id"])
        assert api.job(later, "audits", prediction_column="admitted")["gap"] == audit["gap"]


def test_an_inspection_finds_what_the_upload_does(api):
    stopped = api.ended(api.upload(admissions(), **FIELDS), "datasets")
    inspection = api.inspect(admissions(), **FIELDS).raise_for_status().json()
    assert (inspection["rows"], questions(inspection)) == (24, questions(stopped))

    counted = api.dataset(admissions(), **FIELDS, count_column="Freq")
    again = api.inspect(admissions(), like=counted["id"]).raise_for_status().json()
    assert (again["columns"], again["findings"]) == (counted["columns"], counted["findings"])


def test_an_inspection_needs_only_a_file_and_keeps_nothing(service):
    api = service.new_project("inspector")

    files = set(service.stored_files())
    table = sample_frame(20_000)  # Large enough to be spooled to disk.
    inspection = api.inspect(table).raise_for_status().json()
    assert [column["name"] for column in inspection["columns"]] == table.columns
    assert (inspection["rows"], questions(inspection)) == (20_000, [])
    assert "Did you mean 'sex'?" in problem(api.inspect(table, sensitive="sexx"), 422)
    assert "no dataset" in problem(api.inspect(table, like="latest"), 404)
    assert "empty" in problem(api.inspect(b""), 422)

    assert set(service.stored_files()) <= files
    assert api.get("/v1/datasets").json()["items"] == []
    held = [size for p in service.api_process.family() for size in sizes_of_nameless_files(p)]
    assert max(held, default=0) < 10**6


def sizes_of_nameless_files(process):
    """The sizes of the temporary files that a process holds open. Linux alone shows them."""
    links = Path(f"/proc/{process.pid}/fd").glob("*")
    sizes = []
    for link in links:
        with suppress(FileNotFoundError):
            if str(link.readlink()).endswith("(deleted)"):
                sizes.append(link.stat().st_size)
    return sizes

"""Lists, idempotency, cancelling, erasing and the privacy ledger."""

from concurrent.futures import ThreadPoolExecutor

import polars as pl
import pytest

from core.datasets.sample import SAMPLE_FIELDS
from tests.support.servers import eventually
from tests.support.service import problem, sample_frame

PRIVATE = {"method": "dp_margin", "public_schema": "observed"}


def test_lists_page_through_everything_once(service):
    api = service.new_project("paging")
    made = [api.sample(100, name=f"table {number}")["id"] for number in range(5)]
    seen, cursor = [], {}
    while cursor is not None:
        page = api.get("/v1/datasets", params={"limit": 2, **cursor}).json()
        seen += [dataset["id"] for dataset in page["items"]]
        cursor = page["next"] and {"cursor": page["next"]}
    assert seen == made[::-1]
    assert api.get("/v1/jobs").json() == {"items": [], "next": None}
    assert api.get("/v1/datasets/latest").json()["id"] == made[-1]
    assert "not `latest`" in problem(api.delete("/v1/datasets/latest"), 404)


def test_an_idempotency_key_creates_once(api, sample):
    key = {"Idempotency-Key": "one job"}
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda _: api.submit(sample, headers=key, steps=5), range(6)))
    assert len({answer.json()["id"] for answer in answers}) == 1
    assert api.ended(answers[0])["status"] == "succeeded"
    assert "different request" in problem(api.submit(sample, headers=key, steps=6), 409)

    key = {"Idempotency-Key": "one upload"}
    first, second = (api.upload(sample_frame(100), headers=key, **SAMPLE_FIELDS) for _ in range(2))
    assert first.json()["id"] == second.json()["id"]
    assert "different request" in problem(
        api.upload(sample_frame(101), headers=key, **SAMPLE_FIELDS), 409
    )


def test_progress_rises_and_cancelling_frees_the_worker(service, sample):
    api = service.api
    job = api.submit(sample, steps=100_000).json()
    first = eventually(lambda: api.read(job)["progress"]["fraction"])
    eventually(lambda: api.read(job)["progress"]["fraction"] > first)
    assert api.post(f"/v1/jobs/{job['id']}/cancel").json()["status"] == "cancelled"
    eventually(
        lambda: any(job["id"] in line and "lapsed" in line for line in service.logs().splitlines())
    )
    assert api.read(job)["status"] == "cancelled"


def test_erasing_a_dataset_keeps_its_models_and_erasing_a_job_removes_them(service):
    api, row = service.api, sample_frame(1).to_dicts()
    dataset = api.sample(500)
    job = api.job(dataset)
    assert api.delete(f"/v1/datasets/{dataset['id']}").status_code == 204
    assert not service.stored_files(dataset["id"])
    assert "There is no dataset" in problem(api.get(f"/v1/datasets/{dataset['id']}"), 404)
    assert api.predict(job, row).is_success
    assert api.report(job)["performance"]["accuracy"] > 0.5
    assert api.delete(f"/v1/jobs/{job['id']}").status_code == 204
    assert not service.stored_files(job["id"])
    assert "There is no job" in problem(api.predict(job, row), 404)


def test_an_expired_dataset_is_erased(service):
    # On a busy machine, a dataset with little time may be erased before it is seen to be stored.
    for seconds in (2, 8, 32):
        started = service.api.upload(sample_frame(100), expires_in=seconds, **SAMPLE_FIELDS).json()
        if started.get("status") == "ready" and service.stored_files(started["id"]):
            break
    else:
        pytest.fail(f"The dataset was never stored: {started}")
    eventually(lambda: not service.stored_files(started["id"]))
    assert "There is no dataset" in problem(service.api.get(f"/v1/datasets/{started['id']}"), 404)


def test_a_test_column_chooses_the_held_out_rows_and_is_no_feature(api):
    table = sample_frame(1_000).with_columns(holdout=pl.int_range(pl.len()) < 300)
    run = api.trained(api.dataset(table, **SAMPLE_FIELDS), test_column="Holdout")["run"]
    assert (run["training_rows"], run["measured_rows"]) == (700, 300)
    assert "holdout" not in run["columns_used"]


def test_a_reports_settings_repeat_the_job(api, sample):
    first = api.job(sample, min_ratio=0.9, seed=4)
    again = api.ended(api.post("/v1/jobs", json=api.report(first)["run"]["settings"]))
    assert first["method"] == "calibrated"
    assert api.model(again) == api.model(first)


def test_the_ledger_refuses_an_overdraft_even_in_a_race(api):
    dataset = api.sample(2_000, model_budget=1)
    partial = api.submit(dataset, **PRIVATE | {"public_schema": {"age": {"min": 0, "max": 1}}})
    assert "public_schema has no entry for 'occupation'" in problem(partial, 422)
    with ThreadPoolExecutor(8) as pool:
        answers = list(
            pool.map(lambda _: api.submit(dataset, model_epsilon=0.4, **PRIVATE), range(8))
        )
    accepted = [api.ended(answer) for answer in answers if answer.status_code == 202]
    assert [job["status"] for job in accepted] == ["succeeded"] * 2
    assert all(
        "0.2 is left" in problem(answer, 409) for answer in answers if answer.status_code != 202
    )

    api.delete(f"/v1/jobs/{accepted[0]['id']}")
    ledger = api.get(f"/v1/datasets/{dataset['id']}").json()["ledger"]
    assert ledger == pytest.approx(
        {"model_budget": 1, "epsilon_spent": 0.8, "delta_spent": 2e-5, "jobs": 2}
    )
    api.job(dataset, model_epsilon=0.2, **PRIVATE)

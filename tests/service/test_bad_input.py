import json
import socket
from http.client import HTTPResponse
from urllib.parse import urlsplit

import polars as pl
import pytest

from core.datasets.sample import SAMPLE_FIELDS
from tests.support.service import KEY, problem, sample_frame

TABLE = sample_frame(300)
ROW = pl.int_range(pl.len())


@pytest.mark.parametrize(
    ("table", "fields", "cause"),
    [
        (TABLE, {"label": "aproved"}, "no column 'aproved'. Did you mean 'approved'?"),
        (TABLE, {"exclude": "incom"}, "Did you mean 'income'?"),
        (TABLE.with_columns(approved=pl.lit("yes")), {}, "only one value"),
        (TABLE, {"label": "home"}, "3 values: 'mortgage', 'own', 'rent'"),
        (TABLE, {"positive_label": "maybe"}, "positive_label: 'maybe'"),
        (TABLE, {"label": "sex", "sensitive": "home"}, "say which value of 'sex' is positive"),
        (TABLE, {"epsilon": "0"}, "greater than or equal to 0.001"),
        (TABLE, {"epsilon": "-1"}, "got '-1'"),
        (TABLE, {"epsilon": "nan"}, "finite"),
        (TABLE, {"epsilon": "inf"}, "finite"),
        (TABLE, {"epsilon": None}, "epsilon is required"),
        (TABLE, {"mode": None}, "mode is required: randomized, raw"),
        (TABLE, {"mode": "raw", "seed": 1}, "seed is accepted in simulate mode only"),
        (TABLE, {"epsilom": 1}, "epsilom: unknown field"),
        (TABLE, {"groups": "{"}, "groups: EOF while parsing"),
        (TABLE, {"groups": '{"sex": ["female", "other"]}'}, "not listed: 'male'"),
        (TABLE, {"clean_column": "home"}, "must hold yes/no"),
        (TABLE.with_columns(sex=pl.lit("female")), {}, "only one group"),
        (b"", {}, "the file is empty"),
        (TABLE.head(4), {}, "Too few rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_upload_names_its_cause_and_leaves_no_file(service, table, fields, cause):
    before = set(service.stored_files())
    assert cause in service.api.refusal(table, **SAMPLE_FIELDS | fields)
    assert set(service.stored_files()) <= before


def test_an_error_never_quotes_one_persons_attribute(api):
    table = TABLE.with_columns(sex=pl.when(ROW == 7).then(pl.lit("canary")).otherwise("sex"))
    refusal = api.refusal(table, **SAMPLE_FIELDS, groups='{"sex": ["female", "male"]}')
    assert "1 held by fewer than 5 rows" in refusal
    assert "canary" not in refusal


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"max_gpa": 0.1}, "max_gpa: unknown field"),
        ({"method": "magic"}, "'magic'"),
        ({"method": "remove_s", "beta": 1}, "beta: unknown field"),
        ({"test_fraction": 0.95}, "test_fraction: Input should be less than or equal to 0.9"),
        ({"test_column": "hom"}, "Did you mean 'home'?"),
        ({"max_gap": 0.1, "min_ratio": 0.8}, "not both"),
        ({"min_ratio": 0.8, "constraint": "equalized_odds"}, "min_ratio is for demographic_parity"),
        ({"threshold": 1}, "less than 1 (got 1)"),
        ({"method": "dp_margin", "algorithm": "psgd", "delta": 0}, "declare public_schema"),
        (
            {"method": "dp_margin", "public_schema": "observed", "model_epsilon": 11},
            "model_epsilon: Input should be less than or equal to 10",
        ),
        ({"method": "dp_margin", "public_schema": "observed", "delta": 0}, "only psgd takes 0"),
    ],
)
def test_a_bad_job_is_refused_at_once(api, sample, settings, cause):
    assert cause in problem(api.submit(sample, **settings), 422)


def test_too_few_rows_to_train_and_no_label(api):
    assert "Too few rows" in problem(api.submit(api.sample(30)), 422)
    assert "only be audited" in problem(api.submit(api.sample(300, label=None)), 422)


def test_a_diverging_run_fails_and_stores_nothing(service, sample):
    job = service.api.ended(service.api.submit(sample, learning_rate=1e12))
    assert job["status"] == "failed"
    assert "diverged" in job["error"]
    assert not service.stored_files(job["id"])
    assert "diverged" in problem(service.api.get(f"/v1/jobs/{job['id']}/report"), 409)


def test_a_model_that_predicts_one_class_is_flagged_and_never_meets_its_limit(api, sample):
    report = api.trained(sample, method="fairsp", threshold=0.9999, max_gap=0.5)
    assert report["one_class"]
    assert any("nearly one class" in warning for warning in report["warnings"])
    assert report["verdict"] == "inconclusive"


def answer_to_headers_alone(service, path, key, length):
    address = urlsplit(service.url)
    with socket.create_connection((address.hostname, address.port), timeout=10) as connection:
        connection.sendall(
            f"POST {path} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {key}\r\n"
            f"Content-Type: multipart/form-data; boundary=x\r\n"
            f"Content-Length: {length}\r\n\r\n".encode()
        )
        response = HTTPResponse(connection)
        response.begin()
        return response.status, json.load(response)["detail"]


@pytest.mark.parametrize(
    ("path", "key", "length", "status", "cause"),
    [
        ("/v1/datasets", "wrong", 10**6, 401, "unknown or revoked"),
        ("/v1/datasets", KEY, 3 * 1024**3, 413, "FAIRSP_MAX_BYTES"),
        ("/v1/jobs", KEY, 10**8, 413, "The body has more than the limit"),
    ],
)
def test_the_key_and_the_size_are_checked_before_the_body_is_read(
    service, path, key, length, status, cause
):
    answered, detail = answer_to_headers_alone(service, path, key, length)
    assert (answered, cause in detail) == (status, True), detail


def test_a_body_of_unstated_length_is_cut_off_at_the_limit(api):
    chunks = (b" " * 2**20 for _ in range(9))
    response = api.post("/v1/jobs", content=chunks, headers={"Content-Type": "application/json"})
    assert "The body has more than the limit" in problem(response, 413)

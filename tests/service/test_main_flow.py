"""Upload, train, report and predict, on both deployments, with API and worker apart."""

import io
from unittest.mock import ANY

import numpy as np
import onnxruntime
import polars as pl
import psycopg
import pytest

from core.datasets.sample import SAMPLE_FIELDS
from tests.support.service import REAL_DATA, sample_frame


def test_from_upload_to_predictions(each_service):
    api, table = each_service.api, sample_frame(8_000)
    dataset = api.dataset(table, **SAMPLE_FIELDS, seed=1)
    assert (dataset["rows"], dataset["counts"]) == (
        8_000,
        {"clean": 1_600, "private": 6_400, "unknown": 0, "estimated": 0},
    )
    roles = {column["name"]: column["role"] for column in dataset["columns"]}
    assert [roles[name] for name in ("applicant_id", "age", "sex", "approved")] == [
        "excluded",
        "feature",
        "sensitive",
        "label",
    ]

    job = api.job(dataset, seed=5, test_fraction=0.5)
    assert job["progress"] == {"stage": "succeeded", "fraction": 1}
    report = api.report(job)
    gap, truth = (report[name]["demographic_parity"] for name in ("gaps", "true_gaps"))
    assert gap["low"] < truth["value"] < gap["high"]
    assert report["naive_gaps"]["demographic_parity"]["value"] < gap["value"]
    assert gap["value"] < report["baseline"]["gaps"]["demographic_parity"]["value"]
    assert report["performance"]["accuracy"] > 0.7
    assert report["privacy"]["flip_probability"] == pytest.approx(1 / (1 + np.e))

    model = api.model(job)
    assert api.model(api.job(dataset, seed=5, test_fraction=0.5)) == model
    assert api.model(api.job(dataset, seed=6, test_fraction=0.5)) != model

    session = onnxruntime.InferenceSession(model)
    feed = {
        given.name: table[given.name]
        .to_numpy()
        .astype(object if "string" in given.type else np.float32)
        for given in session.get_inputs()
    }
    labels, scores = session.run(["label", "score"], feed)
    expected = [
        {"label": label, "score": score, "probability": ANY}
        for label, score in zip(labels, scores.tolist(), strict=True)
    ]
    rows = table.to_dicts()
    assert api.predict(job, rows).json()["predictions"] == expected
    from_file = pl.read_csv(
        io.BytesIO(api.predict_file(job, table).content), schema_overrides={"score": pl.Float32}
    )
    assert from_file.to_dicts() == expected

    each_service.api_process.kill()
    each_service.api_process.start()
    each_service.wait_for_api()
    assert api.predict(job, rows[7:8]).json()["predictions"] == expected[7:8]


def everything_stored(deployment):
    files = b"".join(path.read_bytes() for path in deployment.home.rglob("*") if path.is_file())
    if deployment.postgres:
        url = deployment.database_url.replace("+psycopg", "")
        with psycopg.connect(url) as connection:
            files += repr(connection.execute("SELECT * FROM jobs").fetchall()).encode()
    return files + deployment.logs().encode()


def test_a_raw_upload_leaves_no_true_value(each_service):
    before = set(each_service.stored_files())
    table = sample_frame(4_000).with_columns(
        applicant_id="canary-" + pl.col("applicant_id"),
        title=pl.when(pl.col("sex") == "male").then(pl.lit("Mister")).otherwise(pl.lit("Madam")),
    )
    fields = SAMPLE_FIELDS | {"mode": "raw"}
    assert "no column" in each_service.api.refusal(table, **fields | {"label": "aproved"})
    assert set(each_service.stored_files()) == before
    dataset = each_service.api.dataset(table, **fields)
    assert each_service.api.trained(dataset)["true_gaps"] is None

    assert not each_service.stored_files("uploads")
    stored = everything_stored(each_service)
    assert dataset["id"].encode() in stored
    assert not any(word in stored for word in (b"canary-", b"Mister"))
    (file,) = each_service.stored_files(dataset["id"])
    male = (table["sex"] == "male").to_numpy()
    two_valued = [column for column in pl.read_parquet(file) if column.n_unique() == 2]
    assert two_valued
    for column in two_valued:
        agreement = ((column == column[0]).to_numpy() == male).mean()
        assert 0.22 < agreement < 0.78, column.name


@pytest.mark.slow
@pytest.mark.parametrize("name", REAL_DATA)
def test_real_data_trains_as_it_stands(each_service, data, name):
    dataset = each_service.api.dataset(
        data / f"{name}.csv", mode="simulate", epsilon=0.5, seed=5, **REAL_DATA[name]
    )
    report = each_service.api.trained(dataset)
    assert report["performance"]["balanced_accuracy"] > 0.58
    assert not report["one_class"]

"""Files as Windows and spreadsheets save them, through upload and predict-file."""

import csv
import gzip
import io
import json

import polars as pl
import pytest

from core.datasets.sample import SAMPLE_FIELDS
from tests.support.service import problem, sample_frame

TABLE = sample_frame(600).with_columns(pl.col("region").replace("south", "Südwest"))


def written(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def european():
    thousands = pl.col("income").map_elements(lambda n: f"{n:,}".replace(",", "."), pl.String)
    text = TABLE.with_columns(thousands).write_csv(
        separator=";", decimal_comma=True, line_terminator="\r\n"
    )
    return text.encode("cp1252")


def untidy():
    table = TABLE.with_columns((pl.col(n).str.to_uppercase() + " ") for n in ("occupation", "sex"))
    text = table.rename(lambda name: f" {name.title()}").write_csv(null_value="NA")
    return ("Loan applications\n\n" + text.replace("\n", ",\n") + ",,,\n\n").encode("utf-8-sig")


FILES = {
    "european": european,
    "untidy": untidy,
    "utf16_tabs": lambda: TABLE.write_csv(separator="\t", null_value="?").encode("utf-16"),
    "gzip_pipes": lambda: gzip.compress(
        TABLE.write_csv(separator="|", quote_style="always").encode()
    ),
    "parquet": lambda: written(TABLE.write_parquet),
    "xlsx": lambda: written(TABLE.write_excel),
}


@pytest.fixture(scope="module")
def reference(api):
    job = api.job(api.dataset(TABLE, **SAMPLE_FIELDS, seed=1))
    return job, api.report(job), api.predict_file(job, TABLE).text


@pytest.mark.parametrize("name", FILES)
def test_a_resaved_file_gives_the_same_model_and_predictions(api, reference, name):
    job, report, predictions = reference
    content = FILES[name]()
    resaved_job = api.job(api.dataset(content, **SAMPLE_FIELDS, seed=1))
    for part in ("performance", "gaps"):
        assert api.report(resaved_job)[part] == report[part]
    assert api.predict_file(resaved_job, content).text == predictions
    stated = {}
    if name == "european":  # 52.000 means one thing in this file, and another to the model.
        assert 'set decimal to ","' in problem(api.predict_file(job, content), 422)
        stated = {"decimal": ","}
    assert api.predict_file(job, content, **stated).text == predictions
    assert api.predict_file(resaved_job, TABLE).text == predictions


def test_prediction_ignores_order_case_and_extra_columns_and_names_a_missing_feature(
    api, reference
):
    job, row = reference[0], TABLE.row(0, named=True)
    loose = {f" {name.upper()}": f" {cell} ".upper() for name, cell in reversed(row.items())} | {
        "extra": 1
    }
    first, second = api.predict(job, [row, loose]).json()["predictions"]
    assert first == second
    del row["income"]
    assert "'income'" in problem(api.predict(job, [loose, row]), 422)
    assert "'income'" in problem(api.predict_file(job, TABLE.drop("income")), 422)


def test_an_unreadable_number_is_missing_as_in_training_and_is_reported(api, reference):
    job, row = reference[0], TABLE.row(0, named=True)
    answer = api.predict(job, [row | {"age": "unknown"}, row | {"age": None}]).json()
    assert answer["predictions"][0] == answer["predictions"][1]
    assert answer["warnings"] == [
        "Cells of 'age' that could not be read were taken as missing: 1.",
        "Cells of 'age' that are missing: 1.",
    ]
    response = api.predict_file(job, pl.DataFrame([row | {"age": "unknown"}, row | {"age": None}]))
    assert json.loads(response.headers["FairSP-Warnings"]) == answer["warnings"]


def test_unseen_and_far_values_are_counted_and_every_missing_feature_is_named(api, reference):
    job, row = reference[0], TABLE.drop_nulls().row(0, named=True)
    assert api.predict(job, [row]).json()["warnings"] == []
    rows = [row | {"home": "rnet"}, row | {"home": "rnet", "age": 390}, row | {"income": 52}]
    warnings = api.predict(job, rows).json()["warnings"]
    assert [(warning.split("'")[1], warning[-2]) for warning in warnings] == [
        ("home", "2"),
        ("age", "1"),
        ("income", "1"),
    ]
    assert "unseen" in warnings[0]
    assert "far outside" in warnings[1]
    from_file = api.predict_file(job, pl.DataFrame(rows)).headers["FairSP-Warnings"]
    assert json.loads(from_file) == warnings
    lacking = TABLE.drop("age", "home")
    for refused in (api.predict_file(job, lacking), api.predict(job, lacking.head(1).to_dicts())):
        assert "'age', 'home'" in problem(refused, 422)


def test_text_that_is_not_unicode_is_refused(api, reference):
    body = json.dumps({"rows": [TABLE.row(0, named=True) | {"home": "\ud800"}]})
    headers = {"Content-Type": "application/json"}
    assert "rows.0.home: Input should be a valid string" in problem(
        api.post(f"/v1/jobs/{reference[0]['id']}/predict", content=body, headers=headers), 422
    )


def test_ids_come_back_as_text_that_a_spreadsheet_will_not_run(api, reference):
    ids = ["007", "=HYPERLINK(1)", "-5", "@x", "a,b"]
    response = api.predict_file(
        reference[0],
        TABLE.head(5).with_columns(applicant_id=pl.Series(ids)),
        id_column="applicant_id",
    )
    header, *rows = csv.reader(io.StringIO(response.text))
    assert header == ["applicant_id", "label", "score", "probability"]
    assert [row[0] for row in rows] == ["007", "'=HYPERLINK(1)", "-5", "'@x", "a,b"]


def test_a_fault_in_the_last_line_is_an_error_and_not_a_short_result(api, reference):
    assert "Line 602 is ragged" in problem(
        api.predict_file(reference[0], TABLE.write_csv().encode() + b"1,2\n"), 422
    )


def test_a_name_that_spells_an_escape_is_kept(api):
    table = sample_frame(500).rename({"income": "in\\u0000come", "age": "a\0ge"})
    dataset = api.dataset(table, **SAMPLE_FIELDS)
    assert "in\\u0000come" in [column["name"] for column in dataset["columns"]]
    assert api.predict_file(api.job(dataset, steps=5), table).is_success

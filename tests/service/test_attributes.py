"""Probabilities and joint answers, through HTTP and the command line."""

import json
import re
import shlex

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import sync_playwright

from tests.support.proxied import (
    COMPAS_AUDIT,
    COMPAS_FIELDS,
    compas,
    compas_ways,
    disclosing,
    with_probabilities,
)
from tests.support.servers import ROOT, program
from tests.support.service import problem, sample_frame

AUDIT = {"prediction_column": "vendor_score", "threshold": 660}
JOINT = {"sensitive": ["region", "sex"], "epsilon": 1, "mechanism": "joint", "label": "approved"}


def assert_near_truth(report, table):
    true = table.group_by("region", "sex").agg((pl.col("vendor_score") >= 660).mean())
    rates = {f"{region} & {sex}": rate for region, sex, rate in true.iter_rows()}
    assert {group["name"] for group in report["groups"]} == rates.keys()
    for group in report["groups"]:
        rate = group["selection_rate"]
        assert abs(rate["value"] - rates[group["name"]]) < 1.5 * (rate["high"] - rate["low"]) < 0.4


def test_a_file_is_randomized_jointly_and_uploaded_with_the_printed_fields(service, api):
    table = sample_frame(60_000)
    table.write_csv(service.folder / "two.csv")
    options = ["--sensitive", "region", "--sensitive", "sex", "--mechanism", "joint"]
    ran = service.run("randomize", "two.csv", "joint.csv", *options, "--epsilon", 1)
    fields = {}
    for line in ran.stdout.splitlines()[1:]:
        name, _, value = shlex.split(line)[1].partition("=")
        fields.setdefault(name, []).append(value)
    report = api.audited(api.dataset(service.folder / "joint.csv", **fields), **AUDIT)
    assert (report["privacy"]["mechanism"], report["privacy"]["epsilon"]) == ("joint", 1)
    assert_near_truth(report, table)


def test_the_documented_snippet_gives_sets_that_the_service_reads(api):
    table = sample_frame(60_000)
    snippet = re.findall(r"```js\n(.*?)```", (ROOT / "docs/privacy.md").read_text(), re.S)[1]
    values = [table[name].unique().sort().to_list() for name in JOINT["sensitive"]]
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        cells = page.evaluate(
            f"(given) => {{ {snippet}; const [rows, values] = JSON.parse(given);"
            "return JSON.stringify(rows.map((row) => randomizeJointly(row, values, 1))) }",
            json.dumps([table.select(JOINT["sensitive"]).rows(), values]),
        )
    sets = pl.DataFrame(json.loads(cells), schema=JOINT["sensitive"], orient="row")
    dataset = api.dataset(table.with_columns(sets), mode="randomized", **JOINT)
    assert_near_truth(api.audited(dataset, **AUDIT), table)


def test_an_experiment_redraws_joint_answers(api):
    dataset = api.sample(4_000, **JOINT)
    methods = [{"method": name} for name in ("calibrated", "fairsp", "corscale", "vanilla")]
    report = api.report(api.job(dataset, "experiments", methods=methods, epsilons=[0.5], seeds=[1]))
    assert ([cell["runs"] for cell in report["cells"]], report["failed_runs"]) == ([1] * 4, [])
    assert "give epsilon once" in problem(
        api.upload(b"a", mode="raw", **JOINT | {"epsilon": [1, 1]}), 422
    )


def test_a_raw_upload_with_probabilities_is_not_randomized_twice(service):
    api, rng = service.new_project("estimated"), np.random.default_rng(0)
    table, columns = with_probabilities(sample_frame(4_000), "sex", rng, signal=1)
    table = disclosing(table, "sex", 0.5, rng)
    fields = {"mode": "raw", "sensitive": "sex", "epsilon": 2, "label": "approved"}
    first, again = (
        api.dataset(table, probability_columns=json.dumps(columns), **fields) for _ in range(2)
    )
    assert first["counts"]["estimated"] == table["sex"].null_count()
    assert any("were reused" in warning for warning in again["warnings"])
    job = api.job(again, method="calibrated", test_fraction=0.5)
    assert api.report(job)["probabilities"]["method"] == "corrected"
    assert api.predict(job, sample_frame(1).drop("sex").to_dicts()).status_code == 200


@pytest.mark.usefixtures("data")
def test_compas_gives_the_published_figures(api):
    table, rng = compas(), np.random.default_rng(0)
    fields = COMPAS_FIELDS | {
        "probability_columns": json.dumps(COMPAS_FIELDS["probability_columns"])
    }
    alone = api.audited(
        api.dataset(table.drop("race"), **fields | {"sensitive": None}), **COMPAS_AUDIT
    )
    assert alone["groups"][0]["difference"]["value"] == pytest.approx(-0.188, abs=0.001)
    usual = alone["probabilities"]["weighted"][0]["difference"]["value"]
    assert usual == pytest.approx(-0.076, abs=0.001)

    some = disclosing(table, "race", compas_ways(table)["By decision and prior offences"], rng)
    found = api.audited(api.dataset(some, **fields), **COMPAS_AUDIT)["groups"][0]["difference"]
    assert found["low"] < -0.24 < found["high"]

"""Weights, counts, people and clusters, over HTTP and from the command line."""

import json

import numpy as np
import polars as pl
import pytest

from tests.support.service import problem, sample_frame

CLEAN = {"mode": "clean", "label": "approved", "sensitive": "sex"}
SCORES = {"prediction_column": "vendor_score", "threshold": 660, "max_gap": 0.1}
ROW = pl.int_range(pl.len())


def figures(report):
    """Rounded, and without what names the upload."""
    comparable = report | {"run": report["run"]["measured_rows"]}
    return json.loads(json.dumps(comparable), parse_float=lambda text: round(float(text), 7))


def test_a_table_of_counts_gives_the_reports_of_its_expanded_rows(api):
    counted = (
        sample_frame(6_000)
        .group_by("sex", "home", "occupation", "approved", pl.col("vendor_score") // 60 * 60)
        .len("n")
        .sort(pl.all())
    )
    expanded = counted.drop("n")[np.repeat(np.arange(counted.height), counted["n"])]
    first, second = api.dataset(counted, **CLEAN, count_column="n"), api.dataset(expanded, **CLEAN)
    assert (first["rows"], first["people"]) == (counted.height, 6_000)
    assert figures(api.audited(first, **SCORES)) == figures(api.audited(second, **SCORES))
    assert figures(api.trained(first, max_gap=0.1)) == figures(api.trained(second, max_gap=0.1))


@pytest.mark.parametrize("mode", ["raw", "simulate"])
def test_all_four_columns_go_through_every_kind_of_job_and_none_is_a_feature(api, mode):
    table = pl.concat([sample_frame(1_500)] * 2).with_columns(
        w=ROW % 7 + 0.5, n=ROW % 2 + 1, branch=ROW % 40
    )
    columns = {"weight": "w", "count": "n", "person": "applicant_id", "cluster": "branch"}
    fields = {f"{role}_column": name for role, name in columns.items()}
    dataset = api.dataset(table, **CLEAN | {"mode": mode, "epsilon": 2}, **fields)
    roles = {column["role"]: column["name"] for column in dataset["columns"]}
    assert columns.items() <= roles.items()
    assert (dataset["people"], dataset["clusters"]) == (1_500, 40)

    job = api.job(dataset, "audits", **SCORES)
    assert api.report(job)["sampling"]["weighted"]
    page = api.get(f"/v1/jobs/{job['id']}/report.html").text
    assert "4,500 rows of 1,500 people in 40 clusters, with sampling weights" in page
    for settings in ({}, {"max_gap": 0.1}, {"method": "dp_margin", "public_schema": "observed"}):
        report = api.trained(dataset, **settings)
        assert not set(columns.values()) & set(report["run"]["columns_used"])
        assert report["sampling"]["people"] == 300
    if mode == "simulate":
        grid = api.report(api.job(dataset, "experiments", methods=[{}], seeds=[1]))
        assert grid["cells"][0]["accuracy"]["mean"] > 0.6


def test_one_column_cannot_have_two_roles(api):
    refused = api.upload(sample_frame(50), **CLEAN, cluster_column="sex")
    assert "must name different columns" in problem(refused, 422)


def test_the_command_line_randomizes_a_person_once_and_audits_them_as_one(service):
    pl.concat([sample_frame(2_000)] * 4).write_csv(service.folder / "visits.csv")
    who = ("--sensitive", "sex", "--epsilon", 2, "--person-column", "applicant_id")
    assert (
        "person_column=applicant_id" in service.run("randomize", "visits.csv", "v.csv", *who).stdout
    )
    scores = ("--prediction-column", "vendor_score", "--threshold", 660, "--json")
    report = json.loads(service.run("audit", "v.csv", "--mode", "randomized", *who, *scores).stdout)
    assert report["sampling"]["people"] == 2_000
    assert report["sampling"]["design_effect"] == pytest.approx(1, abs=0.01)

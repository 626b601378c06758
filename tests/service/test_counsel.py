"""An audit that can be handed on: its page, its files, and the New York City layout."""

import httpx
import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.servers import program
from tests.support.service import problem

ROWS, TITLE = 6_000, 'Screening <b>2026</b> "Zürich"'
_rng = np.random.default_rng(0)
TABLE = pl.DataFrame(
    {
        "sex": _rng.choice(["Female", "Male"], ROWS),
        "race": _rng.choice(
            ["Asian", "Black", "Native", "White", ""], ROWS, p=[0.1, 0.2, 0.01, 0.59, 0.1]
        ),
        "job": _rng.choice(["cook", "=driver"], ROWS),
        "years": _rng.integers(20, size=ROWS),
        "noise": _rng.normal(size=ROWS),
        "told": _rng.random(ROWS) < 0.5,
        **{f"empty{place}": [None] * ROWS for place in range(8)},
    }
).with_columns(
    score=(pl.col("years") + 3 * pl.col("noise") - 4 * (pl.col("race") == "Black")).round(1)
)
TABLE = TABLE.with_columns(hired=pl.col("score") >= 10).drop("noise")
FIELDS = {"sensitive": ["race", "sex"], "name": "applicants.csv", "exclude": ["score", "hired"]}
HIRED = {"prediction_column": "hired", "favorable_label": "true", "auditor": "The audit team"}
NOISE_TERMS = ("naive", "disclosed")
"""A page has these words only if its answers were randomized."""


@pytest.fixture(scope="module")
def clean(api):
    return api.dataset(TABLE, mode="clean", **FIELDS)


@pytest.fixture(scope="module")
def job(api, clean):
    asked = {"controls": ["years"], "segment_column": "job", "drivers": True, "min_ratio": 0.8}
    return api.job(clean, "audits", **HIRED, **asked, name=TITLE, reference_group=["White", "Male"])


def csv(api, job, query=""):
    return pl.read_csv(
        api.get(f"/v1/jobs/{job['id']}/report.csv{query}").raise_for_status().content
    )


def test_the_page_reads_on_a_phone_and_downloads_under_its_name(api, job):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        page = browser.new_page(viewport={"width": 375, "height": 800})
        page.goto(api.read(job)["report_url"])
        expect(page.locator("h1")).to_have_text(TITLE)
        expect(page.locator(".finding")).to_be_in_viewport(ratio=1)
        expect(page.locator(".finding")).to_contain_text("applicants are hired at 0.")
        expect(page.locator("summary")).to_have_text("Columns that were not used as features: 8")
        assert page.evaluate("document.documentElement.scrollWidth") == 375
        text = page.inner_text("body")
        assert all(fact in text for fact in (job["id"], "applicants.csv", job["finished_at"][:4]))
        assert not any(word in text.lower() for word in (*NOISE_TERMS, "predicted"))
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        name = f"screening-b-2026-b-zurich-{job['id'][:8]}.html"
        assert download.value.suggested_filename == name
    saved = api.get(f"/v1/jobs/{job['id']}/report.html")
    assert saved.headers["Content-Disposition"] == f'attachment; filename="{name}"'
    assert "Download" not in saved.text


def test_a_dead_link_gives_a_page_that_says_what_to_do(job):
    response = httpx.get(job["report_url"] + "x")
    assert (response.status_code, response.headers["content-type"][:9]) == (401, "text/html")
    assert "ask them for a new one" in response.text


def test_the_csv_has_the_groups_segments_and_drivers(api, job):
    report, groups = api.report(job), csv(api, job)
    whole = groups.filter(pl.col("segment").is_null())
    assert whole["shortfall"].to_list() == [
        group["shortfall"]["value"] for group in report["groups"]
    ]
    assert set(groups["segment"]) == {None, "cook", "'=driver"}
    assert len(csv(api, job, "?table=drivers")) == len(report["drivers"])
    assert set(csv(api, job, "?table=attributes")["reference_group"]) == {"White", "Male"}
    assert "scores of at least" in problem(
        api.get(f"/v1/jobs/{job['id']}/report.csv?table=curve"), 404
    )


def test_the_citys_tables_count_the_disclosed_rows_alone(api):
    dataset = api.dataset(TABLE, mode="simulate", epsilon=2, clean_column="told", **FIELDS)
    job = api.job(dataset, "audits", **HIRED, reference_group="Black")
    found = csv(api, job, "?layout=ll144")
    assert set(found["auditor"]) == {"The audit team"}
    assert found["table"].unique(maintain_order=True).to_list() == ["race", "sex", "race & sex"]
    races = found.filter(basis="disclosed", table="race").rows_by_key(
        "category", named=True, unique=True
    )
    told = TABLE.filter("told", pl.col("race") != "")
    expected = told.group_by("race").agg(pl.len(), pl.sum("hired"), rate=pl.mean("hired"))
    highest = expected.filter(pl.col("race") != "Native")["rate"].max()
    assert len(expected) == 4
    for race, applicants, selected, rate in expected.rows():
        row = races[race]
        assert (row["applicants"], row["selected"]) == (applicants, selected)
        assert row["impact_ratio"] == (None if race == "Native" else pytest.approx(rate / highest))
    assert races["Unknown"]["applicants"] == ROWS - len(told)
    page = api.get(f"/v1/jobs/{job['id']}/report.html?layout=ll144").text
    assert all(
        text in page for text in ("no claim of compliance", "corrected figures", "Not stated")
    )
    usual_page = api.get(f"/v1/jobs/{job['id']}/report.html").text.lower()
    assert all(word in usual_page for word in NOISE_TERMS)


def test_scores_alone_give_the_citys_scoring_rate(api, clean):
    job = api.job(clean, "audits", prediction_column="score")
    women = csv(api, job, "?layout=ll144").filter(table="sex", category="Female")
    above = TABLE.filter(sex="Female")["score"] > TABLE["score"].median()
    assert women["scoring_rate"].item() == pytest.approx(above.mean())
    assert csv(api, job, "?table=curve")["threshold"].n_unique() >= 17


@pytest.mark.parametrize(
    ("field", "given", "cause"),
    [
        ("reference_group", "Green", "not one of the groups"),
        ("controls", ["yeras"], "Did you mean 'years'"),
        ("controls", ["hired"], "the prediction itself"),
        ("segment_column", "sex", "sensitive column"),
    ],
)
def test_a_wrong_option_is_refused_at_once(api, clean, field, given, cause):
    assert cause in problem(api.submit(clean, "audits", **HIRED, **{field: given}), 422)


def test_the_command_line_takes_the_same_options(service, clean):
    done = service.run(
        *("audit", "--dataset", clean["id"], "--prediction-column", "score"),
        *("--threshold", "median", "--favorable-label", "high", "--favorable-name", "shortlisted"),
        *("--reference-group", "White", "--reference-group", "Male", "--controls", "years"),
        *("--drivers", "--layout", "ll144", "--report", "city.html"),
    )
    assert "applicants are shortlisted at 0." in " ".join(done.stdout.split()), done.stderr
    assert "Local Law 144" in (service.folder / "city.html").read_text()

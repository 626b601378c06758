"""An audited column has one direction, which is stated, shown by the label, or left unknown."""

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from app.pages.finding import headline
from core.errors import InputError
from core.findings import QuestionsError
from tests.support.tables import audited, page_of, prepared, train

CLEAN = {"mode": "clean", "sensitive": ["sex"]}
DEFAULTS = CLEAN | {"label": "defaulted", "favorable_label": "no"}
ROWS = 2_000


def yes_no(mask):
    return np.where(mask, "yes", "no")


@pytest.fixture(scope="module")
def loans():
    """Women have lower scores, and high scores default less. `coin` has nothing to do with it."""
    rng = np.random.default_rng(0)
    is_woman = rng.random(ROWS) < 0.5
    score = (650 + 50 * rng.normal(size=ROWS) - 40 * is_woman).round()
    approved = score >= 630
    return pl.DataFrame(
        {
            "sex": np.where(is_woman, "Female", "Male"),
            "income": (score + 60 * rng.normal(size=ROWS)).round(),
            "score": score,
            "risk": 1_000 - score,
            "approved": yes_no(approved),
            "action": np.where(approved, "offer", np.where(score < 580, "deny", "refer")),
            "coin": yes_no(rng.random(ROWS) < 0.9),
            "defaulted": yes_no(score + 50 * rng.normal(size=ROWS) < 590),
        }
    )


@pytest.fixture(scope="module")
def dataset(loans):
    return prepared(loans, **DEFAULTS)


def questions(dataset, **request):
    with pytest.raises(QuestionsError) as asked:
        audited(dataset, **request)
    return asked.value.findings


def assert_right_way_round(report, loans):
    approved, is_woman = loans["approved"] == "yes", loans["sex"] == "Female"
    assert (report.finding.group, report.lowest_opposite_ratio) == ("Female", None)
    assert report.groups[0].favorable_rate.value == pytest.approx(approved.filter(is_woman).mean())
    right = approved == (loans["defaulted"] == "no")
    assert report.performance.accuracy == pytest.approx(right.mean())


@pytest.mark.parametrize(
    ("column", "tie_field"),
    [
        ({"prediction_column": "approved"}, "positive_prediction"),
        ({"prediction_column": "score", "threshold": 630}, "higher_score_means"),
    ],
)
def test_a_column_that_runs_against_the_label_is_asked_about(dataset, loans, column, tie_field):
    (asked,) = questions(dataset, **column)
    assert "favorable_prediction" in asked.message
    assert tie_field in asked.message
    likely, unlikely, tie = (audited(dataset, **column, **one.fields) for one in asked.choices)
    assert_right_way_round(likely, loans)
    assert_right_way_round(tie, loans)
    assert unlikely.finding.group == "Male"


@pytest.mark.parametrize("fields", [DEFAULTS, CLEAN | {"label": "defaulted"}])
@pytest.mark.parametrize(
    "column",
    [
        {"prediction_column": "action", "favorable_prediction": "offer"},
        {"prediction_column": "approved", "favorable_prediction": "high"},
        {"prediction_column": "risk", "threshold": 370.5, "favorable_prediction": "low"},
    ],
)
def test_the_favorable_prediction_is_matched_with_the_favorable_label(loans, fields, column):
    report = audited(prepared(loans, **fields), **column)
    assert_right_way_round(report, loans)
    assert (report.deserving_label, report.findings) == ("negative", [])


def test_a_column_that_clearly_rises_with_the_label_takes_its_direction(dataset, loans):
    report = audited(dataset, prediction_column="risk", threshold=370.5)
    assert_right_way_round(report, loans)
    assert [finding.code for finding in report.findings] == ["direction_from_label"]


def test_a_yes_that_the_label_says_nothing_of_has_no_direction():
    rows = np.arange(8_000)
    is_woman = rows % 2 == 0
    flagged = rows // 4 % 50 < np.where(is_woman, 6, 3)
    table = pl.DataFrame({"sex": is_woman, "flagged": flagged, "defaulted": rows // 2 % 2})
    dataset, request = (
        prepared(table, **DEFAULTS),
        {"prediction_column": "flagged", "min_ratio": 0.8},
    )
    report = audited(dataset, **request)
    assert report.verdict == "inconclusive"
    verdicts = {
        audited(dataset, **request, **one.fields).verdict for one in report.findings[0].choices
    }
    assert verdicts == {"met", "not_met"}


def test_with_no_direction_the_page_calls_no_group_worse_off(loans):
    dataset, request = prepared(loans, **CLEAN), {"prediction_column": "score", "drivers": True}
    words = ("worse", "worst", "better", "hortfall", "are the favorable ones")
    unknown = page_of(audited(dataset, **request, threshold=630))
    assert [word for word in words if word in unknown] == []
    known = page_of(audited(dataset, **request, threshold=630, favorable_prediction="high"))
    assert "which is worse" in known


def test_a_price_that_only_the_approved_have_is_asked_about(loans):
    table = loans.with_columns(apr=pl.when(approved="yes").then(pl.col("risk") / 40))
    dataset = prepared(table, **CLEAN, label="approved", favorable_label="yes")
    (asked,) = questions(dataset, prediction_column="apr")
    assert {one.fields["favorable_prediction"] for one in asked.choices} == {"high", "low"}
    assert (
        audited(dataset, prediction_column="apr", favorable_prediction="low").finding.group
        == "Female"
    )
    with pytest.raises(InputError, match="give favorable_prediction"):
        audited(dataset, prediction_column="apr", favorable_label="low")


def test_a_label_that_only_the_approved_have_never_makes_approval_unwanted(loans):
    table = loans.with_columns(defaulted=pl.when(approved="yes").then("defaulted"))
    assert questions(prepared(table, **DEFAULTS), prediction_column="approved")


@pytest.mark.parametrize(
    ("fields", "request_fields"),
    [
        (
            DEFAULTS,
            {
                "prediction_column": "score",
                "higher_score_means": "no",
                "favorable_prediction": "low",
            },
        ),
        (
            DEFAULTS,
            {
                "prediction_column": "approved",
                "positive_prediction": "yes",
                "favorable_prediction": "yes",
            },
        ),
        (DEFAULTS, {"prediction_column": "defaulted", "favorable_prediction": "yes"}),
        (
            CLEAN,
            {
                "prediction_column": "score",
                "favorable_label": "high",
                "favorable_prediction": "low",
            },
        ),
        (
            CLEAN,
            {
                "prediction_column": "approved",
                "favorable_label": "no",
                "favorable_prediction": "yes",
            },
        ),
    ],
)
def test_fields_that_contradict_each_other_are_refused(loans, fields, request_fields):
    with pytest.raises(InputError, match="favorable_prediction: it contradicts favorable_label"):
        audited(prepared(loans, **fields), **request_fields)


def test_a_favorable_prediction_that_does_not_fit_the_column_is_refused(dataset):
    with pytest.raises(InputError, match="'ofer' is not one of"):
        audited(dataset, prediction_column="action", favorable_prediction="ofer")
    with pytest.raises(InputError, match="all the positive values, or all the others"):
        audited(
            dataset,
            prediction_column="action",
            positive_prediction="deny",
            favorable_prediction="offer",
        )
    with pytest.raises(InputError, match="`high` or `low`"):
        audited(dataset, prediction_column="score", threshold=630, favorable_prediction="yes")
    with pytest.raises(ValidationError, match="leave out favorable_prediction"):
        audited(dataset, b"model", favorable_prediction="high")


def test_equal_opportunity_with_no_direction_must_be_met_for_both_labels():
    rows = np.arange(8_000)
    is_woman, defaulted = rows % 2 == 0, rows // 2 % 2 == 0
    flagged = rows // 4 % 100 < np.where(defaulted, 80, np.where(is_woman, 36, 10))
    table = pl.DataFrame({"sex": is_woman, "flagged": flagged, "defaulted": defaulted})
    dataset = prepared(table, **CLEAN, label="defaulted")
    request = {"prediction_column": "flagged", "constraint": "equal_opportunity", "max_gap": 0.05}
    verdicts = [
        audited(dataset, **request, favorable_label=wanted).verdict
        for wanted in ("yes", "no", None)
    ]
    assert verdicts == ["met", "not_met", "inconclusive"]


def test_a_cut_of_a_score_is_not_worded_as_the_labels_outcome(loans):
    table = loans.select("sex", "score", hired=pl.col("defaulted") == "no")
    dataset = prepared(table, **CLEAN, label="hired", favorable_label="yes")
    report = audited(dataset, prediction_column="score", threshold=630)
    assert headline(report).startswith("Female applicants have a score of 630 or more at 0.")
    page = page_of(report)
    assert "are hired" not in page
    assert "Rate of “hired”" not in page


@pytest.mark.slow
def test_a_champions_favorable_prediction_orients_the_search(loans):
    dataset = prepared(
        loans.select("sex", "income", "approved", "defaulted"), **CLEAN, label="defaulted"
    )
    search = {"champion_column": "approved", "max_gap": 0.2}
    with pytest.raises(QuestionsError):
        train(dataset, **search)
    _, report = train(dataset, **search, favorable_prediction="yes")
    assert report.outcome.favorable == "no"
    assert report.comparison.champion.accuracy.value > 0.6

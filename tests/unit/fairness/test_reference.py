"""The reference group, the verdict against it, and the finding that leads."""

import numpy as np
import polars as pl
import pytest

from app.pages.finding import headline
from app.pages.verdict import explain_verdict
from core.errors import InputError
from tests.support.tables import audited, prepared

CLEAN = {"mode": "clean", "sensitive": ["race"], "favorable_label": "yes"}


def applicants(**groups):
    """From each group's (people, rate)."""
    rows = [
        (name, "yes" if place < round(size * rate) else "no")
        for name, (size, rate) in groups.items()
        for place in range(size)
    ]
    return pl.DataFrame(rows, ["race", "approved"], orient="row")


def audit(table, **settings):
    return audited(prepared(table, **CLEAN), prediction_column="approved", **settings)


LOANS = applicants(Asian=(100, 0.95), Black=(3_000, 0.6), White=(7_000, 0.8))


def test_the_default_reference_is_the_highest_group_that_is_large_enough():
    report = audit(LOANS)
    asian, black, white = report.groups
    assert report.reference_group == "White"
    figures = (black.count, black.difference, black.impact_ratio, black.shortfall)
    assert [figure.value for figure in figures] == pytest.approx([3_000, -0.2, 0.75, 600])
    assert (asian.small, asian.impact_ratio.value) == (True, pytest.approx(0.95 / 0.8))
    assert (white.difference.value, white.shortfall.value) == (0, 0)
    assert headline(report) == (
        "Black applicants are approved at 0.75 of the White rate (95% interval 0.73 to 0.77)."
    )
    assert audit(LOANS, min_share=0.005).reference_group == "Asian"


def test_the_finding_is_of_the_favorable_outcome_where_that_is_the_negative_one():
    table = LOANS.select("race", high_priced=(pl.col("approved") == "no").cast(int))
    dataset = prepared(table, **CLEAN | {"favorable_label": "0"})
    assert headline(audited(dataset, prediction_column="high_priced")).startswith(
        "Black people get the favorable outcome, “not high priced”, at 0.75 of the White rate"
    )


@pytest.mark.parametrize("limit", [{"min_ratio": 0.8}, {"max_gap": 0.1}])
def test_the_lowest_group_as_the_reference_hides_nothing(limit):
    report = audit(LOANS, reference_group="black", **limit)
    assert (report.reference_group, report.verdict) == ("Black", "not_met")
    assert report.groups[2].impact_ratio.value == pytest.approx(0.8 / 0.6)
    assert headline(report).startswith("Black applicants are approved at 0.75 of the White")


def test_groups_on_both_sides_of_the_reference_are_pointed_out():
    table = applicants(Low=(20_000, 0.44), Middle=(20_000, 0.5), High=(20_000, 0.56))
    assert audit(table, max_gap=0.1).verdict == "not_met"
    report = audit(table, max_gap=0.1, reference_group="Middle")
    assert (report.verdict, report.judgement.measured.value) == ("met", pytest.approx(0.06))
    assert "'Low' and 'High' are clearly further apart" in report.warnings[0]


def test_a_small_group_never_leads_but_counts_for_the_verdict_unless_min_share_is_given():
    table = applicants(Black=(4_000, 0.78), Native=(11, 0), White=(6_000, 0.8))
    report = audit(table, min_ratio=0.8)
    assert headline(report).startswith("Black applicants are approved at")
    assert "Native" not in headline(report)
    assert (report.verdict, report.judgement.furthest[0]) == ("not_met", "Native")
    report = audit(table, min_ratio=0.8, min_share=0.02)
    assert (report.verdict, report.judgement.not_judged) == ("met", ["Native"])
    assert "groups under 2% were not judged: 'Native'" in explain_verdict(report)


def test_noise_does_not_excuse_a_group_that_is_just_over_min_share():
    table = applicants(Few=(220, 0.1), Many=(5_000, 0.8), More=(4_780, 0.8))
    fields = CLEAN | {"mode": "simulate", "epsilon": [1]}
    reports = [
        audited(
            prepared(table, **fields, seed=seed),
            prediction_column="approved",
            min_ratio=0.8,
            min_share=0.02,
        )
        for seed in range(30)
    ]
    assert sum(report.verdict == "met" for report in reports) <= 1


def test_noise_among_equal_groups_does_not_lead():
    table = applicants(**dict.fromkeys("abcde", (1_000, 0.5)))
    fields = CLEAN | {"mode": "simulate", "epsilon": [1], "clean_ratio": 0}
    reports = [
        audited(prepared(table, **fields, seed=seed), prediction_column="approved")
        for seed in range(40)
    ]
    assert np.mean([report.gaps.demographic_parity.value for report in reports]) > 0.1
    assert sum("no clear difference" in headline(report) for report in reports) >= 37


def test_a_reference_for_each_attribute():
    table = LOANS.with_columns(sex=pl.Series(["F", "M"] * (len(LOANS) // 2)))
    dataset = prepared(table, **CLEAN | {"sensitive": ["race", "sex"]})

    def references(given):
        report = audited(dataset, prediction_column="approved", reference_group=given)
        return [breakdown.reference_group for breakdown in (report, *report.by_attribute.values())]

    for given in (["Black", "M"], ["m", "black"], "Black & M"):
        assert references(given) == ["Black & M", "Black", "M"]
    assert references("Black")[:2] == ["Black & F", "Black"]
    with pytest.raises(InputError, match="'Green' is not one of the groups 'Asian'"):
        references("Green")
    with pytest.raises(InputError, match="one group for each"):
        references(["Black", "White"])

"""An audit of the label itself reports on the decisions that were really made."""

import numpy as np
import polars as pl
import pytest

from app.pages.finding import headline
from core.errors import InputError
from core.fairness.measures.performance import Performance
from core.monitors.identity import digest_of
from tests.support.tables import BIASED_FIELDS, audited, biased, page_of, prepared

HIRED = {"mode": "clean", "sensitive": ["sex"], "label": "hired"}


def hires(women=60, men=110):
    hired = np.concatenate([np.arange(200) < women, np.arange(200) < men])
    return pl.DataFrame(
        {"sex": ["Female"] * 200 + ["Male"] * 200, "hired": np.where(hired, "yes", "no")}
    )


@pytest.mark.parametrize("request_fields", [{}, {"prediction_column": "Hired"}])
def test_the_label_is_audited_with_no_figure_that_compares_it_with_itself(request_fields):
    report = audited(prepared(hires(), **HIRED), **request_fields, max_gap=0.1)
    assert report.gaps.demographic_parity.value == pytest.approx(0.25)
    assert report.performance == Performance(selection_rate=0.425)
    assert report.gaps.equalized_odds.value is None
    assert report.groups[0].true_positive_rate.value is None
    assert report.verdict == "not_met"
    assert headline(report).startswith("Female applicants are hired at 0.55 of the Male rate")
    assert "Right and wrong decisions" not in page_of(report)


@pytest.mark.parametrize("mode", ["simulate", "raw", "randomized"])
def test_it_works_under_noise_with_drivers_controls_and_segments(mode):
    fields = BIASED_FIELDS | {"mode": mode, "seed": 1 if mode == "simulate" else None}
    table = biased(3_000)
    if mode == "randomized":
        is_switched = np.random.default_rng(1).random(3_000) < 1 / (1 + np.exp(2))
        table = table.with_columns(
            group=np.where((table["group"] == "g0").to_numpy() != is_switched, "g0", "g1")
        )
    report = audited(
        prepared(table, **fields), drivers=True, controls=["skill"], segment_column="town"
    )
    assert report.gaps.demographic_parity.value == pytest.approx(0.38, abs=0.12)
    assert report.drivers
    assert report.groups[0].adjusted_difference.value is not None
    assert [part.gaps.equal_opportunity.value for part in report.segments.values()] == [None] * 3


def test_rows_with_no_label_have_no_decision():
    table = pl.concat([hires(), pl.DataFrame({"sex": ["Female"] * 50, "hired": ["withdrew"] * 50})])
    report = audited(
        prepared(table, **HIRED, ignore_label=["withdrew"]), favorable_prediction="yes"
    )
    assert (report.run.measured_rows, report.groups[0].favorable_rate.value) == (
        400,
        pytest.approx(0.3),
    )


@pytest.mark.parametrize(
    "fields", [{"constraint": "equal_opportunity"}, {"threshold": 0}, {"positive_prediction": "no"}]
)
def test_fields_that_do_not_suit_the_label_are_refused(fields):
    with pytest.raises(InputError, match=f"{next(iter(fields))}: "):
        audited(prepared(hires(), **HIRED), **fields)


def test_with_no_label_a_column_must_be_named():
    with pytest.raises(InputError, match="Give prediction_column or job_id"):
        audited(prepared(hires(), mode="clean", sensitive=["sex"]))


def test_batches_that_differ_only_in_their_decisions_are_not_the_same_batch():
    first, second = (prepared(hires(women), **HIRED) for women in (60, 110))
    assert digest_of(first, [], with_labels=True) != digest_of(second, [], with_labels=True)

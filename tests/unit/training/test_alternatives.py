"""Holding a selection rate, aiming inside a limit, and comparing with a champion."""

import re

import numpy as np
import polars as pl
import pytest

from core.errors import InputError
from core.model.runtime import Model
from tests.support.alternatives import RIVALS, tally_changes
from tests.support.population import coverage
from tests.support.tables import BIASED_FIELDS, biased, page_of, prepared, train

HALF = {"method": "calibrated", "test_fraction": 0.5}
CLEAN = {"mode": "clean", "label": "y", "sensitive": ["group"], "favorable_label": "1"}
ROW = pl.int_range(pl.len())


@pytest.mark.slow
@pytest.mark.parametrize("rate", [0.15, 0.85])
def test_the_rate_is_held_along_the_whole_frontier(rate):
    dataset = prepared(biased(60_000, groups=3), **BIASED_FIELDS)
    _, report = train(dataset, max_gap=0.05, selection_rate=rate, **HALF)
    rates = [
        performance.selection_rate
        for performance in (report.performance, report.baseline.performance, *report.frontier)
    ]
    assert len(report.frontier) > 2
    assert rates == pytest.approx([rate] * len(rates), abs=0.01)
    assert (
        report.true_gaps.demographic_parity.value
        < 0.075
        < report.baseline.gaps.demographic_parity.value
    )
    assert not report.worse_than_constant


def test_a_rate_that_moves_is_pointed_out():
    _, report = train(prepared(biased(30_000, intercept=-1.5), **CLEAN), min_ratio=0.9, **HALF)
    assert "To rule that out, give selection_rate" in page_of(report)


@pytest.mark.slow
def test_what_ships_holds_the_gap_where_trees_follow_the_rule_badly():
    """Many weak proxies with many values each, as occupations and industries are."""
    rng, table = np.random.default_rng(0), biased(80_000, groups=3, shift=0)
    group = table["group"].str.slice(1).cast(int).to_numpy()
    for place in range(6):
        chances = rng.dirichlet([6] * 150, 3).cumsum(axis=1)
        codes = (rng.random(len(table))[:, None] > chances[group]).sum(axis=1)
        table = table.with_columns(pl.Series(f"kind{place}", [f"k{code}" for code in codes]))
    _, report = train(prepared(table, **CLEAN), max_gap=0.1, selection_rate=0.5, **HALF)
    assert report.baseline.gaps.demographic_parity.value > 0.2
    assert report.gaps.demographic_parity.value == pytest.approx(0.1, abs=0.02)


@pytest.mark.slow
def test_thirty_positives_are_not_chased_and_no_target_is_claimed():
    for seed in range(6):
        rng = np.random.default_rng(seed)
        features = rng.normal(size=(2_500, 6))
        table = pl.DataFrame(features).with_columns(
            group=rng.random(2_500) < 0.05,
            y=(rng.random(2_500) < 1 / (1 + np.exp(-0.7 * features[:, 0]))).astype(int),
        )
        _, report = train(
            prepared(table, **CLEAN), constraint="equal_opportunity", max_gap=0.05, **HALF
        )
        assert report.performance == report.baseline.performance
        assert not report.training["target_reached"]


def test_the_held_out_rows_play_no_part_in_the_model():
    table = biased(8_000).with_columns(held=ROW % 4 == 0)
    flipped = table.with_columns(y=pl.when("held").then(1 - pl.col("y")).otherwise("y"))
    first, second = (
        train(prepared(version, **CLEAN), max_gap=0.1, test_column="held")[0]
        for version in (table, flipped)
    )
    assert first == second


@pytest.mark.slow
def test_assurance_makes_the_verdict_met():
    reports = [
        train(
            prepared(biased(20_000, seed=seed), **BIASED_FIELDS),
            max_gap=0.1,
            assurance=0.95,
            **HALF,
        )[1]
        for seed in range(8)
    ]
    assert sum(report.verdict == "met" for report in reports) >= 7
    assert 0.02 < np.mean([report.true_gaps.demographic_parity.value for report in reports]) < 0.06


def test_too_few_rows_for_assurance_are_told_how_many_would_do():
    settings = {"min_ratio": 0.85, "assurance": 0.9, "favorable_label": "1", **HALF}
    with pytest.raises(InputError, match="rows like these, and there are 2,000") as refusal:
        train(prepared(biased(2_000), **BIASED_FIELDS), **settings)
    rows = int(re.search(r"about ([\d,]+)", str(refusal.value))[1].replace(",", ""))
    with pytest.raises(InputError, match=r"assurance: .* rows like these"):
        train(prepared(biased(rows * 2 // 3), **BIASED_FIELDS), **settings)
    assert train(prepared(biased(rows * 6 // 5), **BIASED_FIELDS), **settings)[1].verdict == "met"


def test_the_comparison_equals_plain_arithmetic_on_the_held_out_rows():
    table = biased(30_000).with_columns(
        held=ROW % 3 == 0, old=pl.when(ROW % 50 > 0).then(pl.col("skill") + 0.2 * pl.col("proxy1"))
    )
    dataset = prepared(table, **CLEAN, exclude=["old"])
    content, report = train(
        dataset, min_ratio=0.9, champion_column="old", champion_threshold=0.6, test_column="held"
    )
    rows = table.filter("held", pl.col("old").is_not_null())
    rows = rows.with_columns(
        before=pl.col("old") >= 0.6, after=Model(content).score_table(rows.to_dict())[0] >= 0.5
    )
    found = report.comparison
    assert (found.rows, found.is_adjustment) == (len(rows), False)
    assert abs(found.change.selection_rate.value) < 0.012
    accuracies = [(rows[column] == rows["y"]).mean() for column in ("before", "after")]
    assert found.change.accuracy.value == pytest.approx(accuracies[1] - accuracies[0])
    assert found.alternative.outcome_rate.value == pytest.approx(rows.filter("after")["y"].mean())
    assert found.change.lowest_impact_ratio.low > 0.2
    first = rows.filter(group="g0")
    assert found.swaps[0].swapped_in.value == pytest.approx(
        (first["after"] & ~first["before"]).sum()
    )
    assert "The alternative is fairer than the model in use" in page_of(report)


@pytest.mark.slow
@pytest.mark.parametrize("name", list(RIVALS)[:4])
def test_the_paired_intervals_cover(name):
    """With so few draws, a true 95% can come out at 88%. The benchmark has the fine figures."""
    counts = tally_changes(RIVALS[name], 100, np.random.default_rng(0))
    each = [coverage(counts, kind) for kind in {kind for kind, _ in counts}]
    assert len(each) == 7
    assert min(each) >= 0.88
    assert np.mean(each) >= 0.93

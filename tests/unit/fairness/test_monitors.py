"""The alarm on the limit, pooled rates, and drift."""

from functools import cache

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

from core.fairness.sequential.betting import Bets, bet_on
from core.fairness.sequential.totals import Totals
from core.monitors.drift import DriftDetector, Profile, stability_index
from core.monitors.identity import digest_of
from tests.support.monitored import SHIFT_AT, SMALL_GROUP, YEARS, Year
from tests.support.tables import audited, biased, prepared

FIELDS = {"mode": "clean", "sensitive": ["group"], "label": "y"}


@pytest.mark.slow
@pytest.mark.parametrize("name", YEARS)
def test_false_alarms_are_rare_and_a_shift_of_two_errors_is_caught(name):
    year, rng = YEARS[name], np.random.default_rng(1)
    assert year.false_alarms(300, rng) <= 0.05
    assert year.median_delay(100, rng, shift=2) <= 6


def test_the_alarm_names_the_group_and_where_the_evidence_began():
    alarms = YEARS["Five groups"].first_alarms(100, np.random.default_rng(2), shift=3)
    assert np.mean([alarm.bet < 4 for alarm in alarms]) > 0.95  # The first group's bets.
    assert np.median([alarm.began for alarm in alarms]) == SHIFT_AT


def test_a_group_too_small_for_one_batch_is_caught_over_several():
    rng = np.random.default_rng(3)
    assert SMALL_GROUP.false_alarms(300, rng) <= 0.05
    assert SMALL_GROUP.median_delay(100, rng, shift=2) <= 10


def test_the_same_people_in_every_batch_count_once_if_the_monitor_is_told():
    one = Year((0.5, 0.5), 0).totals(np.array([570, 480, 430, 520]))  # 1.8 errors past the limit.
    again, pair = Totals(np.tile(one.sums, (12, 1, 1, 1))), np.array([0, 1])
    bets = Bets(pair, pair[::-1], ratio=1, slack=0.05)
    assert bet_on(again, bets, pair).crossings
    assert not bet_on(again, bets, pair, repeats=12).crossings


def test_pooled_rates_have_wilsons_intervals():
    year = Year((0.5, 0.5), 0)
    sums = year.totals(np.array([3, 40, 1, 60])).sums + year.totals(np.array([2, 45, 1, 50])).sums
    small = Totals(sums).rates().estimates()[0]
    assert (small.low, small.high) == pytest.approx(binomtest(2, 7).proportion_ci(method="wilson"))
    wider = Totals(sums).among_groups(np.array([2, 0]), 3).rates().estimates()
    assert (wider[2], wider[1].value) == (small, None)


def test_the_stability_index_is_the_usual_one():
    before, after = np.array([0.5, 0.3, 0.2]), np.array([0.3, 0.3, 0.4])
    expected = ((before - after) * np.log(before / after)).sum()
    assert stability_index(before * 1e7, after * 1e6) == pytest.approx(expected, rel=1e-4)


def feed(rows, seed):
    rng = np.random.default_rng([seed, 6])
    return biased(rows, seed=seed).with_columns(
        chosen=pl.col("skill") > 0,
        gain=np.where(rng.random(rows) < 0.08, rng.lognormal(8, size=rows).round(), 0),
        employer=pl.Series(rng.zipf(1.3, rows) % 900).cast(str) + " Ltd",
        opened=pl.date(2024, 1, 1) + pl.duration(days=30 * seed + pl.int_range(rows) % 30),
    )


@cache
def first_profile(rows):
    dataset = prepared(feed(rows, 0), **FIELDS)
    return Profile.of(dataset, audited(dataset, prediction_column="chosen"))


@pytest.mark.slow
@pytest.mark.parametrize("rows", [300, 5_000])
def test_unchanged_data_raises_no_drift_alarm(rows):
    comparer = DriftDetector(first_profile(rows), [])
    assert {"gain", "employer", "opened"} <= comparer.reference.features.keys()
    for seed in range(1, 27):
        assert comparer.features(prepared(feed(rows, seed), **FIELDS), needs_all=True)[1] == []


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("proxy0", pl.lit(None), "is blank in 100%"),
        ("opened", pl.lit(None), "is blank in 100%"),
        ("town", pl.col("town").replace({"north": "N"}), "has unseen values in 3"),
        ("town", pl.col("town").replace({"north": "1", "south": "2", "east": "3"}), "unseen"),
        ("town", pl.col("town").replace({"north": "south"}), "has shifted"),
        ("proxy1", pl.col("proxy1") * 100, "is out of its range"),
        ("gain", pl.col("gain") * 100, "is out of its range"),
        ("proxy1", pl.col("proxy1") + 0.7, "'proxy1'"),
    ],
)
def test_a_broken_column_is_named(name, change, message):
    broken = prepared(feed(1_000, 1).with_columns(change.alias(name)), **FIELDS)
    drift, faults = DriftDetector(first_profile(3_000), []).features(broken, needs_all=False)
    assert [(fault.feature, message in fault.message) for fault in faults] == [(name, True)]
    assert (drift[0].feature, drift[0].alarm) == (name, True)
    assert not DriftDetector(first_profile(3_000), [name]).features(broken, needs_all=False)[1]


def test_a_batch_is_known_by_its_rows():
    def digest(table, **fields):
        return digest_of(prepared(table, **FIELDS | fields), ["skill", "town", "chosen"])

    table, raw = feed(500, 0), {"mode": "raw", "epsilon": [1]}
    assert digest(table) == digest(table.reverse().drop("y"), label=None, **raw)
    assert digest(table) != digest(feed(500, 1))
    bare = table.select("group", "y", "chosen")
    assert digest(bare) == digest(bare) != digest(bare.reverse())
    assert digest(bare, **raw) is None

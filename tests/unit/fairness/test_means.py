"""The measuring library on plain arrays, against other libraries and closed forms."""

import numpy as np
import polars as pl
import pytest
import svy
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn import metrics

from core.fairness.estimation.comparisons import differences, ratios
from core.fairness.estimation.means import group_means, paired_change
from core.fairness.estimation.shares import group_shares
from core.fairness.measures.performance import measure_performance
from core.fairness.membership.disclosed import disclosed
from core.fairness.membership.randomized import randomized
from core.fairness.sampling import Sampling
from core.privacy.randomized_response import channel, randomize
from tests.support.tables import prepared


def ends(estimates):
    return np.array(
        [(estimate.low, estimate.value, estimate.high) for estimate in estimates], dtype=float
    )


def noisy(truth, rng, epsilon=1.5):
    groups = int(truth.max()) + 1
    clean = rng.random(len(truth)) < 0.2
    answers = np.where(clean, truth, randomize(truth, groups, epsilon, rng.random))
    return randomized(answers, clean, channel(epsilon, [1] * groups))


def test_a_mean_of_disclosed_rows_has_students_interval_however_far_from_zero():
    rng = np.random.default_rng(0)
    groups, values = rng.integers(3, size=60), 1e9 + rng.normal(size=60)
    among = rng.random(60) < 0.7
    found = ends(group_means(disclosed(groups, 3), values, among).estimates())
    for group, (low, _, high) in enumerate(found - 1e9):
        expected = stats.ttest_1samp(values[among & (groups == group)] - 1e9, 0)
        assert (low, high) == pytest.approx(expected.confidence_interval(), abs=1e-6)


def test_a_paired_change_has_the_paired_t_interval():
    rng = np.random.default_rng(0)
    before = rng.normal(size=40)
    after = before + rng.normal(0.1, 0.05, 40)
    (found,) = paired_change(disclosed(np.zeros(40, int), 1), before, after).estimates()
    assert (found.low, found.high) == pytest.approx(
        stats.ttest_rel(after, before).confidence_interval()
    )


def test_a_difference_of_disclosed_rates_is_newcombes():
    hits, sizes = (56, 48), (70, 80)
    values = np.concatenate(
        [np.arange(size) < count for count, size in zip(hits, sizes, strict=True)]
    )
    found, itself = differences(group_means(disclosed(np.repeat([0, 1], sizes), 2), values), 1)
    first, second = (
        stats.binomtest(*counts).proportion_ci(method="wilson")
        for counts in zip(hits, sizes, strict=True)
    )
    assert found.low == pytest.approx(0.2 - np.hypot(0.8 - first.low, second.high - 0.6))
    assert found.high == pytest.approx(0.2 + np.hypot(first.high - 0.8, 0.6 - second.low))
    assert (itself.low, itself.value, itself.high) == (0, 0, 0)


def test_scores_their_comparisons_and_changes_are_covered_through_the_noise():
    rng, covered = np.random.default_rng(0), []
    level, change = np.array([600, 640, 700]), np.array([5, 0, -5])
    for _ in range(600):
        truth = rng.choice(3, 1_500, p=[0.2, 0.3, 0.5])
        person = np.repeat(np.arange(1_500), 2)
        scores = (level[truth] + rng.normal(0, 60, 1_500))[person] + rng.normal(0, 30, 3_000)
        later = scores + change[truth][person] + rng.normal(0, 10, 3_000)
        membership = noisy(truth, rng).take(person)
        sampling = Sampling(3_000, rng.lognormal(0, 0.5, 1_500)[person], people=person)
        means = group_means(membership, scores, sampling=sampling)
        changes = paired_change(membership, scores, later, sampling=sampling)
        checks = [
            (means.estimates(), level),
            (differences(means, 2)[:2], level[:2] - level[2]),
            (ratios(means, 2)[:2], level[:2] / level[2]),
            (changes.estimates(), change),
            (differences(changes, 2)[:2], change[:2] - change[2]),
        ]
        covered.append(
            [np.mean((ends(e)[:, 0] <= true) & (true <= ends(e)[:, 2])) for e, true in checks]
        )
    assert (np.mean(covered, axis=0) >= 0.93).all()
    assert (np.mean(covered, axis=0) <= 0.98).all()


def assert_matches_svy(means, table, names):
    sample = svy.Sample(data=table, design=svy.Design(wgt="weight", psu="unit"))
    expected = sample.estimation.mean("value", by="group").to_polars().sort("group")
    assert expected["group"].to_list() == names
    np.testing.assert_allclose(means.value, expected["est"])
    np.testing.assert_allclose(means.standard_error, expected["se"])
    return expected


@pytest.mark.parametrize("as_rate", [True, False])
def test_weighted_means_and_clustered_errors_are_a_survey_librarys(as_rate):
    rng = np.random.default_rng(0)
    unit, groups = rng.integers(25, size=2_000), rng.integers(3, size=2_000)
    weights, values = rng.lognormal(size=2_000), rng.normal(size=25)[unit] + rng.normal(size=2_000)
    values = values > 0.5 if as_rate else values
    means = group_means(disclosed(groups, 3), values, None, Sampling(2_000, weights, clusters=unit))
    columns = {
        "group": groups.astype(str),
        "value": values.astype(float),
        "weight": weights,
        "unit": unit,
    }
    assert_matches_svy(means, pl.DataFrame(columns), ["0", "1", "2"])


def test_nhanes_matches_a_survey_library(data):
    design = {"weight_column": "WTMEC2YR", "cluster_column": ["SDMVSTRA", "SDMVPSU"]}
    dataset = prepared(
        data / "nhanes.csv", mode="clean", sensitive=["Race1"], label="Diabetes", **design
    )
    means = group_means(dataset.attribute.membership, dataset.labels == 1, None, dataset.sampling)
    table = pl.read_csv(data / "nhanes.csv").select(
        group="Race1",
        value=(pl.col("Diabetes") == "Yes").cast(float),
        weight="WTMEC2YR",
        unit=pl.col("SDMVSTRA") * 10 + pl.col("SDMVPSU"),
    )
    expected = assert_matches_svy(means, table, dataset.attribute.groups)
    # Ours are a little wider, since a group that lives in few clusters has few degrees of freedom.
    widths = (
        np.ptp(ends(means.estimates()), axis=1) / (expected["uci"] - expected["lci"]).to_numpy()
    )
    assert ((widths > 1) & (widths < 1.1)).all()


@given(st.integers(0, 10**6), st.booleans(), st.booleans())
def test_counts_are_expanded_rows_and_the_weights_scale_is_nothing(seed, weighted, clustered):
    rng = np.random.default_rng(seed)
    membership, values = noisy(np.arange(80) % 2, rng), rng.random(80) < 0.4
    counts, weights = rng.integers(1, 9, 80), rng.lognormal(size=80) if weighted else None
    clusters = rng.integers(20, size=80) if clustered else None
    rows = np.repeat(np.arange(80), counts)
    counted = Sampling(80, weights, counts, clusters=clusters)
    expanded = Sampling(80, weights * 1e4 if weighted else None, clusters=clusters).take(rows)
    for measure in (
        lambda members, values, sampling: group_means(members, values, None, sampling).estimates(),
        lambda members, _, sampling: group_shares(members, sampling),
    ):
        from_counts = ends(measure(membership, values, counted))
        assert np.isfinite(from_counts).any()
        np.testing.assert_allclose(
            from_counts,
            ends(measure(membership.take(rows), values[rows], expanded)),
            atol=1e-9,
        )


def test_minimum_sizes_count_people_and_not_rows_or_weights():
    person = np.repeat(np.arange(24), 12)
    groups = np.minimum(person // 4, 1)
    sampling = Sampling(len(person), np.where(groups, 1.0, 1e3), people=person)
    four, twenty = group_means(disclosed(groups, 2), person % 2 == 0, None, sampling).estimates()
    assert "too few people" in four.reason
    assert twenty.value == 0.5


def test_a_group_within_one_cluster_has_no_interval():
    cluster = np.arange(1_000) % 10
    means = group_means(
        disclosed(np.minimum(cluster, 1), 2),
        np.arange(1_000) % 3 == 0,
        sampling=Sampling(1_000, clusters=cluster),
    )
    assert means.measurable.tolist() == [False, True]
    assert "one cluster" in means.estimates()[0].reason


def test_weighted_performance_is_scikit_learns():
    rng = np.random.default_rng(0)
    labels, weights = rng.integers(2, size=500), rng.lognormal(size=500)
    scores = (rng.random(500) + 0.3 * labels).round(1)
    decisions, given = scores > 0.6, {"sample_weight": weights}
    found = measure_performance(labels, decisions, Sampling(500, weights), scores)
    assert found.model_dump() == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(labels, decisions, **given),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, decisions, **given),
            "f1": metrics.f1_score(labels, decisions, **given),
            "auc": metrics.roc_auc_score(labels, scores, **given),
            "selection_rate": np.average(decisions, weights=weights),
        }
    )

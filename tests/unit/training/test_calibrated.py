from itertools import permutations

import numpy as np
import onnx
import polars as pl
import pytest
from scipy.optimize import linprog

from core.fairness.sampling import Sampling
from core.jobs.training import run as training
from core.jobs.training.plan import plan_training
from core.jobs.training.request import read_job_request
from core.methods.calibrated.dual import Bounds, Dual
from core.methods.calibrated.rates import Rates
from tests.support.tables import BIASED_FIELDS, biased, prepared, train

HALF = {"method": "calibrated", "test_fraction": 0.5}


@pytest.fixture(scope="module")
def four_groups():
    return prepared(biased(120_000, groups=4), **BIASED_FIELDS)


def test_the_dual_reaches_the_linear_programs_optimum():
    rng = np.random.default_rng(0)
    membership = rng.dirichlet([0.5] * 3, 2_000)
    gains = np.tanh(rng.normal(size=2_000) + membership @ [-1, 0, 1])
    phi = membership / membership.mean(axis=0)
    dual = Dual(gains, Rates(phi, phi / 2_000, Sampling(2_000)))
    bounds = Bounds.on_pairs(np.array([*permutations(range(3), 2)]), 3, slack=0.03)
    decisions = dual.margins(dual.solve(bounds)) >= 0
    pairs = [(phi[:, a] - phi[:, b]) / 2_000 for a in range(3) for b in range(3) if a != b]
    best = linprog(-gains / 2_000, A_ub=pairs, b_ub=[0.03] * 6, bounds=(0, 1))
    assert np.ptp(decisions @ phi / 2_000) == pytest.approx(0.03, abs=0.004)
    assert gains @ decisions / 2_000 == pytest.approx(-best.fun, abs=0.003)


@pytest.mark.slow
@pytest.mark.parametrize(
    "constraint", ["demographic_parity", "equal_opportunity", "equalized_odds"]
)
def test_each_constraint_is_held_over_four_groups(four_groups, constraint):
    _, report = train(four_groups, constraint=constraint, **HALF)
    assert report.baseline.gaps.of(constraint).value > 0.1
    assert report.true_gaps.of(constraint).value < 0.045
    assert report.performance.accuracy > 0.72
    assert report.training["target_reached"]


def test_the_frontier_runs_from_equal_rates_to_the_baseline():
    _, report = train(prepared(biased(40_000), **BIASED_FIELDS), max_gap=0.1, tolerance=0.2, **HALF)
    frontier = report.frontier
    assert [point.max_gap for point in frontier] == sorted(point.max_gap for point in frontier)
    for point in frontier:
        assert point.gap.value == pytest.approx(point.max_gap, abs=0.035)
    assert frontier[0].accuracy < frontier[-1].accuracy == report.baseline.performance.accuracy
    (chosen,) = (point for point in frontier if point.chosen)
    assert (chosen.max_gap, chosen.accuracy) == (0.1, report.performance.accuracy)
    assert report.verdict == "met"


def test_a_lender_with_rare_defaults_gets_a_useful_model_and_the_ratio():
    table = biased(80_000, intercept=-4.2)
    assert 0.04 < table["y"].mean() < 0.08
    dataset = prepared(table, **BIASED_FIELDS, favorable_label="0")
    _, report = train(dataset, min_ratio=0.9, threshold="balanced", **HALF)
    assert report.performance.balanced_accuracy > 0.75
    assert report.lowest_impact_ratio.value == pytest.approx(0.9, abs=0.03)
    assert report.frontier[-1].lowest_impact_ratio.value < 0.75


@pytest.mark.slow
def test_intersections_with_unknowns_and_no_clean_rows():
    table = biased(80_000).with_columns(
        age=pl.when(pl.col("skill") + pl.Series(np.random.default_rng(1).normal(0, 3, 80_000)) > 0)
        .then(pl.lit("old"))
        .otherwise(pl.lit("young")),
        group=pl.when(pl.int_range(pl.len()) % 10 > 0).then("group"),
    )
    fields = BIASED_FIELDS | {"sensitive": ["group", "age"], "clean_ratio": 0, "epsilon": [3]}
    _, report = train(prepared(table, **fields), max_gap=0.2, **HALF)
    assert report.true_gaps.demographic_parity.value == pytest.approx(0.2, abs=0.05)
    assert report.unknown.count > 3_000


def test_self_selected_disclosure_does_not_mislead_it():
    table = biased(80_000)
    willing = np.where((table["group"] == "g1") & (table["y"] == 1), 0.6, 0.08)
    table = table.with_columns(told=np.random.default_rng(1).random(80_000) < willing)
    _, report = train(prepared(table, **BIASED_FIELDS, clean_column=["told"]), **HALF)
    assert report.training["estimator"] == "inverse"
    assert report.true_gaps.demographic_parity.value < 0.045


def test_an_unreachable_target_gives_the_nearest_useful_model_and_says_why():
    rng = np.random.default_rng(0)
    group = rng.random(20_000) < 0.5
    x = 4 * group + rng.normal(size=20_000)  # The one feature is all but the group itself.
    table = pl.DataFrame(
        {"x": x, "group": group, "y": rng.random(20_000) < np.where(group, 0.85, 0.15)}
    )
    _, report = train(prepared(table, **BIASED_FIELDS), **HALF)
    assert not report.training["target_reached"]
    assert any("cannot be reached" in warning for warning in report.warnings)
    assert report.verdict == "not_met"
    assert report.performance.accuracy > 0.52
    assert not report.one_class


@pytest.mark.slow
def test_the_file_is_one_set_of_trees_whatever_the_threads():
    dataset = prepared(biased(70_000), **BIASED_FIELDS)
    request = read_job_request({"dataset_id": "test", "max_gap": 0.05, "test_fraction": 0.1})
    one, four = (
        training.train(dataset, plan_training(dataset.description, request), threads=threads)[0]
        for threads in (1, 4)
    )
    assert one == four
    graph = onnx.load_from_string(one).graph
    assert [node.op_type for node in graph.node if node.op_type in ("TreeEnsemble", "Gemm")] == [
        "TreeEnsemble"
    ]
    assert "group" not in [given.name for given in graph.input]

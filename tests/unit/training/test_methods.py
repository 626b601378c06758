import numpy as np
import pytest
from scipy.optimize import minimize

from core.errors import InputError, TrainingError
from core.methods.networks.corscale import tolerance_scales
from core.methods.networks.fairrf import project_to_simplex
from core.methods.networks.fairsp import estimate_corruption
from core.methods.networks.rnf import draw_partners
from core.privacy.randomized_response import channel
from tests.support.tables import BIASED_FIELDS, biased, prepared, train


@pytest.fixture(scope="module")
def dataset():
    return prepared(biased(16_000), **BIASED_FIELDS)


def true_gaps(dataset, **settings):
    _, report = train(dataset, test_fraction=0.5, **settings)
    assert report.performance.accuracy > 0.68
    return report.true_gaps


def true_gap(dataset, constraint="demographic_parity", **settings):
    return true_gaps(dataset, constraint=constraint, **settings).of(constraint).value


@pytest.fixture(scope="module")
def gap_of_remove_s(dataset):
    return true_gap(dataset, method="remove_s")


@pytest.mark.parametrize(
    ("method", "on", "off"),
    [
        ("fairsp", {}, {"beta": 0}),
        ("fairsp", {"correction": False}, {"correction": False, "beta": 0}),
        ("clean", {"beta": 1}, {"beta": 0}),
        ("private", {"beta": 1}, {"beta": 0}),
        ("clean_private", {"beta": 1}, {"beta": 0}),
        ("fairrf", {"eta": 1, "related_features": ["proxy0", "proxy1"]}, {"eta": 0}),
        ("corscale", {}, {"max_gap": 1}),
    ],
)
def test_the_fairness_term_shrinks_the_gap(dataset, method, on, off):
    assert true_gap(dataset, method=method, **on) < true_gap(dataset, method=method, **off) - 0.04


def test_rnf_shrinks_the_gap_of_its_own_teacher(dataset, gap_of_remove_s):
    assert true_gap(dataset, method="rnf") < gap_of_remove_s - 0.04


def test_vanilla_uses_the_reports_and_remove_s_does_not(dataset, gap_of_remove_s):
    assert true_gap(dataset, method="vanilla") > gap_of_remove_s + 0.02


@pytest.mark.slow
@pytest.mark.parametrize(("groups", "clean_ratio"), [(2, 0), (2, 1), (3, 0.2)])
def test_fairsp_for_any_constraint_groups_and_clean_ratio(groups, clean_ratio):
    dataset = prepared(biased(16_000, groups), **BIASED_FIELDS, clean_ratio=clean_ratio)
    unconstrained = true_gaps(dataset, beta=0)
    for constraint in ("demographic_parity", "equal_opportunity", "equalized_odds"):
        gap = true_gap(dataset, constraint, beta=1)
        assert gap < unconstrained.of(constraint).value - 0.03, constraint


def test_the_correction_matters_when_the_noise_is_heavy():
    dataset = prepared(biased(30_000), **BIASED_FIELDS | {"epsilon": [0.5], "clean_ratio": 0})
    assert true_gap(dataset) < true_gap(dataset, correction=False) - 0.05


@pytest.mark.parametrize(
    ("clean_ratio", "source"), [(0.2, "estimated"), (0.001, "known"), (1, None)]
)
def test_the_report_says_which_corruption_matrix_ran(clean_ratio, source):
    _, report = train(prepared(biased(3_000), **BIASED_FIELDS, clean_ratio=clean_ratio), steps=5)
    assert report.training["corruption"] == source


def test_equation_7_recovers_the_channel_when_features_give_the_group():
    membership = np.eye(3)[np.arange(300) % 3]
    truth = channel(1, [1, 1, 1])
    np.testing.assert_allclose(estimate_corruption(membership @ truth, membership), truth)


def test_methods_refuse_rows_that_they_cannot_use():
    dataset = prepared(biased(500), **BIASED_FIELDS, clean_ratio=0)
    with pytest.raises(InputError, match="clean rows alone"):
        train(dataset, method="clean")
    with pytest.raises(InputError, match="needs clean training rows from every group"):
        train(dataset, corruption="estimated")
    with pytest.raises(TrainingError, match="diverged"):
        train(dataset, learning_rate=1e9)


def test_the_simplex_projection_matches_a_general_solver():
    point = np.array([0.9, -0.3, 0.4, 0.35])
    adds_to_one = {"type": "eq", "fun": lambda x: x.sum() - 1}
    nearest = minimize(
        lambda x: ((x - point) ** 2).sum(), point, bounds=[(0, 1)] * 4, constraints=adds_to_one
    )
    np.testing.assert_allclose(project_to_simplex(point), nearest.x, atol=1e-6)


def test_corscales_factor_is_the_papers():
    p, share = 1 / (1 + np.e), 0.3
    reported = share * (1 - p) + (1 - share) * p
    scales = tolerance_scales(channel(1, [1, 1]), np.array([reported, 1 - reported]))
    assert scales[0, 1] == pytest.approx(
        (1 - 2 * p) * share * (1 - share) / (reported * (1 - reported))
    )


def test_rnf_pairs_the_same_label_with_another_group():
    rng = np.random.default_rng(0)
    labels, groups = rng.integers(2, size=300), rng.integers(3, size=300)
    partners = draw_partners(labels, groups, rng)
    assert (labels[partners] == labels).all()
    assert (groups[partners] != groups).all()


def test_the_report_finds_the_proxies(dataset):
    inference = train(dataset, method="vanilla")[1].privacy.inference
    assert {proxy.column for proxy in inference.proxies[:2]} == {"proxy0", "proxy1"}
    # The best possible guess is right with chance Φ(half the distance between the group means).
    assert inference.accuracy.value == pytest.approx(0.865, abs=0.03)
    assert inference.accuracy_without_features.value == pytest.approx(0.5, abs=0.03)

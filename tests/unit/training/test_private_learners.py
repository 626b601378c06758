import math
from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import beta, norm
from sklearn.linear_model import LogisticRegression

from core.errors import TrainingError
from core.privacy import amp, dpsgd, noise, psgd
from core.privacy.erm import ALPHA, Huber, Logistic, Problem
from core.privacy.gaussian import analytic_sigma, noise_multiplier

LOSSES = pytest.mark.parametrize("loss", [Logistic(), Huber()], ids=["logistic", "huber"])
LEARNERS = {"amp": amp.amp, "psgd": psgd.psgd, "dpsgd": dpsgd.dpsgd}


def problem(rows=400, size=4, loss=None, seed=0, epsilon=1, delta=1e-5):
    rng = np.random.default_rng(seed)
    signed = rng.normal(0.4, 1, (rows, size))
    signed /= np.linalg.norm(signed, axis=1, keepdims=True)
    return Problem(signed, loss or Logistic(), epsilon, delta, rng.random)


def neighbours(base, count=25):
    """Half of them turn a row right round, which is the worst that one replacement can do."""
    rng = np.random.default_rng(1)
    for trial in range(count):
        signed, place, fresh = (
            base.signed.copy(),
            rng.integers(len(base.signed)),
            rng.normal(size=base.signed.shape[1]),
        )
        signed[place] = -signed[place] if trial % 2 else fresh / np.linalg.norm(fresh)
        yield replace(base, signed=signed)


@pytest.mark.parametrize(("epsilon", "published"), [(0.1, 30.75), (1, 3.731), (10, 0.4999)])
def test_the_gaussian_scale_solves_balle_and_wangs_condition(epsilon, published):
    def excess(s):
        return (
            norm.cdf(0.5 / s - epsilon * s)
            - math.exp(epsilon) * norm.cdf(-0.5 / s - epsilon * s)
            - 1e-5
        )

    assert analytic_sigma(epsilon, 1e-5) == pytest.approx(brentq(excess, 0.1, 100), rel=1e-6)
    assert analytic_sigma(epsilon, 1e-5) == pytest.approx(published, rel=1e-3)


def test_dpsgd_is_accounted_for_replacing_a_row():
    # Without sampling, 16 steps of sensitivity 2 are one Gaussian release of sensitivity 8.
    assert 1 <= noise_multiplier(1, 1e-5, 1.0, 16) / (8 * analytic_sigma(1, 1e-5)) < 1.02
    # The central limit for sampled steps. Adding or removing a row would need about half of it.
    limit = 2 / 96 * math.sqrt(1_920) * analytic_sigma(1, 1e-5)
    assert noise_multiplier(1, 1e-5, 1 / 96, 1_920) == pytest.approx(limit, rel=0.02)


def test_amps_scales_match_a_calculation_by_hand():
    # ε₁ = 0.99, ε₃ = 0.99 · (0.887 + 0.019 / 0.99^0.373) = 0.897011, t₁ = 4.80062, t₂ = 5.67769.
    scales = amp.amp_scales(1_000, 0.25, 1, 1e-5)
    assert scales.regularization == pytest.approx(0.5 / 0.092989, rel=1e-4)
    assert scales.objective_sigma == pytest.approx(0.002 * 5.80062 / 0.897011, rel=1e-4)
    assert scales.output_sigma == pytest.approx(0.002 / 5.37698 * 6.67769 / 0.01, rel=1e-4)


@LOSSES
def test_losses_keep_their_stated_constants(loss):
    z = np.linspace(-6, 6, 24_001)
    slopes = loss.slope(z)
    assert np.abs(slopes).max() <= 1
    assert np.gradient(slopes, z).max() == pytest.approx(loss.smoothness, rel=1e-3)
    assert np.abs(np.gradient(slopes, z) - loss.curvature(z)).mean() < 1e-3


@pytest.mark.parametrize("size", [4, 300], ids=["newton", "with_bfgs"])
def test_the_solver_matches_scikit_learn(size):
    task = problem(size=size)
    signs = np.resize([1, -1], 400)
    reference = LogisticRegression(C=1 / 4, fit_intercept=False, tol=1e-10).fit(
        task.signed * signs[:, None], signs
    )
    np.testing.assert_allclose(
        amp.minimise(task, 0.01, np.zeros(size), 1e-10), reference.coef_[0], atol=1e-5
    )


def test_a_solver_that_misses_its_tolerance_releases_nothing(monkeypatch):
    monkeypatch.setattr(amp, "_NEWTON_STEPS", 2)
    with pytest.raises(TrainingError, match="missed its tolerance"):
        amp.amp(problem())


@LOSSES
def test_sensitivities_hold_on_neighbours(loss):
    base = problem(rows=403, loss=loss)  # The last batch is incomplete.
    order, everyone = np.random.default_rng(2).permutation(403), np.arange(403)
    scales = psgd.psgd(base).noise
    theta = np.random.default_rng(3).normal(0, 3, 4)
    measures = {
        "psgd": (
            lambda p: psgd.descend(p, order, scales["batch"], scales["step"]),
            scales["sensitivity"],
        ),
        "gradient": (lambda p: dpsgd.gradient_sum(p, everyone, theta), 2),
        "minimiser": (lambda p: amp.minimise(p, 5 / 403, np.zeros(4), 1e-12), 2 / 5),
    }
    for name, (measure, bound) in measures.items():
        worst = max(np.linalg.norm(measure(other) - measure(base)) for other in neighbours(base))
        assert bound / 50 < worst <= bound, name


def test_poisson_batches_take_each_row_independently():
    batches = list(dpsgd.poisson_batches(50, 0.1, 20_000, np.random.default_rng(0).random))
    sizes = np.array([len(batch) for batch in batches])
    assert (sizes.mean(), sizes.var()) == pytest.approx((5, 4.5), rel=0.04)
    np.testing.assert_allclose(np.bincount(np.concatenate(batches)) / 20_000, 0.1, atol=0.01)
    assert all(len(set(batch)) == len(batch) for batch in batches)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "delta"), [("amp", 1e-5), ("psgd", 1e-5), ("psgd", 0), ("dpsgd", 1e-5)]
)
def test_deviation_bounds_and_predictions_hold(name, delta, monkeypatch):
    monkeypatch.setattr(dpsgd, "STEPS", 40)
    task, trials = problem(rows=150, delta=delta), 300
    x = task.signed[:100] - task.signed[:100].mean(axis=0)
    beyond, errors = 0, []
    for _ in range(trials):
        release = LEARNERS[name](task)
        analysis = release.analyse()
        beyond += np.linalg.norm(release.coefficients - analysis.twin) > analysis.radius
        errors.append(
            (x @ release.coefficients >= 0.1).mean() - analysis.positive_chance(x, 0.1).mean()
        )
    assert beyond / trials <= ALPHA + 2.5 * math.sqrt(ALPHA / trials)
    assert beyond > 0 or name == "amp", "only AMP's bound is loose"
    assert abs(np.mean(errors)) < 0.03


def audited_epsilon(name, trials=600):
    """A lower bound on ε, at 99% confidence, from telling two neighbours' releases apart."""
    rng, rows = np.random.default_rng(0), 2_000 if name == "amp" else 8

    def releases(sign, count):
        signed = np.zeros((rows, 1))
        signed[0] = sign
        task = Problem(signed, Huber(), 1, 1e-5, rng.random)
        return np.array([LEARNERS[name](task).coefficients[0] for _ in range(count)])

    cut = np.quantile(releases(-1, 200), 0.95)
    hits, false_hits = ((releases(sign, trials) > cut).sum() for sign in (1, -1))
    least = beta.ppf(0.005, hits, trials - hits + 1)
    return math.log((least - 1e-5) / beta.ppf(0.995, false_hits + 1, trials - false_hits))


@pytest.mark.slow
@pytest.mark.parametrize("name", LEARNERS)
def test_an_audit_passes_the_build_and_catches_noise_cut_tenfold(name, monkeypatch):
    monkeypatch.setattr(dpsgd, "STEPS", 192)
    assert audited_epsilon(name) < 1
    module = {"amp": amp, "psgd": psgd, "dpsgd": dpsgd}[name]
    monkeypatch.setattr(
        module, "gaussian", lambda count, scale, uniform: noise.gaussian(count, scale / 10, uniform)
    )
    assert audited_epsilon(name) > 1


def test_system_noise_has_its_stated_spread():
    assert noise.gaussian(400_000, 3, noise.system_uniform).std() == pytest.approx(3, rel=0.01)
    draws = [noise.laplace(2, noise.system_uniform) for _ in range(40_000)]
    assert np.abs(draws).mean() == pytest.approx(2, rel=0.04)

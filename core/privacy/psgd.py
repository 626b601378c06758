"""Permutation SGD on a convex loss, with noise on the final iterate (Wu and others, 2017)."""

import math

import numpy as np
from scipy.special import gammainccinv, ndtr

from core.arrays import Floats, Ints
from core.privacy.erm import ALPHA, Analysis, Problem, Release, chi_quantile
from core.privacy.gaussian import analytic_sigma
from core.privacy.noise import gaussian

PASSES = 5
_FEWEST_BATCHES, _MOST_BATCHES = 96, 1_920
_MOST_NOISE = 0.3


def schedule(problem: Problem, unit_noise: float) -> tuple[int, float]:
    """The batch size and the step, from public numbers alone.

    A coefficient's noise is `price` times the sum of all the steps. The loss from stopping short
    falls as size / that sum, and the loss from noise grows as its square, so the best noise goes
    as the cube root of price · size. Smaller batches give more steps where one cannot be longer.
    """
    rows, size = problem.signed.shape
    price, longest = 2 * unit_noise / rows, 1 / problem.loss.smoothness
    noise = min(_MOST_NOISE, math.cbrt(2 * price * size))
    batches = math.ceil(noise / (price * PASSES * longest))
    batch = max(rows // min(max(batches, _FEWEST_BATCHES), _MOST_BATCHES), 1)
    return batch, min(longest, noise * batch / (2 * PASSES * unit_noise))


def descend(problem: Problem, order: Ints, batch: int, step: float) -> Floats:
    """The incomplete last batch is dropped: a row in it would have more pull than Δ allows."""
    theta = np.zeros(problem.signed.shape[1])
    batches = order[: len(order) // batch * batch].reshape(-1, batch)
    for done in range(PASSES):
        problem.tick(done / PASSES)
        for places in batches:
            rows = problem.signed[places]
            theta -= step / batch * (problem.loss.slope(rows @ theta) @ rows)
    return theta


def psgd(problem: Problem) -> Release:
    rows, size = problem.signed.shape
    pure = problem.delta == 0
    if pure:
        unit_noise = math.sqrt(size + 1) / problem.epsilon
    else:
        unit_noise = analytic_sigma(problem.epsilon, problem.delta)
    batch, step = schedule(problem, unit_noise)
    sensitivity = 2 * PASSES * step / batch
    sigma = sensitivity * unit_noise
    twin = descend(problem, np.argsort(problem.uniform(rows)), batch, step)
    noise = gaussian(size, sigma, problem.uniform)
    radius = sigma * chi_quantile(size, ALPHA)
    if pure:  # A uniform direction, and a length from Gamma(size, Δ / ε).
        scale = sensitivity / problem.epsilon
        noise *= -scale * np.log(problem.uniform(size)).sum() / np.linalg.norm(noise)
        radius = scale * float(gammainccinv(size, ALPHA))

    def positive_chance(x: Floats, cut: float) -> Floats:
        return np.asarray(ndtr((x @ twin - cut) / (sigma * np.linalg.norm(x, axis=1))))

    analysis = Analysis(twin, radius, "the exact quantile of the noise", positive_chance)
    scales = {"sensitivity": sensitivity, "output_sigma": sigma, "batch": batch, "step": step}
    return Release(twin + noise, scales, lambda: analysis)

"""Permutation SGD, a private learner that adds noise once, at the end (Wu and others, 2017).

It fits the coefficients θ of a linear classifier under (ε, δ)-differential privacy. The rows are
shuffled once, and ordinary SGD runs over them. On a convex loss, replacing one row can move the
result only a bounded distance, the *sensitivity*, which the noise is scaled to hide.

Row i of `problem.signed` is yᵢxᵢ, the features times a label of ±1. The *twin* is the result before
the noise is added.
"""

import math

import numpy as np
from scipy.special import gammainccinv, ndtr

from core.arrays import Floats, Ints
from core.privacy.erm import ALPHA, Analysis, Problem, Release, chi_quantile
from core.privacy.gaussian import analytic_sigma
from core.privacy.noise import gaussian

PASSES = 5
"""The number of passes over the rows. Each one gets nearer the optimum, and adds to the
sensitivity."""
_MIN_BATCHES = 96
"""The fewest batches in a pass, if there are that many rows. With fewer, each step would have to be
long, and would follow the gradient poorly."""
_MAX_BATCHES = 1_920
"""The number of batches in a pass beyond which `schedule` shrinks them no further. More would allow
a closer fit to a large table, and take longer."""
_MAX_NOISE = 0.3
"""The largest standard deviation of noise in a coefficient that `schedule` accepts. A higher one
lets the descent go further, and makes releases vary more."""


def schedule(problem: Problem, unit_noise: float) -> tuple[int, float]:
    """Return the batch size and the step size, which depend on public numbers alone.

    `unit_noise` is the noise that a coefficient needs for each unit of sensitivity. A coefficient's
    noise is then `noise_per_step` times the sum of all the step sizes. The loss from ending the
    descent early is proportional to columns / that sum, and the loss from noise to the square of
    the noise. So the best noise is proportional to the cube root of noise_per_step · columns. Where
    a step cannot be longer, smaller batches give more steps.
    """
    rows, columns = problem.signed.shape
    noise_per_step = 2 * unit_noise / rows
    max_step = 1 / problem.loss.smoothness
    wanted_noise = min(_MAX_NOISE, math.cbrt(2 * noise_per_step * columns))
    batches = math.ceil(wanted_noise / (noise_per_step * PASSES * max_step))
    batch_size = max(rows // min(max(batches, _MIN_BATCHES), _MAX_BATCHES), 1)
    return batch_size, min(max_step, wanted_noise * batch_size / (2 * PASSES * unit_noise))


def descend(problem: Problem, order: Ints, batch_size: int, step_size: float) -> Floats:
    """Return the coefficients after `PASSES` passes of noise-free SGD over the rows in `order`.

    The incomplete last batch is dropped, because a row in it would have more influence than the
    sensitivity allows.
    """
    theta = np.zeros(problem.signed.shape[1])
    batches = order[: len(order) // batch_size * batch_size].reshape(-1, batch_size)
    for passes_done in range(PASSES):
        problem.tick(passes_done / PASSES)
        for indices in batches:
            rows = problem.signed[indices]
            theta -= step_size / batch_size * (problem.loss.slope(rows @ theta) @ rows)
    return theta


def psgd(problem: Problem) -> Release:
    """Train by permutation SGD, and return the noisy coefficients with their analysis.

    A δ of zero is allowed, and gives *pure* differential privacy.
    """
    rows, columns = problem.signed.shape
    is_pure = problem.delta == 0
    if is_pure:
        unit_noise = math.sqrt(columns + 1) / problem.epsilon
    else:
        unit_noise = analytic_sigma(problem.epsilon, problem.delta)
    batch_size, step_size = schedule(problem, unit_noise)
    sensitivity = 2 * PASSES * step_size / batch_size
    sigma = sensitivity * unit_noise
    twin = descend(problem, np.argsort(problem.uniform(rows)), batch_size, step_size)
    noise = gaussian(columns, sigma, problem.uniform)
    radius = sigma * chi_quantile(columns, ALPHA)
    if is_pure:
        # With δ = 0 the noise keeps its uniform direction, and gets a length from the distribution
        # Gamma(columns, sensitivity / ε), drawn as a sum of exponentials.
        scale = sensitivity / problem.epsilon
        noise *= -scale * np.log(problem.uniform(columns)).sum() / np.linalg.norm(noise)
        radius = scale * float(gammainccinv(columns, ALPHA))

    def positive_chance(x: Floats, cut: float) -> Floats:
        return np.asarray(ndtr((x @ twin - cut) / (sigma * np.linalg.norm(x, axis=1))))

    analysis = Analysis(twin, radius, "the exact quantile of the noise", positive_chance)
    scales = {
        "sensitivity": sensitivity,
        "output_sigma": sigma,
        "batch": batch_size,
        "step": step_size,
    }
    return Release(twin + noise, scales, lambda: analysis)

"""DP-SGD, a private learner that adds noise to each gradient step (Abadi and others, 2016).

It fits the coefficients θ of a linear classifier under (ε, δ)-differential privacy. Row i of
`problem.signed` is yᵢxᵢ, the features times a label of ±1, with a norm of at most 1. So the
gradients have a closed form, and need no clipping. The *twin* is the fit with no noise.
"""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from core.arrays import Floats, Ints
from core.privacy.erm import ALPHA, Analysis, Problem, Release
from core.privacy.gaussian import noise_multiplier
from core.privacy.noise import Uniform, gaussian

STEPS = 1_920
"""The number of gradient steps. At `_SAMPLING_RATE` that is 20 passes over the rows. More steps
converge further, but take longer and each need more noise."""
_SAMPLING_RATE = 1 / 96
"""Each row's chance of being in a batch. A lower rate makes a step cheaper, and its gradient
noisier."""
_MAX_BATCH = 2_048
"""The largest expected number of rows in a batch. The rate is lowered to keep to it, which bounds
the training time on a large table."""
_REFITS = round(1 / ALPHA) - 1
"""The number of unreleased noisy fits that measure how far noise moves a fit from the twin. The
released model is one more such fit, so it is the furthest of them all with chance ALPHA, which is
5%."""


def poisson_batches(rows: int, rate: float, steps: int, uniform: Uniform) -> Iterator[Ints]:
    """Yield the row indices of each step's batch, which each row joins independently at `rate`.

    The gaps between members are drawn from a geometric distribution, so the cost follows the
    batches' sizes and not the table's.
    """
    expected_size = max(int(rows * rate), 1)
    # Lay the steps end to end, so that row r of step s has the position s · rows + r.
    drawn_positions = np.empty(0, dtype=np.int64)
    last_position = -1
    for step in range(steps):
        end = (step + 1) * rows
        while last_position < end:
            draws = uniform(max(2 * expected_size, 16_384))
            gaps = 1 + (np.log(draws) / math.log1p(-rate)).astype(np.int64)
            drawn_positions = np.concatenate([drawn_positions, last_position + np.cumsum(gaps)])
            last_position = int(drawn_positions[-1])
        batch_size = drawn_positions.searchsorted(end)
        yield drawn_positions[:batch_size] - step * rows
        drawn_positions = drawn_positions[batch_size:]


def gradient_sum(problem: Problem, batch: Ints, theta: Floats) -> Floats:
    """Return the sum of the loss's gradients at `theta`, over the rows of a batch.

    Row i's gradient is the loss's slope times yᵢxᵢ. Its norm is at most 1, so it needs no clipping.
    """
    rows = problem.signed.take(batch, axis=0)
    return rows.T @ problem.loss.slope(rows @ theta)


def descend(
    problem: Problem, batches: list[Ints], scale: float, noises: Iterable[Floats]
) -> Floats:
    """Return the coefficients after one noisy gradient step on each batch, starting from zero.

    `scale` is the step size over the expected batch size. Each of `noises` is a vector, or a matrix
    with a column for each of several fits that run side by side. The result has the same shape.
    """
    theta = None
    for step, (batch, noise) in enumerate(zip(batches, noises, strict=True)):
        theta = np.zeros_like(noise) if theta is None else theta
        theta -= scale * (gradient_sum(problem, batch, theta) + noise)
        if step % 64 == 0:
            problem.tick(step / len(batches))
    return np.asarray(theta)


def dpsgd(problem: Problem) -> Release:
    """Train by DP-SGD, and return the noisy coefficients with the means to analyse them."""
    rows, columns = problem.signed.shape
    rate = min(_SAMPLING_RATE, _MAX_BATCH / rows)
    multiplier = noise_multiplier(problem.epsilon, problem.delta, rate, STEPS)
    # The step is as long as it can be while all the noise adds up to 1 in each coefficient.
    step_size = min(2 / problem.loss.smoothness, rate * rows / (multiplier * math.sqrt(STEPS)))
    scale = step_size / (rate * rows)
    batches = list(poisson_batches(rows, rate, STEPS, problem.uniform))
    noise = gaussian(STEPS * columns, multiplier, problem.uniform).reshape(STEPS, columns)

    def analyse() -> Analysis:
        """Train again on the same batches, to find the twin and how far the noise moves a fit.

        With a constant step size that distance has no closed form. These fits are never released.
        """
        generator = np.random.default_rng(int(problem.uniform(1)[0] * 2**52))
        sigmas = np.full(1 + _REFITS, multiplier)
        sigmas[0] = 0  # The first fit is the twin.
        noises = (generator.standard_normal((columns, len(sigmas))) * sigmas for _ in batches)
        fits = descend(problem, batches, scale, noises)
        twin, refits = fits[:, 0], fits[:, 1:]
        radius = float(np.linalg.norm(refits - twin[:, None], axis=0).max())
        source = f"the furthest of {_REFITS} unreleased fits"
        return Analysis(twin, radius, source, lambda x, cut: (x @ refits >= cut).mean(axis=1))

    scales = {
        "noise_multiplier": multiplier,
        "sampling_rate": rate,
        "steps": STEPS,
        "step": step_size,
    }
    return Release(descend(problem, batches, scale, noise), scales, analyse)

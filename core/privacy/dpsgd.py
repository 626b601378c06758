"""DP-SGD with Poisson sampling (Abadi and others, 2016), in closed form for a linear model."""

import math
from collections.abc import Iterable, Iterator

import numpy as np

from core.arrays import Floats, Ints
from core.privacy.erm import ALPHA, Analysis, Problem, Release
from core.privacy.gaussian import noise_multiplier
from core.privacy.noise import Uniform, gaussian

STEPS = 1_920
_RATE, _LARGEST_BATCH = 1 / 96, 2_048
_REFITS = round(1 / ALPHA) - 1
"""The release is the furthest of these fits and itself with chance ALPHA."""


def poisson_batches(rows: int, rate: float, steps: int, uniform: Uniform) -> Iterator[Ints]:
    """Each row joins each batch independently. The gaps between members are geometric, so the
    cost follows the batches' sizes and not the table's."""
    expected = max(int(rows * rate), 1)
    waiting, last = np.empty(0, dtype=np.int64), -1
    for step in range(steps):
        end = (step + 1) * rows
        while last < end:
            draws = uniform(max(2 * expected, 16_384))
            gaps = 1 + (np.log(draws) / math.log1p(-rate)).astype(np.int64)
            waiting = np.concatenate([waiting, last + np.cumsum(gaps)])
            last = int(waiting[-1])
        split = waiting.searchsorted(end)
        yield waiting[:split] - step * rows
        waiting = waiting[split:]


def gradient_sum(problem: Problem, batch: Ints, theta: Floats) -> Floats:
    """Row i's gradient is its slope times yᵢxᵢ, of norm at most 1, so it needs no clipping."""
    rows = problem.signed.take(batch, axis=0)
    return rows.T @ problem.loss.slope(rows @ theta)


def descend(
    problem: Problem, batches: list[Ints], scale: float, noises: Iterable[Floats]
) -> Floats:
    """A step's noise is a vector, or a matrix with a column for each of several fits."""
    theta = None
    for done, (batch, noise) in enumerate(zip(batches, noises, strict=True)):
        theta = np.zeros_like(noise) if theta is None else theta
        theta -= scale * (gradient_sum(problem, batch, theta) + noise)
        if not done % 64:
            problem.tick(done / len(batches))
    return np.asarray(theta)


def dpsgd(problem: Problem) -> Release:
    rows, size = problem.signed.shape
    rate = min(_RATE, _LARGEST_BATCH / rows)
    multiplier = noise_multiplier(problem.epsilon, problem.delta, rate, STEPS)
    # The step is as long as it can be while all the noise adds up to 1 in each coefficient.
    step = min(2 / problem.loss.smoothness, rate * rows / (multiplier * math.sqrt(STEPS)))
    batches, scale = list(poisson_batches(rows, rate, STEPS, problem.uniform)), step / (rate * rows)
    noise = gaussian(STEPS * size, multiplier, problem.uniform).reshape(STEPS, size)

    def analyse() -> Analysis:
        # With a constant step there is no closed form, so fit again. These fits are never released.
        generator = np.random.default_rng(int(problem.uniform(1)[0] * 2**52))
        scales = np.array([0, *[multiplier] * _REFITS])
        noises = (generator.standard_normal((size, len(scales))) * scales for _ in batches)
        fits = descend(problem, batches, scale, noises)
        twin, refits = fits[:, 0], fits[:, 1:]
        radius = float(np.linalg.norm(refits - twin[:, None], axis=0).max())
        source = f"the furthest of {_REFITS} unreleased fits"
        return Analysis(twin, radius, source, lambda x, cut: (x @ refits >= cut).mean(axis=1))

    scales = {"noise_multiplier": multiplier, "sampling_rate": rate, "steps": STEPS, "step": step}
    return Release(descend(problem, batches, scale, noise), scales, analyse)

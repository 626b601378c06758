"""Approximate minima perturbation (Iyengar and others, 2019)."""

import math
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from core.arrays import Floats
from core.errors import TrainingError
from core.privacy.erm import ALPHA, Analysis, Problem, Release, chi_quantile
from core.privacy.noise import gaussian

_NEWTON_STEPS = 200
_BLOCK = 4_096
_COLUMNS_PER_STEP = 64


def hessian(problem: Problem, theta: Floats, penalty: float) -> Floats:
    signed = problem.signed

    def share(first: int) -> Floats:
        total = np.zeros((len(theta), len(theta)))
        for start in range(first * _BLOCK, len(signed), problem.threads * _BLOCK):
            rows = signed[start : start + _BLOCK]
            scaled = rows * np.sqrt(problem.loss.curvature(rows @ theta))[:, None]
            total += scaled.T @ scaled
        return total

    with ThreadPoolExecutor(problem.threads) as pool:
        summed = np.sum(list(pool.map(share, range(problem.threads))), axis=0)
    return np.asarray(summed / len(signed) + penalty * np.eye(len(theta)))


def _updated(inverse: Floats, moved: Floats, change: Floats) -> Floats:
    """The BFGS update of an inverse Hessian, for a step and the change in gradient that it made."""
    if (curvature := moved @ change) <= 0:
        return inverse
    scaled, mapped = moved / curvature, inverse @ change
    half = np.outer(scaled, (curvature + change @ mapped) / 2 * scaled - mapped)
    return np.asarray(inverse + half + half.T)


def minimise(
    problem: Problem, penalty: float, tilt: Floats, tolerance: float, start: Floats | None = None
) -> Floats:
    """Damped Newton on mean loss + penalty · ‖θ‖² / 2 + tilt · θ, until ‖gradient‖ ≤ tolerance.

    With many columns a Hessian costs many gradients, so BFGS updates it for that many steps.
    """
    signed, loss = problem.signed, problem.loss
    theta = np.zeros(signed.shape[1]) if start is None else start
    lifetime = 1 + len(theta) // _COLUMNS_PER_STEP
    moved = previous = np.zeros_like(theta)
    for iteration in range(_NEWTON_STEPS * lifetime):
        problem.tick(iteration / (iteration + 5 * lifetime))
        z = signed @ theta
        gradient = loss.slope(z) @ signed / len(z) + penalty * theta + tilt
        if np.linalg.norm(gradient) <= tolerance:
            return theta
        if iteration % lifetime == 0:
            inverse = np.linalg.inv(hessian(problem, theta, penalty))
        else:
            inverse = _updated(inverse, moved, gradient - previous)
        step = -inverse @ gradient
        change, size = signed @ step, 1.0
        # The slope along the step stays accurate where differences of the objective are rounding.
        while size > 1e-12 and (
            loss.slope(z + size * change) @ change / len(z)
            + (penalty * (theta + size * step) + tilt) @ step
        ) > -0.1 * (gradient @ step):
            size /= 2
        moved, previous = size * step, gradient
        theta = theta + moved
    raise TrainingError(
        "The solver missed its tolerance, so no model was released. The budget is still spent."
    )


@dataclass(frozen=True)
class AmpScales:
    regularization: float
    """Λ."""
    tolerance: float
    """γ."""
    objective_sigma: float
    output_sigma: float


def amp_scales(rows: int, smoothness: float, epsilon: float, delta: float) -> AmpScales:
    """Iyengar and others' hyperparameter-free split, with the output noise doubled: the solver
    may be off on both neighbours."""
    first, second = 0.99 * epsilon, 0.01 * epsilon
    third = first * max(min(0.887 + 0.019 / first**0.373, 0.99), 1 - 0.99 / first)
    regularization = 2 * smoothness / (first - third)
    # Any γ is valid. Below the floor, double precision could not confirm it.
    tolerance = max(1 / rows**2, 1e-13)

    def tail(share: float) -> float:
        return 1 + math.sqrt(2 * math.log(1 / (share * delta)))

    return AmpScales(
        regularization,
        tolerance,
        objective_sigma=2 / rows * tail(0.99) / third,
        output_sigma=2 * rows * tolerance / regularization * tail(0.01) / second,
    )


def amp(problem: Problem) -> Release:
    """Tilt the objective, solve it, and cover the solver's error. Valid for linear models only."""
    rows, size = problem.signed.shape
    scales = amp_scales(rows, problem.loss.smoothness, problem.epsilon, problem.delta)
    penalty = scales.regularization / rows
    tilt = gaussian(size, scales.objective_sigma, problem.uniform)
    solved = minimise(problem, penalty, tilt, scales.tolerance)
    released = solved + gaussian(size, scales.output_sigma, problem.uniform)

    def analyse() -> Analysis:
        twin = minimise(problem, penalty, np.zeros(size), scales.tolerance, solved)
        inverse = np.linalg.inv(hessian(problem, twin, penalty))
        spread = scales.objective_sigma / penalty + scales.output_sigma
        radius = 2 * scales.tolerance / penalty + chi_quantile(size, ALPHA / 2) * spread

        def positive_chance(x: Floats, cut: float) -> Floats:
            variance = scales.objective_sigma**2 * ((x @ inverse) ** 2).sum(axis=1)
            variance += scales.output_sigma**2 * (x**2).sum(axis=1)
            return np.asarray(ndtr((x @ twin - cut) / np.sqrt(variance)))

        return Analysis(twin, radius, "strong convexity and the chi quantile", positive_chance)

    return Release(released, vars(scales), analyse)

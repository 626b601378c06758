"""Approximate minima perturbation (AMP), a private learner (Iyengar and others, 2019).

It fits the coefficients θ of a linear classifier under (ε, δ)-differential privacy, in three steps:

1. Add a ridge penalty to the mean loss, and a random linear term, the *tilt*.
2. Minimise that objective until its gradient is nearly zero.
3. Add a little noise to the solution, to hide the solver's remaining error.

Row i of `problem.signed` is yᵢxᵢ, the features times a label of ±1, so `signed @ θ` gives the
*margins* that the loss is a function of. The *twin* is the solution with neither kind of noise.
"""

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
"""The most Hessians that the solver computes before it gives up. Newton's method needs far fewer on
a strongly convex objective, so this only stops a solver that is stuck."""
_BLOCK_ROWS = 4_096
"""The rows that are added to the Hessian at a time. Larger blocks mean fewer matrix products, and
larger temporary copies."""
_COLUMNS_PER_STEP = 64
"""The number of coefficients for each extra step that a Hessian is reused for. The cost of a
Hessian, counted in gradients, grows with the coefficients, while an older Hessian gives worse
steps."""


def hessian(problem: Problem, theta: Floats, penalty: float) -> Floats:
    """Return the Hessian of mean loss + penalty · ‖θ‖² / 2 at the coefficients `theta`."""
    signed = problem.signed

    def sum_blocks(thread: int) -> Floats:
        """Sum the Hessians of one thread's rows. The threads take the blocks in rotation."""
        total = np.zeros((len(theta), len(theta)))
        for start in range(thread * _BLOCK_ROWS, len(signed), problem.threads * _BLOCK_ROWS):
            rows = signed[start : start + _BLOCK_ROWS]
            scaled = rows * np.sqrt(problem.loss.curvature(rows @ theta))[:, None]
            total += scaled.T @ scaled
        return total

    with ThreadPoolExecutor(problem.threads) as pool:
        summed = np.sum(list(pool.map(sum_blocks, range(problem.threads))), axis=0)
    return np.asarray(summed / len(signed) + penalty * np.eye(len(theta)))


def _bfgs_update(inverse_hessian: Floats, step: Floats, gradient_change: Floats) -> Floats:
    """Return the inverse Hessian, updated by BFGS for a step and the change in gradient it made."""
    curvature = step @ gradient_change
    if curvature <= 0:
        return inverse_hessian
    scaled_step = step / curvature
    implied_step = inverse_hessian @ gradient_change
    half_update = np.outer(
        scaled_step, (curvature + gradient_change @ implied_step) / 2 * scaled_step - implied_step
    )
    return np.asarray(inverse_hessian + half_update + half_update.T)


def minimise(
    problem: Problem, penalty: float, tilt: Floats, tolerance: float, start: Floats | None = None
) -> Floats:
    """Return the θ that minimises mean loss + penalty · ‖θ‖² / 2 + tilt · θ.

    Damped Newton steps run from `start`, or from zero, until ‖gradient‖ ≤ `tolerance`. If they
    never get there this raises, because the privacy guarantee depends on it. With many columns a
    Hessian costs as much as many gradients, so BFGS updates stand in for it on most steps.
    """
    signed, loss = problem.signed, problem.loss
    theta = np.zeros(signed.shape[1]) if start is None else start
    steps_per_hessian = 1 + len(theta) // _COLUMNS_PER_STEP
    last_step = last_gradient = np.zeros_like(theta)
    for iteration in range(_NEWTON_STEPS * steps_per_hessian):
        # The number of steps is not known in advance, so the progress only approaches 1.
        problem.tick(iteration / (iteration + 5 * steps_per_hessian))
        margins = signed @ theta
        gradient = loss.slope(margins) @ signed / len(margins) + penalty * theta + tilt
        if np.linalg.norm(gradient) <= tolerance:
            return theta
        if iteration % steps_per_hessian == 0:
            inverse_hessian = np.linalg.inv(hessian(problem, theta, penalty))
        else:
            inverse_hessian = _bfgs_update(inverse_hessian, last_step, gradient - last_gradient)
        direction = -inverse_hessian @ gradient
        margin_changes = signed @ direction
        # Halve the step while it goes well past the minimum along its line. The test uses the
        # slope, which stays accurate where differences of the objective are only rounding error.
        step_size = 1.0
        while step_size > 1e-12 and (
            loss.slope(margins + step_size * margin_changes) @ margin_changes / len(margins)
            + (penalty * (theta + step_size * direction) + tilt) @ direction
        ) > -0.1 * (gradient @ direction):
            step_size /= 2
        last_step = step_size * direction
        last_gradient = gradient
        theta = theta + last_step
    raise TrainingError(
        "The solver missed its tolerance, so no model was released. The budget is still spent."
    )


@dataclass(frozen=True)
class AmpScales:
    """The penalty, tolerance and noise at which AMP keeps to a privacy budget."""

    regularization: float
    """Λ: the ridge penalty on the summed loss. Over the number of rows, it is that on the mean."""
    tolerance: float
    """γ: the largest norm of the gradient at which the solver may stop."""
    objective_sigma: float
    """σ₁: the standard deviation of each entry of the tilt."""
    output_sigma: float
    """σ₂: the standard deviation of the noise that is added to each solved coefficient."""


def amp_scales(rows: int, smoothness: float, epsilon: float, delta: float) -> AmpScales:
    """Return AMP's scales for a budget, by Iyengar and others' hyperparameter-free split.

    `smoothness` is the loss's largest second derivative. The objective gets 99% of ε and δ, and the
    output noise 1%. Of the objective's ε₁, a part ε₃ pays for the tilt, and the remainder sets the
    penalty. The output noise is twice the published one, because the solver may be off on both of
    two datasets that differ in one row.
    """
    objective_epsilon = 0.99 * epsilon  # ε₁
    output_epsilon = 0.01 * epsilon  # ε₂
    tilt_epsilon = objective_epsilon * max(  # ε₃
        min(0.887 + 0.019 / objective_epsilon**0.373, 0.99), 1 - 0.99 / objective_epsilon
    )
    regularization = 2 * smoothness / (objective_epsilon - tilt_epsilon)
    # Any γ is valid. Below the floor, double precision could not confirm it.
    tolerance = max(1 / rows**2, 1e-13)

    def tail_factor(delta_share: float) -> float:
        return 1 + math.sqrt(2 * math.log(1 / (delta_share * delta)))

    return AmpScales(
        regularization,
        tolerance,
        objective_sigma=2 / rows * tail_factor(0.99) / tilt_epsilon,
        output_sigma=2 * rows * tolerance / regularization * tail_factor(0.01) / output_epsilon,
    )


def amp(problem: Problem) -> Release:
    """Train by AMP, and return the noisy coefficients with the means to compare them with the twin.

    The privacy argument is valid for linear models only.
    """
    rows, columns = problem.signed.shape
    scales = amp_scales(rows, problem.loss.smoothness, problem.epsilon, problem.delta)
    penalty = scales.regularization / rows
    tilt = gaussian(columns, scales.objective_sigma, problem.uniform)
    solved = minimise(problem, penalty, tilt, scales.tolerance)
    released = solved + gaussian(columns, scales.output_sigma, problem.uniform)

    def analyse() -> Analysis:
        """Solve again with no noise, and bound the release's distance from that twin."""
        twin = minimise(problem, penalty, np.zeros(columns), scales.tolerance, solved)
        inverse_hessian = np.linalg.inv(hessian(problem, twin, penalty))
        # By strong convexity, a change in the gradient moves the minimum by at most its length
        # over the penalty. That covers the tilt and both solves' errors. The two noises share α.
        spread = scales.objective_sigma / penalty + scales.output_sigma
        radius = 2 * scales.tolerance / penalty + chi_quantile(columns, ALPHA / 2) * spread

        def positive_chance(x: Floats, cut: float) -> Floats:
            # To first order the tilt moves θ by -H⁻¹ · tilt, with H the Hessian, so θ·x is normal.
            variance = scales.objective_sigma**2 * ((x @ inverse_hessian) ** 2).sum(axis=1)
            variance += scales.output_sigma**2 * (x**2).sum(axis=1)
            return np.asarray(ndtr((x @ twin - cut) / np.sqrt(variance)))

        return Analysis(twin, radius, "strong convexity and the chi quantile", positive_chance)

    return Release(released, vars(scales), analyse)

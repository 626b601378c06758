"""Multinomial logistic regression, on answers that may be noisy."""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Floats

_TYPICAL_CURVATURE = 0.15
"""About p · (1 - p). It only sets the scale of the search, and not its result."""
_MOST_STEPS, _SMALLEST_GRADIENT = 200, 0.02
"""The search is in units of about one standard error, so this is far below any that matters."""


@dataclass(frozen=True)
class Logistic:
    coefficients: Floats
    """By input and class."""
    cost: float
    """Minus the log of the likelihood times the prior."""

    def chances(self, inputs: Floats, offsets: Floats | float = 0) -> Floats:
        return _softmax(inputs @ self.coefficients.astype(inputs.dtype) + offsets)


def _softmax(logits: Floats) -> Floats:
    by_class = np.ascontiguousarray(logits.T)  # numpy is slow along a short last axis.
    odds = np.exp(by_class - by_class.max(axis=0))
    return np.asarray((odds / odds.sum(axis=0)).T)


def fit_logistic(
    inputs: Floats,
    likelihood: Floats,
    *,
    mass: Floats,
    deviations: Floats,
    offsets: Floats | float = 0,
) -> Logistic:
    """The likeliest coefficients, under normal priors about zero with these `deviations`.

    `likelihood` is by row and class: the chance of the row's answer from a member. It is one-hot
    for an answer that is true. `offsets` are added to the logits.
    """
    classes, precisions = likelihood.shape[1], deviations[:, None] ** -2.0
    # The inputs are correlated. In these coordinates the search takes a tenth of the steps.
    weighted = inputs * np.sqrt(mass, dtype=inputs.dtype)[:, None]
    curvature = _TYPICAL_CURVATURE * (weighted.T @ weighted).astype(np.float64)
    values, vectors = np.linalg.eigh(curvature + np.diagflat(precisions))
    basis = vectors / np.sqrt(np.maximum(values, precisions.min()))

    def cost_and_gradient(point: Floats) -> tuple[float, Floats]:
        coefficients = basis @ point.reshape(-1, classes)
        chances = _softmax((inputs @ coefficients.astype(inputs.dtype)) + np.float64(offsets))
        of_answer = np.maximum(np.einsum("rc,rc->r", chances, likelihood), 1e-300)
        errors = chances * (mass[:, None] - likelihood * (mass / of_answer)[:, None])
        gradient = inputs.T @ errors.astype(inputs.dtype) + precisions * coefficients
        cost = (precisions * coefficients**2).sum() / 2 - mass @ np.log(of_answer)
        return cost, (basis.T @ gradient).ravel()

    found = scipy.optimize.minimize(
        cost_and_gradient,
        np.zeros(len(basis) * classes),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MOST_STEPS, "gtol": _SMALLEST_GRADIENT, "ftol": 1e-8},
    )
    return Logistic(basis @ found.x.reshape(-1, classes), float(found.fun))

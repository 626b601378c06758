"""Multinomial logistic regression with normal priors, where the classes may be seen with noise."""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Floats

_TYPICAL_CURVATURE = 0.15
"""A typical value of p · (1 - p), for a class's chance p. It sets the scale of the search, and not
its result."""
_MAX_STEPS = 200
"""The limit on the optimizer's iterations, which bounds the time of a fit that converges slowly."""
_GRADIENT_TOLERANCE = 0.02
"""The gradient at which the search stops. The search is in units of about one standard error, so
this is far below any error that matters."""


@dataclass(frozen=True)
class Logistic:
    """A fitted multinomial logistic model."""

    coefficients: Floats
    """The coefficients, with a row for each input and a column for each class."""
    cost: float
    """The minimized objective: minus the log of the likelihood times the prior."""

    def chances(self, inputs: Floats, offsets: Floats | float = 0) -> Floats:
        """Return each row's chance of each class. `offsets` are added to the logits."""
        return _softmax(inputs @ self.coefficients.astype(inputs.dtype) + offsets)


def _softmax(logits: Floats) -> Floats:
    """Turn logits, with a column for each class, into chances that add up to 1 in each row."""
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
    """Fit the maximum a posteriori coefficients, under normal priors about zero.

    `likelihood` has, for each row and class, the chance that a member of the class would be
    observed as that row was. It is one-hot for a row whose class was seen without noise. `mass`
    weights the rows, `deviations` has the prior's standard deviation for each input, and `offsets`
    are added to the logits.
    """
    classes = likelihood.shape[1]
    precisions = deviations[:, None] ** -2.0
    # The inputs are correlated. In these coordinates the search takes a tenth of the steps.
    weighted = inputs * np.sqrt(mass, dtype=inputs.dtype)[:, None]
    curvature = _TYPICAL_CURVATURE * (weighted.T @ weighted).astype(np.float64)
    eigenvalues, eigenvectors = np.linalg.eigh(curvature + np.diagflat(precisions))
    basis = eigenvectors / np.sqrt(np.maximum(eigenvalues, precisions.min()))

    def cost_and_gradient(point: Floats) -> tuple[float, Floats]:
        coefficients = basis @ point.reshape(-1, classes)
        chances = _softmax((inputs @ coefficients.astype(inputs.dtype)) + np.float64(offsets))
        answer_chances = np.maximum(np.einsum("rc,rc->r", chances, likelihood), 1e-300)
        errors = chances * (mass[:, None] - likelihood * (mass / answer_chances)[:, None])
        gradient = inputs.T @ errors.astype(inputs.dtype) + precisions * coefficients
        cost = (precisions * coefficients**2).sum() / 2 - mass @ np.log(answer_chances)
        return cost, (basis.T @ gradient).ravel()

    optimum = scipy.optimize.minimize(
        cost_and_gradient,
        np.zeros(len(basis) * classes),
        jac=True,
        method="L-BFGS-B",
        options={"maxiter": _MAX_STEPS, "gtol": _GRADIENT_TOLERANCE, "ftol": 1e-8},
    )
    return Logistic(basis @ optimum.x.reshape(-1, classes), float(optimum.fun))

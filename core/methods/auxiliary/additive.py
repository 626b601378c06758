"""A stand-in for an outside score: a sum of one curve for each feature (statistics.md, "Drivers").

The groups have terms of their own. Otherwise a score that used the attribute would be blamed on
whichever feature is its best proxy.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
import scipy

from core.arrays import Floats, Ints
from core.datasets.regressors import Regressor, side_by_side
from core.fairness.estimation.means import group_means
from core.fairness.estimation.regression import Fitted, Regression
from core.fairness.measures.drivers import UNEXPLAINED, Attribution
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling
from core.model.shapley import walk_to_rows

_EDGE = 1e-6
"""Chances of 0 and 1 have no log-odds, and are moved in by this much."""
_RESOLUTION = 1e-3
"""Of the score's deviation. The curves are broken lines, so even a perfect fit is no finer."""
_WALKED_CELLS = 30_000_000
"""About a third of a second's worth."""


@dataclass(frozen=True)
class _Scale:
    """One on which the features' parts may add up."""

    to: Callable[[Floats], Floats]
    back: Callable[[Floats], Floats]

    def mean_slope(self, values: Floats, sampling: Sampling) -> float:
        """How much the values move, on average, for a small step on this scale."""
        scaled = self.to(values)
        return sampling.mean(self.back(scaled + _EDGE) - self.back(scaled)) / _EDGE

    def split(self, curves: list[Floats], sampling: Sampling) -> Floats:
        """By row: the value's parts, given those on this scale."""
        if self is _PLAIN:
            return np.column_stack(curves)
        inputs = {str(place): curve for place, curve in enumerate(curves)}
        players, walks = [[name] for name in inputs], _WALKED_CELLS // len(curves) ** 2
        return walk_to_rows(
            lambda own: self.back(reduce(np.add, own.values())), inputs, players, sampling, walks
        )


_PLAIN = _Scale(np.positive, np.positive)


def _scales(values: Floats) -> list[_Scale]:
    """Chances usually add up in log-odds, and prices in logarithms."""
    low, high = values.min(), values.max()
    scales = [_PLAIN]
    if low > 0:
        scales.append(_Scale(np.log, np.exp))
    if low >= 0 and high <= 1 and ((values > low) & (values < high)).any():
        scales.append(
            _Scale(lambda own: scipy.special.logit(own.clip(_EDGE, 1 - _EDGE)), scipy.special.expit)
        )
    return scales


def attribute_to_stand_in(
    places: Ints,
    predictors: dict[str, Regressor],
    values: Floats,
    membership: Membership,
    sampling: Sampling,
) -> Attribution:
    """All but `places` are of the drawn rows."""
    blocks = [predictor.flexible() for predictor in predictors.values()]
    edges = np.cumsum([0, *(block.shape[1] for block in blocks)])
    terms = [slice(*ends) for ends in pairwise(edges)]
    measurable = group_means(membership, values, sampling=sampling).measurable
    regression = Regression(membership, sampling, side_by_side(blocks), measurable)

    scale, fitted, explained = _best_fit(regression, values)
    # Each row's curves are about those of a fit without it, and so free of its own noise.
    leverages = regression.leverages.sum(axis=0) / max(regression.mass.sum(), 1e-300)
    curves = [
        block @ fitted.coefficients[own] - leverages[own].sum() * fitted.errors
        for block, own in zip(blocks, terms, strict=True)
    ]
    rest = scale.to(values) - reduce(np.add, curves)
    parts = scale.split([*curves, rest], sampling)

    fit_covariance = _fit_covariance(regression, fitted, terms, rest)
    fit_covariance *= scale.mean_slope(values, sampling) ** 2
    fit_covariance += np.eye(len(measurable)) * (_RESOLUTION * values.std()) ** 2
    return Attribution(places, [*predictors, UNEXPLAINED], parts, fit_covariance, explained)


def _best_fit(regression: Regression, values: Floats) -> tuple[_Scale, Fitted, float]:
    """With the share of the values' variance that the features explain."""
    sampling = regression.sampling
    variance = max(sampling.mean((values - sampling.mean(values)) ** 2), 1e-300)
    fits = []
    for scale in _scales(values):
        fitted = regression.fit(scale.to(values))
        misses = values - scale.back(scale.to(values) - fitted.unexplained)
        fits.append((scale, fitted, max(1 - sampling.mean(misses**2) / variance, 0)))
    return max(fits, key=lambda fit: fit[2])


def _fit_covariance(
    regression: Regression, fitted: Fitted, terms: list[slice], rest: Floats
) -> Floats:
    """A group's mean part is linear in the coefficients, so their error carries over to it."""
    sampling, membership = regression.sampling, regression.membership
    mass, sizes = sampling.weighted(np.ones(len(rest))), membership.total(sampling.mass)
    sizes = np.where(sizes > 0, sizes, np.inf)
    gradients = regression.group_totals / sizes - (regression.design.T @ mass / mass.sum())[:, None]

    # The noise that moves a group's mean of the rest also moves the coefficients.
    rest_means = membership.total(mass * rest) / sizes
    of_rest = membership.row_weights() * (rest[:, None] - rest_means) / sizes
    joint, width = regression.covariance(fitted, of_rest), len(gradients)
    covariance, shared = joint[:width, :width], gradients.T @ joint[:width, width:]
    by_feature = [gradients[own].T @ covariance[own, own] @ gradients[own] for own in terms]
    return np.array([*by_feature, gradients.T @ covariance @ gradients - shared - shared.T])

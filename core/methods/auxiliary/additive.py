"""Split an outside model's score into a part for each feature, to see what drives a group's gap.

A *group* is one value of the sensitive attribute, such as sex, and its *gap* is how far its mean
score is from other people's. The model itself is not available, so a *stand-in* is fitted to its
scores: a regression with one curve for each feature, which is a broken line for a number and a term
for each category. What the curves leave over is the *remainder*, and is reported as unexplained
(statistics.md, "Drivers").

The groups have terms of their own in the regression. Otherwise a score that used the sensitive
attribute would be blamed on whichever feature is its best proxy.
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
from core.model.shapley import sample_shapley_values

_EDGE = 1e-6
"""How far chances of 0 and 1 are moved inwards, since they have no log-odds. It is also the step of
a numerical derivative."""
_RESOLUTION = 1e-3
"""The least error that a part is given, as a share of the score's standard deviation. The curves
are broken lines, so even a perfect fit is no finer."""
_WALKED_CELLS = 30_000_000
"""The most curve values to add up in sampling Shapley values: about a third of a second's worth."""


@dataclass(frozen=True)
class _Scale:
    """A transformation of the score, such as its logarithm, under which the parts may add up."""

    forward: Callable[[Floats], Floats]
    """The map from scores to this scale."""
    inverse: Callable[[Floats], Floats]
    """The map from this scale back to scores."""

    def mean_slope(self, values: Floats, sampling: Sampling) -> float:
        """Return how much the scores move, on average, per unit of a small step on this scale."""
        scaled = self.forward(values)
        return sampling.mean(self.inverse(scaled + _EDGE) - self.inverse(scaled)) / _EDGE

    def split(self, curves: list[Floats], sampling: Sampling) -> Floats:
        """Return each curve's part of the score, with a row per scored row and a column per curve.

        The curves add up on this scale. Unless that is the identity, their parts of the score are
        Shapley values, which are sampled by *walks*. A walk starts from a random row's curve
        values, and swaps in the explained row's, one curve at a time.
        """
        if self is _IDENTITY:
            return np.column_stack(curves)
        inputs = {str(index): curve for index, curve in enumerate(curves)}
        players = [[name] for name in inputs]
        max_walks = _WALKED_CELLS // len(curves) ** 2

        def value_of(parts: dict[str, Floats]) -> Floats:
            return self.inverse(reduce(np.add, parts.values()))

        return sample_shapley_values(value_of, inputs, players, sampling, max_walks)


_IDENTITY = _Scale(np.positive, np.positive)
"""The scale that leaves the score as it is."""


def _scales(values: Floats) -> list[_Scale]:
    """Return the scales that are worth trying for scores in this range.

    Chances usually add up in log-odds, and prices in logarithms.
    """
    low, high = values.min(), values.max()
    scales = [_IDENTITY]
    if low > 0:
        scales.append(_Scale(np.log, np.exp))
    if low >= 0 and high <= 1 and ((values > low) & (values < high)).any():
        scales.append(_Scale(_log_odds, scipy.special.expit))
    return scales


def _log_odds(chances: Floats) -> Floats:
    """Return the log-odds of chances, kept finite at 0 and 1."""
    return np.asarray(scipy.special.logit(chances.clip(_EDGE, 1 - _EDGE)))


def attribute_to_stand_in(
    rows: Ints,
    predictors: dict[str, Regressor],
    values: Floats,
    membership: Membership,
    sampling: Sampling,
) -> Attribution:
    """Fit the stand-in to the scores in `values`, and return each feature's part of each score.

    `rows` are the sampled rows' indices in the dataset, and the other arguments cover only those
    rows. `predictors` has each feature's values, and `membership` has each row's evidence of its
    group, which is uncertain where the person reported it with random noise.
    """
    blocks = [predictor.flexible_terms() for predictor in predictors.values()]
    edges = np.cumsum([0, *(block.shape[1] for block in blocks)])
    feature_columns = [slice(*ends) for ends in pairwise(edges)]
    measurable = group_means(membership, values, sampling=sampling).measurable
    regression = Regression(membership, sampling, side_by_side(blocks), measurable)

    scale, fitted, explained = _best_fit(regression, values)
    # Take out each row's pull on its curves. They are then roughly those of a fit without the row.
    leverages = regression.leverages.sum(axis=0) / max(regression.mass.sum(), 1e-300)
    curves = [
        block @ fitted.coefficients[columns] - leverages[columns].sum() * fitted.errors
        for block, columns in zip(blocks, feature_columns, strict=True)
    ]
    remainder = scale.forward(values) - reduce(np.add, curves)
    parts = scale.split([*curves, remainder], sampling)

    fit_covariance = _fit_covariance(regression, fitted, feature_columns, remainder)
    fit_covariance *= scale.mean_slope(values, sampling) ** 2
    fit_covariance += np.eye(len(measurable)) * (_RESOLUTION * values.std()) ** 2
    return Attribution(rows, [*predictors, UNEXPLAINED], parts, fit_covariance, explained)


def _best_fit(regression: Regression, values: Floats) -> tuple[_Scale, Fitted, float]:
    """Return the best-fitting scale, its fit, and the share of the scores' variance it explains."""
    sampling = regression.sampling
    variance = max(sampling.mean((values - sampling.mean(values)) ** 2), 1e-300)
    fits = []
    for scale in _scales(values):
        fitted = regression.fit(scale.forward(values))
        residuals = values - scale.inverse(scale.forward(values) - fitted.unexplained)
        fits.append((scale, fitted, max(1 - sampling.mean(residuals**2) / variance, 0)))
    return max(fits, key=lambda fit: fit[2])  # By the share that is explained.


def _fit_covariance(
    regression: Regression, fitted: Fitted, feature_columns: list[slice], remainder: Floats
) -> Floats:
    """Return the covariance that the fit's error adds to the groups' mean parts.

    The result has one matrix for each part, with the remainder's last, and each matrix has a row
    and a column for each group. A group's mean part is linear in the coefficients, so their error
    carries over to it. `feature_columns` says which coefficients belong to each feature.
    """
    sampling = regression.sampling
    membership = regression.membership
    mass = sampling.weighted(np.ones(len(remainder)))
    sizes = membership.total(sampling.mass)
    sizes = np.where(sizes > 0, sizes, np.inf)
    # A row per coefficient and a column per group: the group's mean of that term, minus everyone's.
    gradients = regression.group_totals / sizes - (regression.design.T @ mass / mass.sum())[:, None]

    # The noise that moves a group's mean of the remainder also moves the coefficients.
    remainder_means = membership.total(mass * remainder) / sizes
    remainder_influences = membership.row_weights() * (remainder[:, None] - remainder_means) / sizes
    joint = regression.covariance(fitted, remainder_influences)
    width = len(gradients)
    covariance = joint[:width, :width]
    cross_covariance = gradients.T @ joint[:width, width:]
    by_feature = [
        gradients[columns].T @ covariance[columns, columns] @ gradients[columns]
        for columns in feature_columns
    ]
    return np.array(
        [*by_feature, gradients.T @ covariance @ gradients - cross_covariance - cross_covariance.T]
    )

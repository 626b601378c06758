"""Least squares on the true groups and other columns (statistics.md, "Controls").

This compares groups of people with those columns, the *controls*, held equal. People may report
their group with random noise added for privacy, so each row has a membership weight w for each
group, whose expectation is 1 for a member and 0 otherwise. Rows that share a *pattern* have the
same w. A row also has its value v, its columns x, and its mass s, which is its sampling weight
times the number of identical people that it stands for.

The columns are taken out of the values first. With P the projection on them, W the matrix of the
weights and h a person's leverage, the groups' effects α then solve

    (diag(Σ w) - WᵀPW + Σ h·(w·wᵀ - diag w)) · α = Wᵀ(v - Pv)

The matrix on the left is the *information*. With no noise this is ordinary least squares. A
*contrast* is a vector c that picks out a comparison c·α, such as one group minus another.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import scipy

from core.arrays import Bools, Floats, sample_rows
from core.fairness.estimate import MISS_CHANCE, Estimate
from core.fairness.estimation.means import Means
from core.fairness.estimation.reference import Reference
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Design: TypeAlias = "csr_array"
"""A sparse design matrix, with a row for each data row and a column for each regressor. Some of its
columns must add up to a constant."""
_COLLINEAR = 1e-9
"""The share of the information under which a direction counts as collinear. So little is rounding
error."""
_MAX_LEVERAGE_CELLS = 5_000_000
"""The most rows times columns to sample for the leverages. They are needed only as a mean, so this
is plenty."""
_CONFOUNDED = Estimate(reason="The controls leave too little to tell the two groups apart.")
"""The result where the columns all but determine the group."""


def weighted_gram(design: Design, weights: Floats) -> Floats:
    """Return the matrix Σ weight · x·xᵀ, where x is a row of the design."""
    return np.asarray((design.T @ (design * weights[:, None]).tocsr()).toarray())


def _generalized_inverse(matrix: Floats, sizes: Floats) -> Floats:
    """Return a generalized inverse of a symmetric matrix, leaving out its collinear directions.

    The matrix is first scaled by `sizes`, which is about what its diagonal would be if nothing were
    collinear.
    """
    scale = 1 / np.sqrt(np.where(sizes > 0, sizes, np.inf))
    values, vectors = np.linalg.eigh(matrix * np.outer(scale, scale))
    kept = vectors[:, values > _COLLINEAR] * scale[:, None]
    return np.asarray(kept / values[values > _COLLINEAR] @ kept.T)


@dataclass(frozen=True)
class Fitted:
    """The result of regressing one value on the groups and the columns."""

    effects: Floats
    """What each group adds to the value, with the columns held equal."""
    coefficients: Floats
    """The coefficient of each column."""
    unexplained: Floats
    """Each row's value, less what the columns give."""
    errors: Floats
    """Each row's residual: `unexplained`, less its groups' effects."""


class Regression:
    """A regression on the groups and a design matrix, prepared so that it can fit many values.

    Rows whose group is unknown take no part. Groups that are too small to be `measurable` get no
    term, and so count as average.
    """

    def __init__(
        self, membership: Membership, sampling: Sampling, design: Design, measurable: Bools
    ) -> None:
        self.membership, self.sampling, self.design = membership, sampling, design
        self.known = membership.known
        self._weights = membership.weights * measurable.astype(np.float64)
        self.mass = sampling.weighted(self.known)
        gram = weighted_gram(design, self.mass)
        self.inverse_gram = _generalized_inverse(gram, np.diag(gram))
        self.rank = round(float((gram * self.inverse_gram).sum())) + int(measurable.sum()) - 1

        by_pattern = scipy.sparse.csr_array(
            (self.mass, (membership.pattern, np.arange(sampling.rows))),
            shape=(len(self._weights), sampling.rows),
        )
        self.group_totals = (by_pattern @ design).T @ self._weights
        """Each group's total of each column, Σ s·w·x, with a row for each design column."""
        self.slopes = self.inverse_gram @ self.group_totals
        """Each group's weight regressed on the design: a column of coefficients for each group."""
        sizes = membership.by_pattern(self.mass) @ self._weights
        self._information = (
            np.diag(sizes) - self.group_totals.T @ self.slopes + self._leverage_correction()
        )
        # The effects have a mean of zero, since the columns already hold a constant.
        mean_effect = np.outer(measurable, sizes) / max(sizes.sum(), 1e-300)
        self._centring = np.diag(measurable.astype(np.float64)) - mean_effect
        self._information = self._centring.T @ self._information @ self._centring
        inverse = _generalized_inverse(self._information, sizes)
        self._solver = self._centring @ inverse @ self._centring.T

    @cached_property
    def leverages(self) -> Design:
        """Return Σ s · leverage, with a row for each pattern and a column for each design column.

        A person's leverage is how far their values move their fitted value. Through it, the noise
        in a person's weights enters their own fitted weights. With many columns that would bias a
        small group, so it is taken out. With no noise there is nothing to take out, and the result
        is all zeros.
        """
        sampling, people = self.sampling, self.sampling.people
        shape = (len(self._weights), self.design.shape[1])
        if self.membership.is_exact:
            return scipy.sparse.csr_array(shape)
        rows = sample_rows(sampling.rows, _MAX_LEVERAGE_CELLS // self.design.shape[1])
        if people is None:
            masses, partners = self._squared_mass[rows], self.design[rows]
        else:
            by_person = scipy.sparse.csr_array((self.mass, (people, np.arange(sampling.rows))))
            masses, partners = self.mass[rows], (by_person @ self.design)[people[rows]]
        by_pattern = scipy.sparse.csr_array(
            (
                masses * (sampling.rows / len(rows)),
                (self.membership.pattern[rows], np.arange(len(rows))),
            ),
            shape=(shape[0], len(rows)),
        )
        by_row = self.design[rows] * (partners @ self.inverse_gram)
        return scipy.sparse.csr_array(by_pattern @ by_row.tocsr())

    def _leverage_correction(self) -> Floats:
        """Return Σ leverage · (w·wᵀ - diag w). The bracket estimates the noise's covariance."""
        weights, by_pattern = self._weights, self.leverages.sum(axis=1)
        return np.asarray((weights.T * by_pattern) @ weights - np.diag(by_pattern @ weights))

    def _by_row(self, by_group: Floats) -> Floats:
        """Return each row's weighted sum of a number that is given for each group."""
        return np.asarray((self._weights @ by_group)[self.membership.pattern])

    def fit(self, values: Floats) -> Fitted:
        """Regress the rows' values on the groups and the columns."""
        weighted = self.mass * values
        without_groups = self.inverse_gram @ (self.design.T @ weighted)
        totals = self.membership.by_pattern(weighted) @ self._weights
        effects = self._solver @ (totals - self.group_totals.T @ without_groups)
        coefficients = without_groups - self.slopes @ effects
        unexplained = values - self.design @ coefficients
        errors = (unexplained - self._by_row(effects)) * self.known
        return Fitted(effects, coefficients, unexplained, errors)

    def influences(self, fitted: Fitted, contrast: Floats) -> Floats:
        """Return what one unit of each row's mass adds to the error of contrast · effects."""
        direction = self._solver @ contrast
        explained = self._by_row(direction * fitted.effects)
        through_groups = self._by_row(direction) * fitted.unexplained - explained
        through_columns = self.design @ (self.slopes @ direction) * fitted.errors
        return np.asarray(through_groups - through_columns)

    def covariance(self, fitted: Fitted, others: Floats) -> Floats:
        """Return the sandwich covariance (White, 1980) of the coefficients and some other figures.

        `others` has the influences of the other figures, with a column for each. They come last in
        the result. The coefficients also take on the error of the groups' effects.
        """
        of_effects = [self.influences(fitted, contrast) for contrast in np.eye(len(fitted.effects))]
        dense = scipy.sparse.csr_array(np.column_stack([*of_effects, others]))
        terms = scipy.sparse.hstack([self.design * fitted.errors[:, None], dense]).tocsr()
        if self.sampling.independent:
            meat = weighted_gram(terms, self._squared_mass)
        else:
            totals = [
                (units, units.members @ (terms * self.mass[:, None]))
                for units in self.sampling.units
            ]
            meat = np.sum(
                [units.factor * (total.T @ total).toarray() for units, total in totals], axis=0
            )
        of_coefficients = np.hstack([self.inverse_gram, -self.slopes])
        bread = scipy.linalg.block_diag(of_coefficients, np.eye(others.shape[1]))
        return np.asarray(bread @ meat @ bread.T * min(self.bessel, 1e100))

    def blur(self, contrast: Floats) -> float:
        """Return the relative variance that randomization gives the information on this contrast.

        That is the information's variance over its square, and it widens the contrast's interval.
        It is infinite if the columns hide the contrast.
        """
        direction = self._solver @ contrast
        if not np.allclose(self._information @ direction, self._centring.T @ contrast, atol=1e-4):
            return np.inf
        if self.membership.is_exact:
            return 0
        # A member of group g adds d = u² - 2·u·p to the information, where u is g's entry of the
        # direction, and p is the row's fitted value of u. Below, `u2` is w·u², and so on.
        p = self.design @ (self.slopes @ direction)
        u1, u2, u3, u4 = (self._by_row(direction**power) for power in (1, 2, 3, 4))
        noise = (u2 - 2 * p * u1) ** 2 - (u4 - 4 * p * u3 + 4 * p**2 * u2)  # (w·d)² - w·d².
        return max(float(self._squared_mass @ noise), 0) / float(contrast @ direction) ** 2

    @cached_property
    def _squared_mass(self) -> Floats:
        """Return each row's part of Σ (a person's mass)², with 0 where the attribute is unknown."""
        return self.sampling.squared_mass(self.known)

    @cached_property
    def bessel(self) -> float:
        """Return n / (n - rank), which makes up for residuals being smaller than true errors."""
        rows = self.sampling.count_rows(self.known)
        return rows / (rows - self.rank) if rows > self.rank + 1 else np.inf


def adjusted_differences(
    regression: Regression, values: Floats, means: Means, reference: Reference
) -> list[Estimate]:
    """Return each group's mean of `values` minus the reference's, with the columns held equal.

    `means` has the groups' plain means of the same values.
    """
    fitted, identity = regression.fit(values), np.eye(len(means.value))
    estimates = []
    for group, plain in enumerate(reference.differences(means)):
        if group == reference.index or plain.value is None:
            estimates.append(plain)
            continue
        contrast, pair = identity[group] - identity[reference.index], [group, reference.index]
        freedom = max(means.test.freedom[pair].min(), 1)
        quantile = -scipy.special.stdtrit(freedom, MISS_CHANCE / 2 / reference.comparisons)
        certainty = 1 - quantile**2 * regression.blur(contrast)  # As in Fieller's interval.
        if certainty <= 0:
            estimates.append(_CONFOUNDED)
            continue
        variance = regression.sampling.variance_of_total(regression.influences(fitted, contrast))
        reach = quantile * np.sqrt(variance * regression.bessel / certainty)
        plain_reach = quantile * np.sqrt(max(contrast @ means.covariance @ contrast, 0))
        estimates.append(
            _adjusted_interval(float(contrast @ fitted.effects), reach, plain, plain_reach)
        )
    return estimates


def _adjusted_interval(value: float, reach: float, plain: Estimate, plain_reach: float) -> Estimate:
    """Build an adjusted difference's interval, with the shape of the plain (unadjusted) one's.

    `reach` and `plain_reach` are the half-widths that the two standard errors imply. For a small
    group or a rare decision, the `plain` interval is wider than that. The excess carries over, less
    what the controls explain.
    """
    kept_share = min(reach / plain_reach, 1) if plain_reach else 1
    down, up = (
        np.sqrt(reach**2 + kept_share**2 * max(side**2 - plain_reach**2, 0)) for side in plain.reach
    )
    return Estimate.of_number(value - down, value, value + up)

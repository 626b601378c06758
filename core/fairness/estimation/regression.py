"""Least squares on the true groups and other columns (statistics.md, "Controls").

The columns are taken out of the values first. What is left is a small system with one unknown for
each group, in which the membership weights stand for the true groups.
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
"""By row and column. Some of its columns must add up to a constant."""
_COLLINEAR = 1e-9
"""A direction with less than this share of the information is rounding error."""
_LEVERAGE_CELLS = 5_000_000
"""Leverages are needed only as a mean, so a sample of this many cells is plenty."""
_CONFOUNDED = Estimate(reason="The controls leave too little to tell the two groups apart.")


def weighted_gram(design: Design, weights: Floats) -> Floats:
    """Σ weight · x·xᵀ."""
    return np.asarray((design.T @ (design * weights[:, None]).tocsr()).toarray())


def _generalized_inverse(matrix: Floats, sizes: Floats) -> Floats:
    """Of a symmetric matrix, whose diagonal would be about `sizes` were nothing collinear."""
    scale = 1 / np.sqrt(np.where(sizes > 0, sizes, np.inf))
    values, vectors = np.linalg.eigh(matrix * np.outer(scale, scale))
    kept = vectors[:, values > _COLLINEAR] * scale[:, None]
    return np.asarray(kept / values[values > _COLLINEAR] @ kept.T)


@dataclass(frozen=True)
class Fitted:
    effects: Floats
    """By group: what it adds to the value, with the columns held equal."""
    coefficients: Floats
    unexplained: Floats
    """By row: the value, less what the columns give."""
    errors: Floats
    """By row: that, less its groups' effects."""


class Regression:
    """Rows whose attribute is unknown take no part. Groups that are not `measurable` get no term,
    and so count as average."""

    def __init__(
        self, membership: Membership, sampling: Sampling, design: Design, measurable: Bools
    ) -> None:
        self.membership, self.sampling, self.design = membership, sampling, design
        self.known, self._weights = membership.known, membership.weights * measurable
        self.mass = sampling.weighted(self.known)
        gram = weighted_gram(design, self.mass)
        self.inverse_gram = _generalized_inverse(gram, np.diag(gram))
        self.rank = round(float((gram * self.inverse_gram).sum())) + int(measurable.sum()) - 1

        by_pattern = scipy.sparse.csr_array(
            (self.mass, (membership.pattern, np.arange(sampling.rows))),
            shape=(len(self._weights), sampling.rows),
        )
        self.group_totals = (by_pattern @ design).T @ self._weights
        """By column and group: Σ s·w·x."""
        self.slopes = self.inverse_gram @ self.group_totals
        """By column and group: the regression of each group's weight on the columns."""
        sizes = membership.by_pattern(self.mass) @ self._weights
        self._information = np.diag(sizes) - self.group_totals.T @ self.slopes + self._own_noise()
        # The effects have a mean of zero, since the columns already hold a constant.
        self._centring = np.diag(measurable * 1.0) - np.outer(measurable, sizes) / max(
            sizes.sum(), 1e-300
        )
        self._information = self._centring.T @ self._information @ self._centring
        inverse = _generalized_inverse(self._information, sizes)
        self._solver = self._centring @ inverse @ self._centring.T

    @cached_property
    def leverages(self) -> Design:
        """By pattern and column: Σ s · how far a person's values move their own fitted value.

        That carries their own noise back to them, and with many columns it would bias a small
        group. So it is taken out. With no noise there is nothing to take out, and these are zeros.
        """
        sampling, people = self.sampling, self.sampling.people
        shape = (len(self._weights), self.design.shape[1])
        if self.membership.is_exact:
            return scipy.sparse.csr_array(shape)
        rows = sample_rows(sampling.rows, _LEVERAGE_CELLS // self.design.shape[1])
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

    def _own_noise(self) -> Floats:
        """Σ leverage · (w·wᵀ - diag w), the second of which is the noise's covariance."""
        weights, by_pattern = self._weights, self.leverages.sum(axis=1)
        return np.asarray((weights.T * by_pattern) @ weights - np.diag(by_pattern @ weights))

    def _by_row(self, by_group: Floats) -> Floats:
        return np.asarray((self._weights @ by_group)[self.membership.pattern])

    def fit(self, values: Floats) -> Fitted:
        weighted = self.mass * values
        alone = self.inverse_gram @ (self.design.T @ weighted)
        totals = self.membership.by_pattern(weighted) @ self._weights
        effects = self._solver @ (totals - self.group_totals.T @ alone)
        coefficients = alone - self.slopes @ effects
        unexplained = values - self.design @ coefficients
        errors = (unexplained - self._by_row(effects)) * self.known
        return Fitted(effects, coefficients, unexplained, errors)

    def influences(self, fitted: Fitted, contrast: Floats) -> Floats:
        """By row: what one unit of its mass adds to the error of contrast · effects."""
        direction = self._solver @ contrast
        own = self._by_row(direction) * fitted.unexplained - self._by_row(
            direction * fitted.effects
        )
        return np.asarray(own - self.design @ (self.slopes @ direction) * fitted.errors)

    def covariance(self, fitted: Fitted, others: Floats) -> Floats:
        """The sandwich estimate, of the coefficients and then of other figures, whose influences
        are given by row. The coefficients also take on the effects' error."""
        of_effects = [self.influences(fitted, unit) for unit in np.eye(len(fitted.effects))]
        dense = scipy.sparse.csr_array(np.column_stack([*of_effects, others]))
        terms = scipy.sparse.hstack([self.design * fitted.errors[:, None], dense]).tocsr()
        if self.sampling.independent:
            meat = weighted_gram(terms, self._squared_mass)
        else:
            totals = [
                (own, own.members @ (terms * self.mass[:, None])) for own in self.sampling.units
            ]
            meat = np.sum(
                [own.factor * (total.T @ total).toarray() for own, total in totals], axis=0
            )
        of_coefficients = np.hstack([self.inverse_gram, -self.slopes])
        bread = scipy.linalg.block_diag(of_coefficients, np.eye(others.shape[1]))
        return np.asarray(bread @ meat @ bread.T * min(self.bessel, 1e100))

    def blur(self, contrast: Floats) -> float:
        """The variance that randomization gives the information on this contrast, over that
        information squared. Infinite if the columns hide the contrast."""
        direction = self._solver @ contrast
        if not np.allclose(self._information @ direction, self._centring.T @ contrast, atol=1e-4):
            return np.inf
        if self.membership.is_exact:
            return 0
        # A member of group g adds d = u² - 2·u·p, where u is the direction and p its fitted value.
        p = self.design @ (self.slopes @ direction)
        u1, u2, u3, u4 = (self._by_row(direction**power) for power in (1, 2, 3, 4))
        noise = (u2 - 2 * p * u1) ** 2 - (u4 - 4 * p * u3 + 4 * p**2 * u2)  # (w·d)² - w·d².
        return max(float(self._squared_mass @ noise), 0) / float(contrast @ direction) ** 2

    @cached_property
    def _squared_mass(self) -> Floats:
        return self.sampling.squared_mass(self.known)

    @cached_property
    def bessel(self) -> float:
        """Residuals are smaller than errors, by the share of the rows that the fit uses up."""
        rows = self.sampling.count_rows(self.known)
        return rows / (rows - self.rank) if rows > self.rank + 1 else np.inf


def adjusted_differences(
    regression: Regression, values: Floats, means: Means, reference: Reference
) -> list[Estimate]:
    """Each group's mean of `values` minus the reference's, with the columns held equal."""
    fitted, unit = regression.fit(values), np.eye(len(means.value))
    found = []
    for group, plain in enumerate(reference.differences(means)):
        if group == reference.place or plain.value is None:
            found.append(plain)
            continue
        contrast, pair = unit[group] - unit[reference.place], [group, reference.place]
        freedom = max(means.test.freedom[pair].min(), 1)
        quantile = -scipy.special.stdtrit(freedom, MISS_CHANCE / 2 / reference.comparisons)
        certainty = 1 - quantile**2 * regression.blur(contrast)  # As in Fieller's interval.
        if certainty <= 0:
            found.append(_CONFOUNDED)
            continue
        variance = regression.sampling.variance_of_total(regression.influences(fitted, contrast))
        reach = quantile * np.sqrt(variance * regression.bessel / certainty)
        plain_reach = quantile * np.sqrt(max(contrast @ means.covariance @ contrast, 0))
        found.append(_with_shape(float(contrast @ fitted.effects), reach, plain, plain_reach))
    return found


def _with_shape(value: float, reach: float, plain: Estimate, plain_reach: float) -> Estimate:
    """The plain difference's interval is wider than its error alone implies for a small group or
    a rare decision. That excess carries over, less what the controls explain."""
    kept = min(reach / plain_reach, 1) if plain_reach else 1
    down, up = (
        np.sqrt(reach**2 + kept**2 * max(own**2 - plain_reach**2, 0)) for own in plain.reach
    )
    return Estimate.of_number(value - down, value, value + up)

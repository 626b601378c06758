"""How the groups' rates change from one model to another (statistics.md, "A champion")."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import scipy

from core.arrays import Bools, Floats, Ints
from core.fairness.estimate import MISS_CHANCE, Estimate, normal_quantile
from core.fairness.estimation.means import Means, expected_rates
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling
from core.fairness.target import EVERYONE, Labels

_MOST_CONTENDERS = 300
"""Of the pairs of groups, for being the furthest apart. It covers all pairs of 17 groups."""
_TOO_FEW = Estimate(reason="The groups are too small to compare.")


@dataclass(frozen=True)
class Figures:
    """Smooth functions of the rates."""

    values: Floats
    gradients: Floats
    """By figure and rate."""

    def take(self, places: Ints) -> "Figures":
        return Figures(self.values[places], self.gradients[places])


@dataclass(frozen=True)
class PairedRates:
    """The rates by model, condition and group, in one row, so that their covariance is known."""

    means: Means
    shape: tuple[int, int, int]
    values: Floats
    """In place of the means' own: those that the report shows, from weights that may be tighter."""

    @classmethod
    def of(
        cls,
        membership: Membership,
        sampling: Sampling,
        labels: Ints,
        conditions: list[Labels],
        hits: tuple[Bools, Bools],
        values: Floats,
    ) -> Self:
        """Each row's label and two decisions become part of its pattern."""
        shape = (len(membership.weights), len(EVERYONE), 2, 2)
        pattern = np.ravel_multi_index(
            (membership.pattern, labels, *(own * 1 for own in hits)), shape
        )
        occurring, pattern = np.unique(pattern, return_inverse=True)
        sources, own_labels, *own_hits = np.unravel_index(occurring, shape)
        finer = membership.with_patterns(sources, pattern)
        by_condition = np.hstack(
            [finer.weights * np.isin(own_labels, own)[:, None] for own in conditions]
        )
        chances = np.repeat(np.column_stack(own_hits) * 1.0, by_condition.shape[1], axis=1)
        both = replace(finer, weights=np.tile(by_condition, 2))
        means = expected_rates(both, chances, np.ones(sampling.rows, dtype=bool), sampling)
        return cls(means, (2, len(conditions), membership.weights.shape[1]), values)

    def _pairs(self, model: int) -> Ints:
        places = np.arange(len(self.values)).reshape(self.shape)[model]
        kept = self.means.measurable[places]
        pairs = [
            (a, b)
            for own, ok in zip(places, kept, strict=True)
            for a in own[ok]
            for b in own[ok]
            if a != b
        ]
        return np.array(pairs, dtype=np.intp).reshape(-1, 2)

    def _differences(self, pairs: Ints) -> Figures:
        unit = np.eye(len(self.values))
        gradients = unit[pairs[:, 0]] - unit[pairs[:, 1]]
        return Figures(gradients @ self.values, gradients)

    def _ratios(self, pairs: Ints) -> Figures:
        unit, bottoms = np.eye(len(self.values)), np.maximum(self.values[pairs[:, 1]], 1e-9)
        ratios = self.values[pairs[:, 0]] / bottoms
        return Figures(
            ratios, (unit[pairs[:, 0]] - ratios[:, None] * unit[pairs[:, 1]]) / bottoms[:, None]
        )

    def gap_change(self) -> Estimate:
        return self._change_in_largest(*(self._differences(self._pairs(own)) for own in (0, 1)))

    def lowest_ratio_change(self) -> Estimate:
        """The lowest ratio is the largest of their negatives."""
        ratios = (self._ratios(self._pairs(own)) for own in (0, 1))
        return self._change_in_largest(
            *(Figures(-own.values, -own.gradients) for own in ratios)
        ).negated()

    def ratio_change(self, group: int, reference: int) -> Estimate:
        """For rates of one condition."""
        if group == reference:
            return Estimate.of_number(0, 0, 0)
        if not self.means.measurable[[group, reference]].all():
            return _TOO_FEW
        pair = np.array([[group, reference]])
        return self._change_in_largest(self._ratios(pair), self._ratios(pair + self.shape[2]))

    def _change_in_largest(self, before: Figures, after: Figures) -> Estimate:
        """Which figure is truly the largest is not known, on either side. So the lower end must
        hold for every figure after, against whichever is least favorable before, and the upper end
        the other way round."""
        if not (len(before.values) and len(after.values)):
            return _TOO_FEW
        covariance = self._covariance()
        before, after = (self._contenders(own, covariance) for own in (before, after))
        variances = [
            ((own.gradients @ covariance) * own.gradients).sum(axis=1) for own in (before, after)
        ]
        shared = after.gradients @ covariance @ before.gradients.T
        errors = np.sqrt(np.maximum(variances[1][:, None] + variances[0] - 2 * shared, 0))
        changes = after.values[:, None] - before.values

        used = (np.vstack([before.gradients, after.gradients]) != 0).any(axis=0)
        freedom = max(np.minimum(self.means.test.freedom, self.means.people - 1)[used].min(), 1)
        down, up = (
            -scipy.special.stdtrit(freedom, MISS_CHANCE / 2 / count) for count in changes.shape
        )
        low = (changes - down * errors).min(axis=1).max()
        high = (changes + up * errors).max(axis=0).min()
        return Estimate.of_number(low, after.values.max() - before.values.max(), high)

    def _covariance(self) -> Floats:
        """With one more changed decision in each group, so that seeing none proves little."""
        one_person = 1 / np.maximum(self.means.people, 1) ** 2
        return np.asarray(self.means.covariance + np.diag(one_person / 2))

    @staticmethod
    def _contenders(figures: Figures, covariance: Floats) -> Figures:
        """Those that are not clearly below the largest."""
        top = figures.values.argmax()
        gradients = figures.gradients - figures.gradients[top]
        errors = np.sqrt(np.maximum(((gradients @ covariance) * gradients).sum(axis=1), 0))
        reach = figures.values + normal_quantile(MISS_CHANCE / len(errors)) * errors
        order = np.argsort(-figures.values)
        return figures.take(order[reach[order] >= figures.values[top]][:_MOST_CONTENDERS])

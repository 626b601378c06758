"""How the groups' rates change from one model to another (statistics.md, "A champion").

Both models decide the same rows, so the errors of their rates are correlated, and a change is known
better than either figure. Intervals come from the delta method. Model 0 is *before* (the model in
use) and model 1 is *after*. A *condition* is the set of labels whose rows a rate is taken over.

People may report their group with random noise added for privacy, so a row has a weight for
belonging to each group. Rows that share a *pattern* have the same weights.
"""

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

_MAX_CONTENDERS = 300
"""The most ordered pairs of groups that are kept as candidates for being the furthest apart. It
bounds the work, and covers all pairs of 17 groups."""
_TOO_FEW = Estimate(reason="The groups are too small to compare.")
"""The result where no two groups can be measured."""


@dataclass(frozen=True)
class Figures:
    """Smooth functions of the rates, such as their differences or ratios, with their gradients."""

    values: Floats
    gradients: Floats
    """The derivative of each figure (a row) with respect to each rate (a column)."""

    def take(self, indices: Ints) -> "Figures":
        """Return the figures at these indices."""
        return Figures(self.values[indices], self.gradients[indices])


@dataclass(frozen=True)
class PairedRates:
    """Both models' rates and their covariance, in order of model, then condition, then group."""

    means: Means
    shape: tuple[int, int, int]
    """The numbers of models, conditions and groups."""
    values: Floats
    """The rates that the report shows, which are used in place of those in `means`. They may come
    from weights with less noise."""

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
        """Estimate the rates together, by treating each model, condition and group as one group.

        `hits` has a mask for each model, of the rows that get the decision whose rate is wanted.
        Each row's label and two decisions become part of its pattern.
        """
        shape = (len(membership.weights), len(EVERYONE), 2, 2)
        hit_codes = (model_hits.astype(int) for model_hits in hits)
        pattern = np.ravel_multi_index((membership.pattern, labels, *hit_codes), shape)
        occurring, pattern = np.unique(pattern, return_inverse=True)
        sources, pattern_labels, *pattern_hits = np.unravel_index(occurring, shape)
        finer = membership.with_patterns(sources, pattern)
        by_condition = np.hstack(
            [
                finer.weights * np.isin(pattern_labels, condition)[:, None]
                for condition in conditions
            ]
        )
        chances = np.repeat(
            np.column_stack(pattern_hits).astype(np.float64), by_condition.shape[1], axis=1
        )
        both = replace(finer, weights=np.tile(by_condition, 2))
        means = expected_rates(both, chances, np.ones(sampling.rows, dtype=bool), sampling)
        return cls(means, (2, len(conditions), membership.weights.shape[1]), values)

    def _pairs(self, model: int) -> Ints:
        """Return every ordered pair of one model's rates that can be compared, as indices.

        The two rates must share a condition, and both groups must be large enough to measure.
        """
        indices = np.arange(len(self.values)).reshape(self.shape)[model]
        kept = self.means.measurable[indices]
        pairs = [
            (a, b)
            for of_condition, is_measurable in zip(indices, kept, strict=True)
            for a in of_condition[is_measurable]
            for b in of_condition[is_measurable]
            if a != b
        ]
        return np.array(pairs, dtype=np.intp).reshape(-1, 2)

    def _differences(self, pairs: Ints) -> Figures:
        """Return the first rate minus the second, for each pair."""
        identity = np.eye(len(self.values))
        gradients = identity[pairs[:, 0]] - identity[pairs[:, 1]]
        return Figures(gradients @ self.values, gradients)

    def _ratios(self, pairs: Ints) -> Figures:
        """Return the first rate over the second, for each pair."""
        identity, denominators = (
            np.eye(len(self.values)),
            np.maximum(self.values[pairs[:, 1]], 1e-9),
        )
        ratios = self.values[pairs[:, 0]] / denominators
        return Figures(
            ratios,
            (identity[pairs[:, 0]] - ratios[:, None] * identity[pairs[:, 1]])
            / denominators[:, None],
        )

    def gap_change(self) -> Estimate:
        """Return the change in the gap, the largest difference between two groups' rates."""
        return self._change_in_largest(*(self._differences(self._pairs(model)) for model in (0, 1)))

    def lowest_ratio_change(self) -> Estimate:
        """Return the change in the lowest ratio of two groups' rates.

        The ratios are negated, so that the lowest becomes the largest.
        """
        by_model = (self._ratios(self._pairs(model)) for model in (0, 1))
        before, after = (Figures(-ratios.values, -ratios.gradients) for ratios in by_model)
        return self._change_in_largest(before, after).negated()

    def ratio_change(self, group: int, reference: int) -> Estimate:
        """Return the change in one group's rate over the reference group's.

        There must be only one condition.
        """
        if group == reference:
            return Estimate.of_number(0, 0, 0)
        if not self.means.measurable[[group, reference]].all():
            return _TOO_FEW
        pair = np.array([[group, reference]])
        return self._change_in_largest(self._ratios(pair), self._ratios(pair + self.shape[2]))

    def _change_in_largest(self, before: Figures, after: Figures) -> Estimate:
        """Return the largest figure after, minus the largest before.

        Which figure is truly the largest is not known, on either side. So the lower end must hold
        for every figure after, against whichever is least favorable before, and the upper end the
        other way round. Each end has Bonferroni's correction.
        """
        if not (len(before.values) and len(after.values)):
            return _TOO_FEW
        covariance = self._covariance()
        before, after = (self._contenders(figures, covariance) for figures in (before, after))
        variances = [
            ((figures.gradients @ covariance) * figures.gradients).sum(axis=1)
            for figures in (before, after)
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
        """Return the rates' covariance, with one more changed decision imagined in each group.

        Without it, seeing no changed decision would give an interval of no width.
        """
        one_change_variance = 1 / np.maximum(self.means.people, 1) ** 2
        return np.asarray(self.means.covariance + np.diag(one_change_variance / 2))

    @staticmethod
    def _contenders(figures: Figures, covariance: Floats) -> Figures:
        """Return the figures that are not clearly below the largest."""
        top = figures.values.argmax()
        gradients = figures.gradients - figures.gradients[top]
        errors = np.sqrt(np.maximum(((gradients @ covariance) * gradients).sum(axis=1), 0))
        upper_ends = figures.values + normal_quantile(MISS_CHANCE / len(errors)) * errors
        order = np.argsort(-figures.values)
        return figures.take(order[upper_ends[order] >= figures.values[top]][:_MAX_CONTENDERS])

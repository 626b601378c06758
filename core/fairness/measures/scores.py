"""The fairness measures of one set of scores (statistics.md, "Scores")."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.fairness.estimate import Estimate, normal_quantile
from core.fairness.estimation.cells import Cells
from core.fairness.estimation.means import Means, group_means
from core.fairness.measures.ranking import group_areas, with_exact_areas
from core.fairness.measures.score_bins import ScoreBins
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling
from core.fairness.target import EVERYONE, NO_LABEL

_LABELS = len(EVERYONE)


@dataclass(frozen=True)
class Scores:
    """By row, and what is known of them without the groups."""

    values: Floats
    high_is_positive: bool
    bins: ScoreBins
    labels: Ints
    sampling: Sampling

    @cached_property
    def are_chances(self) -> bool:
        return bool(self.bins.starts[0] >= 0 and self.values.max() <= 1)

    @cached_property
    def deviation(self) -> Estimate:
        """The standard deviation of all the scores, with the delta method's interval."""
        sampling, rows = self.sampling, self.sampling.count_rows()
        squares = (self.values - sampling.mean(self.values)) ** 2
        if not (variance := sampling.mean(squares)):
            return Estimate(reason="Every score is the same.")
        mass = rows if sampling.mass is None else sampling.mass.sum()
        error = np.sqrt(sampling.variance_of_total(squares / variance - 1)) / mass / 2
        deviation = np.sqrt(variance * rows / max(rows - 1, 1))
        factor = np.exp(normal_quantile() * error)
        return Estimate.of_number(deviation / factor, deviation, deviation * factor)


@dataclass(frozen=True)
class GroupedScores:
    scores: Scores
    membership: Membership

    @cached_property
    def means(self) -> Means:
        return group_means(self.membership, self.scores.values, sampling=self.scores.sampling)

    @cached_property
    def _cells(self) -> Cells:
        scores = self.scores
        codes = _LABELS * scores.bins.by_row + scores.labels
        return Cells.of(self.membership, scores.sampling, codes)

    @cached_property
    def _bins(self) -> Ints:
        return self._cells.codes // _LABELS

    @cached_property
    def _labels(self) -> Ints:
        return self._cells.codes % _LABELS

    def rates_from(self, cut: int, high: bool = True) -> Means:
        """Each group's rate of scores from this bin up, or else of those below it."""
        return self._cells.rates((self._bins >= cut) == high)

    def standardized(self, mean_differences: list[Estimate]) -> list[Estimate]:
        return [own.times(self.scores.deviation.inverted()) for own in mean_differences]

    def areas(self) -> list[Estimate]:
        scores, cells = self.scores, self._cells
        ranks = self._bins if scores.high_is_positive else self._bins.max() - self._bins
        binned = group_areas(cells.membership, cells.sampling, self._labels, ranks)
        if not self.membership.is_exact:
            return binned
        values = scores.values if scores.high_is_positive else -scores.values
        return with_exact_areas(binned, self.membership, scores.sampling, scores.labels, values)

    def _positive_rates(self, among: Bools | bool = True) -> Means:
        return self._cells.rates(self._labels == 1, among & (self._labels != NO_LABEL))

    def positive_rates_by_band(self) -> list[Means]:
        """If the scores mean the same for every group, these agree within each band."""
        bins = self.scores.bins
        edges = pairwise([0, *bins.bands, len(bins.starts)])
        return [
            self._positive_rates((low <= self._bins) & (self._bins < end)) for low, end in edges
        ]

    def calibration_errors(self) -> list[Estimate]:
        """Each group's mean chance of the positive label, minus its rate of that label."""
        scores = self.scores
        if not scores.are_chances:
            reason = "The scores do not lie from 0 to 1, so they are no chances."
            return [Estimate(reason=reason) for _ in self.means.value]
        chances = scores.values if scores.high_is_positive else 1 - scores.values
        labelled = scores.labels != NO_LABEL
        errors = group_means(self.membership, chances - scores.labels, labelled, scores.sampling)
        # A rare label makes the interval lopsided, as it does that of the label's own rate.
        rates = self._positive_rates()
        even_reach = normal_quantile() * rates.standard_error
        down, up = (np.maximum(own - even_reach, 0) for own in reversed(rates.reach()))
        return [
            own.widened(down[group], up[group])
            for group, own in enumerate(errors.estimates("rows with a label"))
        ]

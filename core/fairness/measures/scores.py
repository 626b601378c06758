"""The fairness measures of one set of scores (statistics.md, "Scores").

A score is the number behind a decision. The scores are put in a few hundred *bins* of about equal
size, and a *band* is a run of bins that holds about a fifth of the scores. A row's *membership* is
its evidence of its group, which the person may have reported with random noise added for privacy.
Every figure by group is corrected for that noise.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.fairness.estimate import Estimate, normal_quantile
from core.fairness.estimation.cells import Cells
from core.fairness.estimation.means import Means, group_means
from core.fairness.measures.ranking import group_aucs, with_exact_aucs
from core.fairness.measures.score_bins import ScoreBins
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling
from core.fairness.target import EVERYONE, NO_LABEL

_LABEL_CODES = len(EVERYONE)
"""The number of codes that a label can have: negative, positive and none."""


@dataclass(frozen=True)
class Scores:
    """Each row's score and label, with the figures that do not depend on the groups."""

    values: Floats
    high_is_positive: bool
    """Whether a higher score points to the positive label."""
    bins: ScoreBins
    labels: Ints
    sampling: Sampling

    @cached_property
    def are_chances(self) -> bool:
        """Return whether every score lies from 0 to 1, and so may be read as a probability."""
        return bool(self.bins.starts[0] >= 0 and self.values.max() <= 1)

    @cached_property
    def deviation(self) -> Estimate:
        """Return the standard deviation of all the scores, with the delta method's interval."""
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
    """Scores with their rows' membership, from which each group's figures follow."""

    scores: Scores
    membership: Membership

    @cached_property
    def means(self) -> Means:
        """Return each group's mean score."""
        return group_means(self.membership, self.scores.values, sampling=self.scores.sampling)

    @cached_property
    def _cells(self) -> Cells:
        """Return the rows, with those merged that agree in bin, label and membership."""
        scores = self.scores
        codes = _LABEL_CODES * scores.bins.by_row + scores.labels
        return Cells.of(self.membership, scores.sampling, codes)

    @cached_property
    def _bins(self) -> Ints:
        """Return the bin of each merged row."""
        return self._cells.codes // _LABEL_CODES

    @cached_property
    def _labels(self) -> Ints:
        """Return the label of each merged row."""
        return self._cells.codes % _LABEL_CODES

    def rates_from(self, cut: int, high: bool = True) -> Means:
        """Return each group's rate of scores in bin `cut` or above, or below it if not `high`."""
        return self._cells.rates((self._bins >= cut) == high)

    def standardized(self, mean_differences: list[Estimate]) -> list[Estimate]:
        """Return the differences of mean scores, over the standard deviation of all the scores."""
        return [
            difference.times(self.scores.deviation.inverted()) for difference in mean_differences
        ]

    def aucs(self) -> list[Estimate]:
        """Return each group's AUC, from the bins unless every row's group is known exactly."""
        scores, cells = self.scores, self._cells
        ranks = self._bins if scores.high_is_positive else self._bins.max() - self._bins
        binned = group_aucs(cells.membership, cells.sampling, self._labels, ranks)
        if not self.membership.is_exact:
            return binned
        values = scores.values if scores.high_is_positive else -scores.values
        return with_exact_aucs(binned, self.membership, scores.sampling, scores.labels, values)

    def _positive_rates(self, among: Bools | bool = True) -> Means:
        """Return each group's rate of the positive label, over the labelled rows in `among`.

        `among` has an entry for each merged row.
        """
        return self._cells.rates(self._labels == 1, among & (self._labels != NO_LABEL))

    def positive_rates_by_band(self) -> list[Means]:
        """Return each group's rate of the positive label, within each band of scores.

        If the scores mean the same for every group, the rates agree within each band.
        """
        bins = self.scores.bins
        edges = pairwise([0, *bins.bands, len(bins.starts)])
        return [
            self._positive_rates((low <= self._bins) & (self._bins < end)) for low, end in edges
        ]

    def calibration_errors(self) -> list[Estimate]:
        """Return each group's mean chance of the positive label, minus its rate of that label."""
        scores = self.scores
        if not scores.are_chances:
            reason = "The scores do not lie from 0 to 1, so they are no chances."
            return [Estimate(reason=reason) for _ in self.means.value]
        chances = scores.values if scores.high_is_positive else 1 - scores.values
        labelled = scores.labels != NO_LABEL
        errors = group_means(self.membership, chances - scores.labels, labelled, scores.sampling)
        # A rare label makes the interval lopsided, as it does that of the label's own rate.
        rates = self._positive_rates()
        symmetric_reach = normal_quantile() * rates.standard_error
        down, up = (np.maximum(reach - symmetric_reach, 0) for reach in reversed(rates.reach()))
        return [
            error.widened(down[group], up[group])
            for group, error in enumerate(errors.estimates("rows with a label"))
        ]

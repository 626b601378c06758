"""Put scores in bins of about equal size, which is precise enough for figures that need only ranks.

A *cut* is a threshold at which a report shows each group's rate. A *band* is a wider range of
scores, within which it shows each group's rate of the positive label. Shares are of the rows'
*mass*, which is sampling weight times the number of identical people that a row stands for.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.fairness.sampling import Sampling

_BINS = 500
"""The number of bins. Ties within bins this fine move an AUC by far less than its error."""
_CUT_SHARES = np.arange(1, 20) / 20
"""The shares of the mass that should lie below the cuts: every twentieth."""
_BAND_SHARES = np.arange(1, 5) / 5
"""The shares of the mass that should lie below the bands' edges: every fifth."""
_MIN_PEOPLE_BETWEEN_CUTS = 50
"""The minimum number of people between two cuts. Subtracting the figures at two cuts describes the
people between them, so they must be too many for any one to be singled out."""


def _ranked(scores: Floats, sampling: Sampling) -> tuple[Floats, Floats]:
    """Return the scores in rising order, and the share of the mass up to and including each."""
    if sampling.mass is None:  # Sorting values is several times quicker than sorting their indices.
        return np.sort(scores), np.arange(1, len(scores) + 1) / len(scores)
    order = np.argsort(scores)
    mass = sampling.mass[order].cumsum()
    return scores[order], mass / mass[-1]


def quantile_of(scores: Floats, sampling: Sampling, share: float) -> float:
    """Return the weighted quantile: the score that has this share of the mass below it."""
    return _quantile(*_ranked(scores, sampling), share)


def _quantile(ranked: Floats, shares: Floats, share: float) -> float:
    """Return a quantile from sorted scores and their cumulative shares.

    If exactly this share lies below the space between two scores, it is the middle of that space.
    """
    lower, upper = (float(ranked[shares.searchsorted(share, side)]) for side in ("left", "right"))
    middle = (lower + upper) / 2
    return middle if middle < upper else lower


@dataclass(frozen=True)
class ScoreBins:
    """The bins of one set of scores, with the cuts and bands that may be published."""

    starts: Floats
    """The lowest score in each bin."""
    by_row: Ints
    """The index of each row's bin."""
    median: float
    above_median: int
    """The index of the first bin whose scores are above the median."""
    cuts: list[int]
    """For each cut, the index of the first bin above it."""
    bands: list[int]
    """The few cuts that are the edges between bands."""

    @classmethod
    def of(cls, scores: Floats, sampling: Sampling, known: Bools, decisions: Bools) -> Self:
        """Bin the scores, and choose the cuts and bands.

        Cuts keep their distance from each other, the ends, the median and the threshold of the
        `decisions`. That distance is counted in people whose group is `known`, and protects their
        privacy.
        """
        ranked, shares = _ranked(scores, sampling)
        median = _quantile(ranked, shares, 0.5)
        threshold = scores[decisions == decisions[scores.argmax()]].min()
        # A bin must start at the first score above the median, if any, and at the threshold.
        fixed_starts = [*ranked[ranked.searchsorted(median, "right") :][:1], threshold]
        starts = np.unique([*ranked[shares.searchsorted(np.arange(_BINS) / _BINS)], *fixed_starts])
        by_row = (starts.searchsorted(scores, "right") - 1).astype(np.int32)

        people_below = _sum_below(by_row, sampling.headcount(known))
        share_below = _sum_below(by_row, sampling.weighted(np.ones(len(scores))))
        share_below /= share_below[-1]
        cuts = _spaced_cuts(share_below, people_below, starts.searchsorted(fixed_starts).tolist())
        bands = _band_edges(cuts, share_below)
        above_median = int(starts.searchsorted(median, "right"))
        return cls(starts, by_row, median, above_median, cuts, bands)


def _band_edges(cuts: list[int], share_below: Floats) -> list[int]:
    """Return the cuts that are nearest to the fifths of the mass, in rising order."""
    if not cuts:
        return []
    nearest = {min(cuts, key=lambda cut: abs(share_below[cut] - share)) for share in _BAND_SHARES}
    return sorted(nearest)


def _sum_below(bins: Ints, values: Floats) -> Floats:
    """Return the sum of the rows' values below each bin, and lastly the sum of them all."""
    return np.concatenate([[0], np.bincount(bins, values).cumsum()])


def _spaced_cuts(share_below: Floats, people_below: Floats, published: list[int]) -> list[int]:
    """Return the bins nearest to each twentieth, without any that is too close to another cut.

    The ends count as cuts, and so do the bins in `published`, whose figures are shown anyway.
    """
    ends = [0, len(people_below) - 1]
    cuts: list[int] = []
    for share in _CUT_SHARES:
        cut = int(np.abs(share_below - share).argmin())
        others = [*ends, *cuts, *(other for other in published if other != cut)]
        if np.abs(people_below[others] - people_below[cut]).min() >= _MIN_PEOPLE_BETWEEN_CUTS:
            cuts.append(cut)
    return cuts

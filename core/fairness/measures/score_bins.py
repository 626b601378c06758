"""Scores in bins of about equal size, which is all that their ranks are needed for."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.fairness.sampling import Sampling

_BINS = 500
"""Ties within bins this fine move an AUC by far less than its error."""
_CUT_SHARES = np.arange(1, 20) / 20
_BAND_SHARES = np.arange(1, 5) / 5
PEOPLE_BETWEEN_CUTS = 50
"""The figures at two cuts differ by the people between them, who must be too many to tell apart."""


def _ranked(scores: Floats, sampling: Sampling) -> tuple[Floats, Floats]:
    """The scores in rising order, and the share of the mass up to and including each."""
    if sampling.mass is None:  # Sorting values is several times quicker than sorting their places.
        return np.sort(scores), np.arange(1, len(scores) + 1) / len(scores)
    order = np.argsort(scores)
    mass = sampling.mass[order].cumsum()
    return scores[order], mass / mass[-1]


def quantile_of(scores: Floats, sampling: Sampling, share: float) -> float:
    return _quantile(*_ranked(scores, sampling), share)


def _quantile(ranked: Floats, shares: Floats, share: float) -> float:
    """Where exactly this share of the mass lies below a gap, the middle of that gap."""
    lower, upper = (float(ranked[shares.searchsorted(share, side)]) for side in ("left", "right"))
    middle = (lower + upper) / 2
    return middle if middle < upper else lower


@dataclass(frozen=True)
class ScoreBins:
    starts: Floats
    """By bin: its lowest score."""
    by_row: Ints
    median: float
    above_median: int
    """The first bin that is."""
    cuts: list[int]
    """The first bin from each cut up."""
    bands: list[int]
    """A few of the cuts."""

    @classmethod
    def of(cls, scores: Floats, sampling: Sampling, known: Bools, decisions: Bools) -> Self:
        """Cuts keep their distance from each other, the ends, the median and the decision's own
        cut. That distance is counted in people whose attribute is `known`."""
        ranked, shares = _ranked(scores, sampling)
        median = _quantile(ranked, shares, 0.5)
        decided_high = scores[decisions == decisions[scores.argmax()]].min()
        fixed = [*ranked[ranked.searchsorted(median, "right") :][:1], decided_high]
        starts = np.unique([*ranked[shares.searchsorted(np.arange(_BINS) / _BINS)], *fixed])
        by_row = (starts.searchsorted(scores, "right") - 1).astype(np.int32)

        people_below = _sum_below(by_row, sampling.headcount(known))
        share_below = _sum_below(by_row, sampling.weighted(np.ones(len(scores))))
        share_below /= share_below[-1]
        cuts = _spaced_cuts(share_below, people_below, starts.searchsorted(fixed).tolist())
        bands = {
            min(cuts, key=lambda cut: abs(share_below[cut] - share))
            for share in (_BAND_SHARES if cuts else ())
        }
        above_median = int(starts.searchsorted(median, "right"))
        return cls(starts, by_row, median, above_median, cuts, sorted(bands))


def _sum_below(bins: Ints, values: Floats) -> Floats:
    """For each bin, and for one past the last."""
    return np.concatenate([[0], np.bincount(bins, values).cumsum()])


def _spaced_cuts(share_below: Floats, people_below: Floats, published: list[int]) -> list[int]:
    ends, cuts = [0, len(people_below) - 1], list[int]()
    for share in _CUT_SHARES:
        cut = int(np.abs(share_below - share).argmin())
        others = [*ends, *cuts, *(own for own in published if own != cut)]
        if np.abs(people_below[others] - people_below[cut]).min() >= PEOPLE_BETWEEN_CUTS:
            cuts.append(cut)
    return cuts

"""Two models' performance on the same rows, and its change (statistics.md, "A champion").

Each figure keeps every row's *influence*, which is what the row adds to the figure's error. The
influences of two models can be subtracted row by row, which gives the change its interval by the
delta method.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Bools, Floats, Ints
from core.fairness.estimate import MISS_CHANCE, Estimate
from core.fairness.estimation.means import group_means
from core.fairness.measures.ranking import area_with_influences
from core.fairness.membership.disclosed import disclosed
from core.fairness.sampling import Sampling


@dataclass(frozen=True)
class Figure:
    """One model's measure of performance, with each row's influence on it."""

    estimate: Estimate
    influences: Floats
    """What one unit of each row's mass (sampling weight times count) adds to the figure's error."""


def overall_rate(hits: Bools, among: Bools, sampling: Sampling) -> Figure:
    """Return the share of the rows in `among` that are marked in `hits`, such as an accuracy."""
    everyone = disclosed(np.zeros(len(hits), dtype=np.int8), count=1)
    (estimate,) = group_means(everyone, hits, among, sampling).estimates()
    size = max(float(sampling.weighted(among).sum()), 1e-300)
    return Figure(estimate, np.where(among, hits - (estimate.value or 0), 0) / size)


def overall_auc(labels: Ints, scores: Floats | None, sampling: Sampling) -> Figure:
    """Return the AUC of all the rows, with DeLong's interval. Every label must be 0 or 1."""
    if scores is None or labels.min() == labels.max():
        return Figure(Estimate(reason="It needs scores, and both labels."), np.zeros(len(labels)))
    cells = 2 * np.unique(scores, return_inverse=True)[1] + labels
    by_cell = np.bincount(cells, sampling.mass, minlength=2 * (int(cells.max()) // 2 + 1))
    area, influences = area_with_influences(*by_cell.reshape(-1, 2).T.astype(np.float64))
    half_width = _half_width(influences[cells], sampling)
    return Figure(
        Estimate.of_fraction(area - half_width, area, area + half_width), influences[cells]
    )


def change(before: Figure, after: Figure, sampling: Sampling) -> Estimate:
    """Return the figure after minus the figure before, which were measured on the same rows."""
    if before.estimate.value is None or after.estimate.value is None:
        return before.estimate if before.estimate.value is None else after.estimate
    value = after.estimate.value - before.estimate.value
    half_width = _half_width(after.influences - before.influences, sampling)
    return Estimate.of_number(value - half_width, value, value + half_width)


def _half_width(influences: Floats, sampling: Sampling) -> float:
    """Return the half-width of the 95% interval of a figure with these influences.

    One more changed person is imagined, so that seeing none does not give an interval of no width.
    """
    people = sampling.count_people()
    freedom = max((sampling.count_clusters() or people) - 1, 1)
    variance = sampling.variance_of_total(influences) + 1 / people**2
    return float(-scipy.special.stdtrit(freedom, MISS_CHANCE / 2) * np.sqrt(variance))

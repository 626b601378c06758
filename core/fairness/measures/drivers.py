"""Split each group's difference among the features (statistics.md, "Drivers").

Each row's score is split into a part for each feature. A *driver* is the difference between a
group's mean of one part and the reference group's. For a score from outside the service, the parts
come from a *stand-in*: a model that was fitted to imitate it.
"""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Floats, Ints
from core.fairness.estimate import Estimate, normal_quantile
from core.fairness.estimation.means import group_means
from core.fairness.estimation.reference import Reference
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

UNEXPLAINED = "(unexplained)"
"""The name of the part of a score that a stand-in cannot put down to any feature."""
OTHER_FEATURES = "(other features)"
"""The name of the part that pools the features which do not get a part each."""


@dataclass(frozen=True)
class Attribution:
    """What each feature adds to the value, such as the score, of each row in a sample."""

    rows: Ints
    """The indices of the sampled rows. A row that stands for several identical people is there once
    for each of them who was drawn."""
    names: list[str]
    """The name of each part, which is usually a feature's."""
    parts: Floats
    """The parts, with a row for each sampled row and a column for each name. A row's parts add up
    to its value, less a constant or a random row's value."""
    fit_covariance: Floats | None = None
    """For a stand-in, the covariance that its fitting error adds to the groups' means of each part.
    There is a matrix for each name, with a row and a column for each group."""
    explained: float | None = None
    """For a stand-in, the share of the values' variance that it explains."""


def drawn_people(sampling: Sampling, rows: Ints) -> Sampling:
    """Return the sampling of an attribution's rows, each of which stands for at most one person."""
    taken = sampling.take(rows)
    return taken if taken.counts is None else replace(taken, counts=np.minimum(taken.counts, 1))


def split_differences(
    attribution: Attribution,
    differences: list[Estimate],
    membership: Membership,
    sampling: Sampling,
    reference: Reference,
) -> list[list[Estimate]]:
    """Return, for each group, a list with each part's share of its difference from the reference.

    A group's estimates add up to its entry of `differences`, which was measured on all the rows.
    """
    membership = membership.take(attribution.rows)
    sampling = drawn_people(sampling, attribution.rows)
    by_name = [
        reference.differences(group_means(membership, part, sampling=sampling))
        for part in attribution.parts.T
    ]
    shares = _shares_of_variance(attribution.parts)
    drivers = []
    for group, whole in enumerate(differences):
        parts = [by_group[group] for by_group in by_name]
        if missing := next((part for part in (whole, *parts) if part.value is None), None):
            drivers.append([missing] * len(parts))
            continue
        # The drawn rows' difference is not quite that of all the rows.
        remainder = (whole.value or 0) - sum(part.value or 0 for part in parts)
        margins = normal_quantile() * _fit_errors(attribution, group, reference.index)
        drivers.append(list(map(_moved, parts, shares * remainder, margins)))
    return drivers


def _shares_of_variance(parts: Floats) -> Floats:
    """Return each part's share of the variance of the parts' sum. The shares add up to 1."""
    totals = parts.sum(axis=1)
    covariances = (totals - totals.mean()) @ parts
    if covariances.sum() <= 0:
        return np.full(parts.shape[1], 1 / parts.shape[1])
    return np.asarray(covariances / covariances.sum())


def _fit_errors(attribution: Attribution, group: int, reference: int) -> Floats:
    """Return the standard error that a stand-in's fit adds to each part's difference.

    It is 0 if there is no stand-in.
    """
    if (covariance := attribution.fit_covariance) is None:
        return np.zeros(len(attribution.names))
    variances = (
        covariance[:, group, group]
        + covariance[:, reference, reference]
        - 2 * covariance[:, group, reference]
    )
    return np.sqrt(np.maximum(variances, 0))


def _moved(part: Estimate, shift: float, margin: float) -> Estimate:
    """Return the estimate moved by `shift`, and widened by an independent error of ±`margin`."""
    value = (part.value or 0) + shift
    down, up = np.hypot(part.reach, margin)
    return Estimate.of_number(value - down, value, value + up)

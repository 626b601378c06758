"""Split each group's difference among the features (statistics.md, "Drivers")."""

from dataclasses import dataclass, replace

import numpy as np

from core.arrays import Floats, Ints
from core.fairness.estimate import Estimate, normal_quantile
from core.fairness.estimation.means import group_means
from core.fairness.estimation.reference import Reference
from core.fairness.membership.interface import Membership
from core.fairness.sampling import Sampling

UNEXPLAINED, OTHER_FEATURES = "(unexplained)", "(other features)"


@dataclass(frozen=True)
class Attribution:
    """What each feature adds to the value of some of the rows."""

    places: Ints
    """Of those rows. A counted row is there once for each of its people that was drawn."""
    names: list[str]
    parts: Floats
    """By row and name. They add up to the row's value, less a constant or a random row's value."""
    fit_covariance: Floats | None = None
    """For a stand-in, by name, group and group: what its own error adds to the groups' means."""
    explained: float | None = None
    """For a stand-in: the share of the values' variance that it explains."""


def drawn_people(sampling: Sampling, places: Ints) -> Sampling:
    """Of an attribution's rows, each of which is one person's."""
    taken = sampling.take(places)
    return taken if taken.counts is None else replace(taken, counts=np.minimum(taken.counts, 1))


def split_differences(
    attribution: Attribution,
    differences: list[Estimate],
    membership: Membership,
    sampling: Sampling,
    reference: Reference,
) -> list[list[Estimate]]:
    """By group and name. A group's estimates add up to its entry of `differences`."""
    membership, sampling = (
        membership.take(attribution.places),
        drawn_people(sampling, attribution.places),
    )
    by_name = [
        reference.differences(group_means(membership, part, sampling=sampling))
        for part in attribution.parts.T
    ]
    shares = _shares_of_variance(attribution.parts)
    found = []
    for group, whole in enumerate(differences):
        parts = [own[group] for own in by_name]
        if missing := next((own for own in (whole, *parts) if own.value is None), None):
            found.append([missing] * len(parts))
            continue
        # The drawn rows' difference is not quite that of all the rows.
        remainder = (whole.value or 0) - sum(own.value or 0 for own in parts)
        margins = normal_quantile() * _fit_errors(attribution, group, reference.place)
        found.append(list(map(_moved, parts, shares * remainder, margins)))
    return found


def _shares_of_variance(parts: Floats) -> Floats:
    """How much of a change in the sum is each part's, on average. They add up to 1."""
    totals = parts.sum(axis=1)
    covariances = (totals - totals.mean()) @ parts
    if covariances.sum() <= 0:
        return np.full(parts.shape[1], 1 / parts.shape[1])
    return np.asarray(covariances / covariances.sum())


def _fit_errors(attribution: Attribution, group: int, reference: int) -> Floats:
    if (own := attribution.fit_covariance) is None:
        return np.zeros(len(attribution.names))
    variances = own[:, group, group] + own[:, reference, reference] - 2 * own[:, group, reference]
    return np.sqrt(np.maximum(variances, 0))


def _moved(part: Estimate, shift: float, margin: float) -> Estimate:
    value, (down, up) = (part.value or 0) + shift, np.hypot(part.reach, margin)
    return Estimate.of_number(value - down, value, value + up)

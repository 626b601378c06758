"""Membership for rows whose group is known exactly: a weight of 1 for it, and 0 for the others."""

import numpy as np

from core.arrays import Ints
from core.fairness.membership.interface import UNKNOWN, Membership


def disclosed(groups: Ints, count: int) -> Membership:
    """Return one-hot membership of `count` groups, from each row's group index or UNKNOWN.

    People with the same answer share a *pattern*, which is one row of each array below. There is a
    pattern for each group, and a last one for UNKNOWN. That one has no weight in any group, and its
    `unknown_weights` say that such a person could be in any of them.
    """
    return Membership(
        pattern=np.where(groups == UNKNOWN, count, groups).astype(np.int32),
        weights=np.vstack([np.eye(count), np.zeros(count)]),
        likelihood=np.vstack([np.eye(count), np.ones(count)]),
        noise_class=np.zeros(count + 1, dtype=np.int64),
        unknown_weights=np.vstack([np.zeros((count, count)), np.ones(count)]),
    )

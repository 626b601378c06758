"""Membership that is known exactly."""

import numpy as np

from core.arrays import Ints
from core.fairness.membership.interface import UNKNOWN, Membership


def disclosed(groups: Ints, count: int) -> Membership:
    """One-hot weights. `groups` has each row's number below `count`, or UNKNOWN."""
    return Membership(
        pattern=np.where(groups == UNKNOWN, count, groups).astype(np.int32),
        weights=np.vstack([np.eye(count), np.zeros(count)]),
        likelihood=np.vstack([np.eye(count), np.ones(count)]),
        noise_class=np.zeros(count + 1, dtype=np.int64),
        unknown_weights=np.vstack([np.zeros((count, count)), np.ones(count)]),
    )

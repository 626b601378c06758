"""Membership from randomized answers (statistics.md, "Inverse weights")."""

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.fairness.membership.interface import UNKNOWN, Membership


def randomized(answers: Ints, clean: Bools, channel: Floats) -> Membership:
    """The inverse weights. `channel[a, r]` is the chance that a member of group a answers r.

    A private row that answered r gets row r of the channel's inverse. For a member of a, the mean
    of that is row a of channel · inverse, which is one-hot. A clean row is one-hot as it stands.
    """
    groups = len(channel)
    # The patterns are each private answer, then each clean answer, then no answer.
    return Membership(
        pattern=np.where(answers == UNKNOWN, 2 * groups, answers + np.int32(groups) * clean),
        weights=np.vstack([np.linalg.inv(channel), np.eye(groups), np.zeros(groups)]),
        likelihood=np.vstack([channel.T, np.eye(groups), np.ones(groups)]),
        noise_class=(np.arange(2 * groups + 1) >= groups).astype(np.int64),
    )

"""Membership from randomized answers (statistics.md, "Inverse weights").

A person's *answer* is the group that they report, such as their sex. A *clean* answer is the truth,
and a *randomized* one had noise added for privacy.

The *channel* is the matrix of chances that a member of one group answers with another. Its inverse
gives each row a *membership weight* for each group, whose expectation is 1 for a member and 0 for
anyone else. Rows that share a *pattern* have the same weights.
"""

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.fairness.membership.interface import UNKNOWN, Membership


def randomized(
    answers: Ints, clean: Bools, channel: Floats, groups: int | None = None
) -> Membership:
    """Return the inverse weights of each row's answer, which is a value's index or UNKNOWN.

    `channel[g, h]` is the chance that a member of group g answers h. A randomized row that answered
    h gets row h of the channel's inverse. For a member of g, the mean of that is row g of
    channel · inverse, which is one-hot. A `clean` row's answer is true, and is one-hot as it
    stands.

    If `groups` is given, only that many values are groups, and any after them mean "no answer".
    """
    values = len(channel)
    groups = groups or values
    # The patterns are each randomized answer, then each clean answer, then a blank.
    weights = np.vstack([np.linalg.inv(channel), np.eye(values), np.zeros(values)])
    no_answer = weights[:, groups:].sum(axis=1)
    no_answer[-1] = 1
    first_pattern = np.int32(values) * clean.astype(np.int32)
    return Membership(
        pattern=np.where(answers == UNKNOWN, 2 * values, first_pattern + answers),
        weights=weights[:, :groups],
        likelihood=np.vstack([channel.T, np.eye(values), np.ones(values)])[:, :groups],
        noise_class=(np.arange(2 * values + 1) >= values).astype(np.int64),
        unknown_weights=np.repeat(no_answer[:, None], groups, axis=1),
    )

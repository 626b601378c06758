"""Measure decisions made from a randomized answer (statistics.md, "Models that see the answer").

A person's *answer* is the group that they report, with random noise added for privacy. A row's
membership weights undo that noise on average, but only when they multiply a value that is
independent of it. A decision made from the answer shares the noise, which biases every rate. So the
decision is replaced by its mean over the answers that a member of each group would give.
"""

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.membership.interface import Membership


def average_through_channel(
    membership: Membership, under_each_answer: Bools, channel: Floats
) -> tuple[Membership, Floats]:
    """Return the chance that each row would get a positive decision, as a member of each group.

    That is Σₕ channel[g, h] · decision(row, h), where `channel[g, h]` is the chance that a member
    of group g answers h, and `under_each_answer` has each row's decision under each possible
    answer.

    Rows that share a *pattern* share one row of every table. So the first result is the same
    membership, with its patterns split until their rows also agree in those decisions. The second
    is the chances, with a row for each of those patterns and a column for each group.
    """
    pattern = membership.pattern
    for eight_answers in np.packbits(under_each_answer, axis=1).T:
        keys = pattern.astype(np.int64) * 256 + eight_answers
        _, first_rows, pattern = np.unique(keys, return_index=True, return_inverse=True)
    finer = membership.with_patterns(membership.pattern[first_rows], pattern)
    return finer, under_each_answer[first_rows] @ channel.T

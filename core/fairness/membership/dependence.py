"""Measure decisions that were made from the randomized answer (statistics.md, "Models that see the
answer").

A row's membership weights undo the randomization on average, but only for a value that is
independent of the noise. A decision made from the answer shares that noise, which biases every
rate. Its mean over the answers that a member of each group would give does not.
"""

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.membership.interface import Membership


def average_through_channel(
    membership: Membership, under_each_answer: Bools, channel: Floats
) -> tuple[Membership, Floats]:
    """Return the chance that each row would get a positive decision, as a member of each group.

    That is Σₕ channel[g, h] · decision(row, h), where `channel[g, h]` is the chance that a member
    of group g answers h, and `under_each_answer` has the decisions as rows by answers.

    Rows that share a *pattern* share one row of every table. So the first result is the same
    membership, with its patterns split until their rows also agree in those decisions. The second
    is the chances, as those patterns by groups.
    """
    pattern = membership.pattern
    for eight_answers in np.packbits(under_each_answer, axis=1).T:
        keys = pattern.astype(np.int64) * 256 + eight_answers
        _, first_rows, pattern = np.unique(keys, return_index=True, return_inverse=True)
    finer = membership.with_patterns(membership.pattern[first_rows], pattern)
    return finer, under_each_answer[first_rows] @ channel.T

"""Decisions made from the randomized answer (statistics.md, "Models that see the answer").

Such a decision shares its row's noise with the membership weight, which biases every rate. Its
mean over the answers that a member of each group would give does not.
"""

import numpy as np

from core.arrays import Bools, Floats
from core.fairness.membership.interface import Membership


def average_through_channel(
    membership: Membership, under_each_answer: Bools, channel: Floats
) -> tuple[Membership, Floats]:
    """The same membership in finer patterns, and by pattern and group the chance of a positive
    decision. `under_each_answer` is by row and answer, and `channel` by group and answer."""
    pattern = membership.pattern
    for eight_answers in np.packbits(under_each_answer, axis=1).T:
        keys = pattern.astype(np.int64) * 256 + eight_answers
        _, first_rows, pattern = np.unique(keys, return_index=True, return_inverse=True)
    finer = membership.with_patterns(membership.pattern[first_rows], pattern)
    return finer, under_each_answer[first_rows] @ channel.T

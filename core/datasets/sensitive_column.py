"""One sensitive column, such as sex or race: its groups, and how its answers were randomized.

A person's *answer* is the group that they report, which may have random noise added for privacy.
Randomized response keeps their true value or swaps it for another, with less noise at a larger
epsilon. Its *channel* is a matrix with a row for each true group and a column for each answer,
which holds the chance of that answer. The *joint mechanism* instead randomizes all the sensitive
columns as one value, and each person answers with a set of combinations (statistics.md,
"Membership").
"""

import math
from dataclasses import dataclass, field

import numpy as np

from core.arrays import Floats, Ints
from core.privacy.randomized_response import channel, flip_probability
from core.privacy.subset_selection import SubsetSelection


@dataclass(frozen=True)
class SensitiveColumn:
    """The description of one sensitive column. It holds no rows."""

    name: str
    groups: list[str]
    """The names of the groups, after any merging."""
    members: list[list[str]]
    """The file's values in each group. A group has several where values were merged."""
    epsilon: float | None
    """The privacy budget, or None if nothing is randomized. Under the joint mechanism it is the
    total for all the columns."""
    merged_after_noise: bool = False
    """Whether the file's values were randomized first, and merged into groups afterwards."""
    drawn_nonresponse: list[str] = field(default_factory=list)
    """The values, such as "prefer not to say", that mean no answer but were randomized with the
    others. Together they make one more answer, which follows the groups and is not a group."""
    joint_values: int | None = None
    """The number of combinations of all the columns' values under the joint mechanism, or None
    without it."""

    @property
    def answer_epsilon(self) -> float:
        """The epsilon of a single answer in this column, which is infinite if there is no noise.

        Under the joint mechanism, a single answer is one random member of the person's set.
        """
        if self.epsilon is None or self.joint_values is None:
            return self.epsilon or math.inf
        noise = SubsetSelection(self.joint_values, self.epsilon)
        return noise.epsilon_of_one_member(len(self.answer_of_value))

    @property
    def answer_of_value(self) -> Ints:
        """The index of the answer that each randomized value counts as, in `members` order."""
        return np.repeat(np.arange(len(self._full_sizes)), self._full_sizes)

    @property
    def sizes(self) -> list[int]:
        """For each group, how many of the values that the noise chose among belong to it.

        It is 1 unless values were merged into the group after they were randomized.
        """
        return [len(values) if self.merged_after_noise else 1 for values in self.members]

    @property
    def channel(self) -> Floats:
        """The channel among the groups alone."""
        return channel(self.answer_epsilon, self.sizes)

    @property
    def full_channel(self) -> Floats:
        """The channel with a last row and column for `drawn_nonresponse`, if there is any."""
        return channel(self.answer_epsilon, self._full_sizes)

    @property
    def _full_sizes(self) -> list[int]:
        """`sizes`, followed by the number of `drawn_nonresponse` values if there are any."""
        return [*self.sizes, len(self.drawn_nonresponse)] if self.drawn_nonresponse else self.sizes

    @property
    def flip_probability(self) -> float:
        """The chance that randomizing changes a person's value."""
        return flip_probability(self.answer_epsilon, sum(self._full_sizes))

"""One sensitive column: its groups, and the channel that its answers came through."""

import math
from dataclasses import dataclass, field

import numpy as np

from core.arrays import Floats, Ints
from core.privacy.randomized_response import channel, flip_probability
from core.privacy.subset_selection import SubsetSelection


@dataclass(frozen=True)
class SensitiveColumn:
    name: str
    groups: list[str]
    members: list[list[str]]
    """The file's values in each group: more than one where groups were merged."""
    epsilon: float | None
    merged_after_noise: bool = False
    drawn_nonresponse: list[str] = field(default_factory=list)
    """Values such as "prefer not to say" that were randomized with the rest. Together they are one
    more answer, after the groups', and no group."""
    joint_values: int | None = None
    """With the joint mechanism: how many combinations of all the columns' values there are."""

    @property
    def answer_epsilon(self) -> float:
        """Of a single answer. With the joint mechanism, that is one random member of a set."""
        if self.epsilon is None or self.joint_values is None:
            return self.epsilon or math.inf
        noise = SubsetSelection(self.joint_values, self.epsilon)
        return noise.epsilon_of_one_member(len(self.answer_of_value))

    @property
    def answer_of_value(self) -> Ints:
        """For each value that was randomized, in the order of `members`: its answer."""
        return np.repeat(np.arange(len(self._full_sizes)), self._full_sizes)

    @property
    def sizes(self) -> list[int]:
        """How many of the values that were randomized each group holds."""
        return [len(values) if self.merged_after_noise else 1 for values in self.members]

    @property
    def channel(self) -> Floats:
        return channel(self.answer_epsilon, self.sizes)

    @property
    def full_channel(self) -> Floats:
        """With a last row and column for any `drawn_nonresponse`."""
        return channel(self.answer_epsilon, self._full_sizes)

    @property
    def _full_sizes(self) -> list[int]:
        return [*self.sizes, len(self.drawn_nonresponse)] if self.drawn_nonresponse else self.sizes

    @property
    def flip_probability(self) -> float:
        return flip_probability(self.answer_epsilon, sum(self._full_sizes))

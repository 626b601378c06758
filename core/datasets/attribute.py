"""The semi-private attribute: what each row answered, and through which channel."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import product
from typing import Self

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.fairness.decisions import Disclosure
from core.fairness.membership.interface import UNKNOWN, Membership
from core.fairness.membership.intersections import intersect
from core.fairness.membership.randomized import randomized
from core.privacy.randomized_response import channel, flip_probability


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

    @property
    def sizes(self) -> list[int]:
        """How many of the values that were randomized each group holds."""
        return [len(values) if self.merged_after_noise else 1 for values in self.members]

    @property
    def channel(self) -> Floats:
        return channel(self.epsilon or math.inf, self.sizes)

    @property
    def full_channel(self) -> Floats:
        """With a last row and column for any `drawn_nonresponse`."""
        return channel(self.epsilon or math.inf, self._full_sizes)

    @property
    def _full_sizes(self) -> list[int]:
        return [*self.sizes, len(self.drawn_nonresponse)] if self.drawn_nonresponse else self.sizes

    @property
    def flip_probability(self) -> float:
        return flip_probability(self.epsilon or math.inf, sum(self._full_sizes))


@dataclass(frozen=True)
class Attribute:
    """One or more sensitive columns. Its groups are their intersections, the last one fastest."""

    columns: list[SensitiveColumn]
    answers: Ints
    """By row and column: the place of the group answered, or UNKNOWN."""
    clean: Bools
    """By row and column: the answer is the truth."""
    disclosure: Disclosure = "self_selected"

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def random_disclosure(self) -> bool:
        return self.usable_disclosure != "self_selected"

    @property
    def usable_disclosure(self) -> Disclosure:
        """Where "no answer" was randomized too, the clean rows are no sample of the private ones,
        since those who gave it are missing from them."""
        drawn = any(column.drawn_nonresponse for column in self.columns)
        return "self_selected" if drawn else self.disclosure

    @cached_property
    def groups(self) -> list[str]:
        return [" & ".join(names) for names in product(*(c.groups for c in self.columns))]

    @cached_property
    def known(self) -> Bools:
        return np.asarray((self.answers != UNKNOWN).all(axis=1))

    @cached_property
    def clean_rows(self) -> Bools:
        return np.asarray(self.clean.all(axis=1) & self.known)

    @cached_property
    def private_rows(self) -> Bools:
        return self.known & ~self.clean_rows

    @cached_property
    def answered_group(self) -> Ints:
        shape = [len(column.groups) for column in self.columns]
        joint = np.ravel_multi_index(tuple(self.answers.T), shape, mode="clip")
        return np.where(self.known & (self.answers < shape).all(axis=1), joint, UNKNOWN)

    @property
    def channel(self) -> Floats:
        """C[a, r] for a row that is private in every column."""
        return reduce(np.kron, (column.channel for column in self.columns))

    @cached_property
    def membership(self) -> Membership:
        by_column = (
            randomized(answers, clean, column.full_channel, len(column.groups))
            for answers, clean, column in zip(
                self.answers.T, self.clean.T, self.columns, strict=True
            )
        )
        return reduce(intersect, by_column)

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, answers=self.answers[rows], clean=self.clean[rows])

    def only(self, places: list[int]) -> Self:
        """With some of the columns."""
        if len(places) == len(self.columns):
            return self
        return replace(
            self,
            columns=[self.columns[place] for place in places],
            answers=self.answers[:, places],
            clean=self.clean[:, places],
        )

    def taken_as_true(self) -> Self:
        return self if self.clean.all() else replace(self, clean=np.ones_like(self.clean))

    def disclosed_only(self) -> Self:
        if self.clean.all():
            return self
        return replace(self, answers=np.where(self.clean, self.answers, UNKNOWN))

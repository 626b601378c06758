"""The semi-private attribute: what each row reported, and through which channel."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from typing import Literal, Self

import numpy as np

from core.arrays import Bools, Floats, Ints
from core.privacy.noise import Uniform
from core.privacy.randomized_response import channel, flip_probability, randomize

UNKNOWN = -1
Disclosure = Literal["self_selected", "random", "drawn"]
"""How rows came to be clean. `random` is the uploader's word; `drawn` is the service's own draw."""


@dataclass(frozen=True)
class SensitiveColumn:
    name: str
    groups: list[str]
    members: list[list[str]]
    """The file's values in each group: more than one where groups were merged."""
    epsilon: float | None
    merged_after_noise: bool = False

    @property
    def sizes(self) -> list[int]:
        """How many of the values that were randomized each group holds."""
        return [len(values) if self.merged_after_noise else 1 for values in self.members]

    @property
    def channel(self) -> Floats:
        return channel(self.epsilon or math.inf, self.sizes)

    @property
    def flip_probability(self) -> float:
        return flip_probability(self.epsilon or math.inf, sum(self.sizes))


@dataclass(frozen=True)
class Patterns:
    """The distinct combinations of reports and clean flags. All weights follow from a row's."""

    of_row: Ints
    inverse: Floats
    """By pattern and group: a weight whose expectation is true membership. Zero if unknown."""
    likelihood: Floats
    """By pattern and group: the chance of these reports from a member."""
    channel: Ints
    """By pattern: equal for patterns that have the same columns clean."""


@dataclass(frozen=True)
class Attribute:
    """One or more sensitive columns. Its groups are their intersections, the last one fastest."""

    columns: list[SensitiveColumn]
    reported: Ints
    """By row and column: the place of the reported group, or UNKNOWN."""
    clean: Bools
    """By row and column: the report is the truth."""
    disclosure: Disclosure = "self_selected"

    def __len__(self) -> int:
        return len(self.reported)

    @property
    def random_disclosure(self) -> bool:
        return self.disclosure != "self_selected"

    @cached_property
    def groups(self) -> list[str]:
        return [" & ".join(names) for names in product(*(c.groups for c in self.columns))]

    @cached_property
    def known(self) -> Bools:
        return np.asarray((self.reported != UNKNOWN).all(axis=1))

    @cached_property
    def clean_rows(self) -> Bools:
        return np.asarray(self.clean.all(axis=1) & self.known)

    @cached_property
    def private_rows(self) -> Bools:
        return self.known & ~self.clean_rows

    @cached_property
    def reported_group(self) -> Ints:
        shape = [len(column.groups) for column in self.columns]
        joint = np.ravel_multi_index(tuple(self.reported.T), shape, mode="clip")
        return np.where(self.known, joint, UNKNOWN)

    @property
    def channel(self) -> Floats:
        """C[a, r] for a row that is private in every column."""
        return reduce(np.kron, (column.channel for column in self.columns))

    @cached_property
    def patterns(self) -> Patterns:
        # A column's state is its report, plus k if that is clean, or 2k if it is unknown.
        sizes = [len(column.groups) for column in self.columns]
        joint = np.zeros(len(self), dtype=np.int32)
        for reported, clean, k in zip(self.reported.T, self.clean.T, sizes, strict=True):
            state = np.where(reported == UNKNOWN, 2 * k, reported + np.int32(k) * clean)
            joint = joint * (2 * k + 1) + state
        seen = np.bincount(joint) > 0
        states = np.unravel_index(np.flatnonzero(seen), [2 * k + 1 for k in sizes])
        inverse: Floats = np.ones((int(seen.sum()), 1))
        likelihood = inverse
        channels = np.zeros(len(inverse), dtype=np.int64)
        for column, state, k in zip(self.columns, states, sizes, strict=True):
            weights = np.vstack([np.linalg.inv(column.channel), np.eye(k), np.zeros(k)])
            chances = np.vstack([column.channel.T, np.eye(k), np.ones(k)])
            inverse = _row_kron(inverse, weights[state])
            likelihood = _row_kron(likelihood, chances[state])
            channels = 2 * channels + (state >= k)
        return Patterns((np.cumsum(seen, dtype=np.int32) - 1)[joint], inverse, likelihood, channels)

    def inverse_weights(self) -> Floats:
        return self.patterns.inverse[self.patterns.of_row]

    def take(self, rows: Ints | Bools) -> Self:
        return replace(self, reported=self.reported[rows], clean=self.clean[rows])

    def alone(self, place: int) -> Self:
        only = slice(place, place + 1)
        return replace(
            self,
            columns=self.columns[only],
            reported=self.reported[:, only],
            clean=self.clean[:, only],
        )

    def taken_as_true(self) -> Self:
        return replace(self, clean=np.ones_like(self.clean))

    def randomized(self, uniform: Uniform) -> Self:
        """From true values: randomize those that are neither clean nor unknown."""
        reported = self.reported.copy()
        for place, column in enumerate(self.columns):
            if column.epsilon is not None:
                truth = self.reported[:, place]
                drawn = randomize(truth, len(column.groups), column.epsilon, uniform)
                kept = self.clean[:, place] | (truth == UNKNOWN)
                reported[:, place] = np.where(kept, truth, drawn)
        return replace(self, reported=reported)

    def simulated(self, seed: int | None, clean_ratio: float | None) -> Self:
        """From true values of public data: draw the clean rows if asked to, then randomize."""
        # A stream of its own keeps the draw independent of a split that has the same seed.
        generator = np.random.default_rng(None if seed is None else [seed, 1])
        drawn = self
        if clean_ratio is not None:
            chosen = generator.permutation(len(self)) < round(clean_ratio * len(self))
            clean = np.repeat(chosen[:, None], len(self.columns), axis=1)
            drawn = replace(self, clean=clean, disclosure="drawn")
        return drawn.randomized(generator.random)


def _row_kron(left: Floats, right: Floats) -> Floats:
    return (left[:, :, None] * right[:, None, :]).reshape(len(left), left.shape[1] * right.shape[1])

"""The semi-private attribute: what each row answered, and through which channel."""

from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import product
from typing import Self

import numpy as np

from core.arrays import Array, Bools, Floats, Ints
from core.datasets.sensitive_column import SensitiveColumn
from core.fairness.measures.decisions import Disclosure, Estimator, GroupedDecisions
from core.fairness.membership.interface import UNKNOWN, Membership
from core.fairness.membership.intersections import every_product, intersect
from core.fairness.membership.probabilities import Correction, augmented
from core.fairness.membership.randomized import randomized
from core.fairness.membership.subsets import Subsets, from_subsets
from core.privacy.randomized_response import channel
from core.privacy.subset_selection import SubsetSelection


@dataclass(frozen=True)
class Probabilities:
    """Of the groups of one sensitive column, such as from names and addresses."""

    column: str
    values: Floats
    """By row and group. A row adds up to 1, or is all zeros where the file had none."""

    @cached_property
    def given(self) -> Bools:
        return np.asarray(self.values @ np.ones(self.values.shape[1], self.values.dtype) > 0)


@dataclass(frozen=True)
class Attribute:
    """One or more sensitive columns. Its groups are their intersections, the last one fastest."""

    columns: list[SensitiveColumn]
    answers: Ints
    """By row and column: the place of the group answered, or UNKNOWN. Where a row answered with a
    set, one random member of it, for whatever needs a single answer."""
    clean: Bools
    """By row and column: the answer is the truth."""
    disclosure: Disclosure = "self_selected"
    subsets: Subsets | None = None
    """With the joint mechanism, once the rows are randomized."""
    probabilities: Probabilities | None = None
    correction: Correction | None = None
    """A job fits it. Until then the probabilities play no part in the membership."""

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def random_disclosure(self) -> bool:
        return self.usable_disclosure != "self_selected"

    @property
    def usable_disclosure(self) -> Disclosure:
        """Where "no answer" was randomized too, the clean rows are no sample of the private ones,
        since those who gave it are missing from them. A correction has used it already."""
        drawn = any(column.drawn_nonresponse for column in self.columns)
        return "self_selected" if drawn or self.correction else self.disclosure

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

    @cached_property
    def estimated_rows(self) -> Bools:
        """Those that have probabilities, and lack only the answer that these stand in for."""
        if self.probabilities is None:
            return np.zeros(len(self), dtype=bool)
        others = np.delete(self.answers, self.proxied_place, axis=1)
        return np.asarray(self.probabilities.given & ~self.known & (others != UNKNOWN).all(axis=1))

    @property
    def proxied_place(self) -> int:
        """Of the column that has probabilities."""
        name = self.probabilities.column if self.probabilities else None
        return [column.name for column in self.columns].index(name or "")

    @property
    def is_joint(self) -> bool:
        return self.columns[0].joint_values is not None

    @property
    def private_cells(self) -> Bools:
        return np.asarray((self.answers != UNKNOWN) & ~self.clean)

    @property
    def channel(self) -> Floats:
        """C[a, r] for a row that is private in every column."""
        first = self.columns[0]
        if first.joint_values is None or first.epsilon is None:
            return reduce(np.kron, (column.channel for column in self.columns))
        sizes = reduce(np.kron, (np.array(column.sizes) for column in self.columns)).tolist()
        noise = SubsetSelection(first.joint_values, first.epsilon)
        return channel(noise.epsilon_of_one_member(sum(sizes)), sizes)

    @cached_property
    def membership(self) -> Membership:
        if self.correction is None:
            return self._answered()
        return augmented(self._answered(), self._guessed(self.correction), self.correction.boosts)

    def _answered(self) -> Membership:
        if self.subsets is not None:
            return from_subsets(self.subsets, self.answers)
        by_column = (
            randomized(answers, clean, column.full_channel, len(column.groups))
            for answers, clean, column in zip(
                self.answers.T, self.clean.T, self.columns, strict=True
            )
        )
        return reduce(intersect, by_column)

    def _guessed(self, correction: Correction) -> Membership:
        """With the guesses in place of their column's answers."""
        place, guesses = self.proxied_place, correction.guesses
        rest = [at for at in range(len(self.columns)) if at != place]
        likelihood = (
            np.ones_like(guesses) if correction.likelihood is None else correction.likelihood
        )
        tables = [guesses, likelihood, np.zeros_like(guesses)]
        if rest:
            others = self.only(rest).membership.one_pattern_a_row()
            tables = [
                self._crossed(guesses, others.weights),
                self._crossed(likelihood, np.ones_like(others.weights)),
                self._crossed(guesses, others.unknown_weights),
            ]
        rows = np.arange(len(self))
        return Membership(rows, tables[0], tables[1], np.zeros_like(rows), tables[2])

    def _crossed(self, proxied: Floats, others: Floats) -> Floats:
        """By row and intersection, from tables of the proxied column and of the others."""
        place, shape = self.proxied_place, [len(column.groups) for column in self.columns]
        products = every_product(proxied, others).reshape(-1, shape.pop(place), *shape)
        return np.moveaxis(products, 1, 1 + place).reshape(len(self), len(self.groups))

    def estimator(self, grouped: GroupedDecisions) -> Estimator:
        if self.correction:
            return self.correction.method
        return grouped.estimator(any_private=bool(self.private_rows.any()))

    def as_subsets(self, sets: Array) -> Subsets:
        """Of the private cells."""
        return Subsets(
            sets,
            self.private_cells,
            [column.answer_of_value for column in self.columns],
            [len(column.groups) for column in self.columns],
            self.columns[0].epsilon or np.inf,
            shown=list(range(len(self.columns))),
        )

    def with_sets(self, sets: Array) -> Self:
        return replace(self, subsets=self.as_subsets(sets))

    def take(self, rows: Ints | Bools) -> Self:
        subsets, probabilities, correction = self.subsets, self.probabilities, self.correction
        return replace(
            self,
            answers=self.answers[rows],
            clean=self.clean[rows],
            subsets=subsets and subsets.take(rows),
            probabilities=probabilities
            and replace(probabilities, values=probabilities.values[rows]),
            correction=correction and correction.take(rows),
        )

    def only(self, places: list[int]) -> Self:
        """With some of the columns, in their order."""
        if len(places) == len(self.columns):
            return self
        subsets = self.subsets
        has_probabilities = self.probabilities is not None and self.proxied_place in places
        return replace(
            self,
            columns=[self.columns[place] for place in places],
            answers=self.answers[:, places],
            clean=self.clean[:, places],
            subsets=subsets and replace(subsets, shown=[subsets.shown[at] for at in places]),
            probabilities=self.probabilities if has_probabilities else None,
            correction=self.correction if has_probabilities else None,
        )

    def filled_in(self) -> Self:
        """With uncorrected probabilities wherever there is no answer, as is the usual practice."""
        if self.probabilities is None:
            return self
        answered = self.answers[:, self.proxied_place] != UNKNOWN
        boosts = (answered | ~self.probabilities.given) * 1.0
        usual = Correction("corrected", self.probabilities.values.astype(float), boosts)
        return replace(self, correction=usual)

    def answers_alone(self) -> Self:
        return self if self.correction is None else replace(self, correction=None)

    def taken_as_true(self) -> Self:
        if self.clean.all():
            return self.answers_alone()
        return replace(self, clean=np.ones_like(self.clean), subsets=None, correction=None)

    def disclosed_only(self) -> Self:
        if self.clean.all():
            return self.answers_alone()
        answers = np.where(self.clean, self.answers, UNKNOWN)
        return replace(self, answers=answers, subsets=None, correction=None)

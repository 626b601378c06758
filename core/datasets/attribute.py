"""The sensitive attribute of a dataset: what each row answered, and how far that can be trusted.

The *attribute* is what people are compared by, such as sex or race, and its values are *groups*. A
row's *answer* is *clean* if it is the truth, *private* if it was randomized, and *unknown* if there
is none. The *channel* is the table of chances that a member of one group gives each answer. Columns
are randomized one by one, or by the *joint mechanism*, which turns a row's private cells into a
random set of combinations of their values.

Estimators use the answers through a `Membership`. It gives each row a weight for each group, whose
expectation is 1 for a member and 0 for anyone else (statistics.md, "Membership").
"""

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
    """Each row's estimated probability of being in each group of one sensitive column.

    They come with the upload, and are made from such things as names and addresses.
    """

    column: str
    """The name of the sensitive column, which is called the *proxied* column."""
    values: Floats
    """The probabilities, with a row for each row of data and a column for each group. A row adds up
    to 1, or is all zeros if it has none."""

    @cached_property
    def given(self) -> Bools:
        """A mask of the rows that have probabilities."""
        return np.asarray(self.values @ np.ones(self.values.shape[1], self.values.dtype) > 0)


@dataclass(frozen=True)
class Attribute:
    """One or more sensitive columns, with every row's answers to them.

    With several columns, the groups are all the combinations of the columns' groups (their
    *intersections*), ordered so that the last column varies fastest.
    """

    columns: list[SensitiveColumn]
    answers: Ints
    """The index of the group that was answered, or UNKNOWN, with a row for each row of data and a
    column for each sensitive column. Where a row answered with a set, this is one random member of
    it, for code that needs a single answer."""
    clean: Bools
    """Whether each answer is the truth, in an array of the same shape as `answers`."""
    disclosure: Disclosure = "self_selected"
    """How the clean rows came to be clean: by their people's choice, or at random."""
    subsets: Subsets | None = None
    """Each row's set under the joint mechanism. It is None until the rows are randomized."""
    probabilities: Probabilities | None = None
    """The probabilities that stand in for missing answers, if the upload had any."""
    correction: Correction | None = None
    """The fitted model that turns the probabilities into membership weights. A job fits it, and
    until then the probabilities play no part in the membership."""

    def __len__(self) -> int:
        return len(self.answers)

    @property
    def random_disclosure(self) -> bool:
        """Whether estimators may treat the clean rows as a random sample of the rows."""
        return self.usable_disclosure != "self_selected"

    @property
    def usable_disclosure(self) -> Disclosure:
        """What estimators may assume about how rows came to be clean.

        It can be weaker than `disclosure`. If "no answer" was one of the randomized values, the
        clean rows are not a random sample, because the people who gave it are missing from them. If
        there is a correction, it has already made use of the random disclosure.
        """
        randomizes_nonresponse = any(column.drawn_nonresponse for column in self.columns)
        return "self_selected" if randomizes_nonresponse or self.correction else self.disclosure

    @cached_property
    def groups(self) -> list[str]:
        """The names of the groups, such as "Black & female" for an intersection."""
        return [" & ".join(names) for names in product(*(c.groups for c in self.columns))]

    @cached_property
    def known(self) -> Bools:
        """A mask of the rows that have an answer in every column."""
        return np.asarray((self.answers != UNKNOWN).all(axis=1))

    @cached_property
    def clean_rows(self) -> Bools:
        """A mask of the rows that have a true answer in every column."""
        return np.asarray(self.clean.all(axis=1) & self.known)

    @cached_property
    def private_rows(self) -> Bools:
        """A mask of the rows that have every answer, at least one of them randomized."""
        return self.known & ~self.clean_rows

    @cached_property
    def answered_group(self) -> Ints:
        """Each row's answers as one index into `groups`, or UNKNOWN if any is not a group."""
        joint, is_group = np.zeros(len(self), dtype=np.int64), self.known
        for column, answers in zip(self.columns, self.answers.T, strict=True):
            joint *= len(column.groups)
            joint += answers
            is_group = is_group & (answers < len(column.groups))
        joint[~is_group] = UNKNOWN
        return joint

    @cached_property
    def estimated_rows(self) -> Bools:
        """A mask of the rows whose only missing answer is one that they have probabilities for."""
        if self.probabilities is None:
            return np.zeros(len(self), dtype=bool)
        others = np.delete(self.answers, self.proxied_index, axis=1)
        return np.asarray(self.probabilities.given & ~self.known & (others != UNKNOWN).all(axis=1))

    @property
    def proxied_index(self) -> int:
        """The index of the column that has probabilities. It is an error if there is none."""
        name = self.probabilities.column if self.probabilities else None
        return [column.name for column in self.columns].index(name or "")

    @property
    def is_joint(self) -> bool:
        """Whether the columns are randomized together, by the joint mechanism."""
        return self.columns[0].joint_values is not None

    @property
    def private_cells(self) -> Bools:
        """A mask, shaped like `answers`, of the answers that are present and not clean."""
        return np.asarray((self.answers != UNKNOWN) & ~self.clean)

    @property
    def channel(self) -> Floats:
        """The chance that a member of each group (row) answers with each group (column).

        It applies to a person who is private in every sensitive column.
        """
        first = self.columns[0]
        if first.joint_values is None or first.epsilon is None:
            return reduce(np.kron, (column.channel for column in self.columns))
        sizes = reduce(np.kron, (np.array(column.sizes) for column in self.columns)).tolist()
        noise = SubsetSelection(first.joint_values, first.epsilon)
        return channel(noise.epsilon_of_one_member(sum(sizes)), sizes)

    @cached_property
    def membership(self) -> Membership:
        """Each row's membership weights, from its answers and any corrected probabilities."""
        if self.correction is None:
            return self._membership_from_answers()
        return augmented(
            self._membership_from_answers(),
            self._membership_from_guesses(self.correction),
            self.correction.boosts,
        )

    def _membership_from_answers(self) -> Membership:
        """Return the membership that the answers alone give."""
        if self.subsets is not None:
            return from_subsets(self.subsets, self.answers)
        by_column = (
            randomized(answers, clean, column.full_channel, len(column.groups))
            for answers, clean, column in zip(
                self.answers.T, self.clean.T, self.columns, strict=True
            )
        )
        return reduce(intersect, by_column)

    def _membership_from_guesses(self, correction: Correction) -> Membership:
        """Return the membership that uses the correction's *guesses* (its estimate of each row's
        chance of each group) in place of the answers in the proxied column."""
        proxied_index = self.proxied_index
        other_indices = [index for index in range(len(self.columns)) if index != proxied_index]
        guesses = correction.guesses
        likelihood = (
            np.ones_like(guesses) if correction.likelihood is None else correction.likelihood
        )
        if other_indices:
            others = self.only(other_indices).membership.one_pattern_per_row()
            weights = self._by_intersection(guesses, others.weights)
            likelihood = self._by_intersection(likelihood, np.ones_like(others.weights))
            unknown_weights = self._by_intersection(guesses, others.unknown_weights)
        else:
            weights = guesses
            unknown_weights = np.zeros_like(guesses)
        rows = np.arange(len(self))
        return Membership(rows, weights, likelihood, np.zeros_like(rows), unknown_weights)

    def _by_intersection(self, proxied: Floats, others: Floats) -> Floats:
        """Multiply two arrays of weights into one that has a column for each intersection.

        Each array has a row for each row of data. `proxied` has a column for each group of the
        proxied column, and `others` has one for each combination of the other sensitive columns'
        groups.
        """
        index = self.proxied_index
        other_sizes = [len(column.groups) for column in self.columns]
        proxied_size = other_sizes.pop(index)
        products = every_product(proxied, others).reshape(-1, proxied_size, *other_sizes)
        return np.moveaxis(products, 1, 1 + index).reshape(len(self), len(self.groups))

    def estimator(self, grouped: GroupedDecisions) -> Estimator:
        """Return the name of the estimator behind the figures in `grouped`, for a report."""
        if self.correction:
            return self.correction.method
        return grouped.estimator(any_private=bool(self.private_rows.any()))

    def as_subsets(self, sets: Array) -> Subsets:
        """Describe `sets` as the joint mechanism's answers for this attribute's private cells.

        `sets` has an integer for each row, with a bit for each combination of values.
        """
        return Subsets(
            sets,
            self.private_cells,
            [column.answer_of_value for column in self.columns],
            [len(column.groups) for column in self.columns],
            self.columns[0].epsilon or np.inf,
            shown=list(range(len(self.columns))),
        )

    def with_sets(self, sets: Array) -> Self:
        """Return a copy in which the rows answered with these sets, under the joint mechanism."""
        return replace(self, subsets=self.as_subsets(sets))

    def take(self, rows: Ints | Bools) -> Self:
        """Return the attribute of these rows only."""
        probabilities = self.probabilities
        if probabilities is not None:
            probabilities = replace(probabilities, values=probabilities.values[rows])
        return replace(
            self,
            answers=self.answers[rows],
            clean=self.clean[rows],
            subsets=None if self.subsets is None else self.subsets.take(rows),
            probabilities=probabilities,
            correction=None if self.correction is None else self.correction.take(rows),
        )

    def only(self, indices: list[int]) -> Self:
        """Return the attribute of only the columns at these indices, given in rising order."""
        if len(indices) == len(self.columns):
            return self
        subsets = self.subsets
        if subsets is not None:
            subsets = replace(subsets, shown=[subsets.shown[index] for index in indices])
        has_probabilities = self.probabilities is not None and self.proxied_index in indices
        return replace(
            self,
            columns=[self.columns[index] for index in indices],
            answers=self.answers[:, indices],
            clean=self.clean[:, indices],
            subsets=subsets,
            probabilities=self.probabilities if has_probabilities else None,
            correction=self.correction if has_probabilities else None,
        )

    def with_uncorrected_probabilities(self) -> Self:
        """Return a copy that uses the uncorrected probabilities wherever there is no answer.

        This is the usual practice, and it needs no fitted model.
        """
        if self.probabilities is None:
            return self
        answered = self.answers[:, self.proxied_index] != UNKNOWN
        # A boost of 1 takes the row's answer, and a boost of 0 takes its probabilities.
        boosts = (answered | ~self.probabilities.given).astype(float)
        uncorrected = Correction("corrected", self.probabilities.values.astype(float), boosts)
        return replace(self, correction=uncorrected)

    def answers_alone(self) -> Self:
        """Return the attribute with a membership that ignores the probabilities."""
        return self if self.correction is None else replace(self, correction=None)

    def taken_as_true(self) -> Self:
        """Return the attribute with every answer treated as the truth, even a randomized one.

        It serves for answers that are known to be true, and to show what ignoring the noise gives.
        """
        if self.clean.all():
            return self.answers_alone()
        return replace(self, clean=np.ones_like(self.clean), subsets=None, correction=None)

    def disclosed_only(self) -> Self:
        """Return the attribute with only its clean answers. The private ones become unknown."""
        if self.clean.all():
            return self.answers_alone()
        answers = np.where(self.clean, self.answers, UNKNOWN)
        return replace(self, answers=answers, subsets=None, correction=None)

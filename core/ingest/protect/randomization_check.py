"""Check that answers can have been randomized (statistics.md, "The check on randomized values")."""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Floats, Ints, cross_count
from core.datasets.attribute import Attribute
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.tables.names import quote, quote_all

FALSE_REFUSALS = 5e-5
"""The most often that honest data is refused. A refusal stops the user's work, so it must be rare
even for someone who uploads every day."""


@dataclass(frozen=True)
class Answers:
    """Private answers that went through one channel. An answer may list several values."""

    columns: list[str]
    rows: Ints
    values: Ints
    """By row and place in its answer."""
    least: Floats
    """By value: whatever the truth, an answer has it with this chance or more."""

    @classmethod
    def of_column(cls, name: str, answers: Ints, least: Floats) -> "Answers":
        """`answers` is UNKNOWN on rows that are not private."""
        rows = np.flatnonzero(answers != UNKNOWN)
        return cls([name], rows, answers[rows, None], least)


def private_answers(attribute: Attribute) -> list[Answers]:
    if (subsets := attribute.subsets) is None:
        private = np.where(attribute.clean, UNKNOWN, attribute.answers)
        return [
            Answers.of_column(column.name, own, column.full_channel.min(axis=0))
            for column, own in zip(attribute.columns, private.T, strict=True)
        ]
    return [
        Answers(
            [attribute.columns[place].name for place in columns],
            rows,
            noise.members(subsets.sets[rows]),
            np.full(noise.values, noise.other_chance),
        )
        for rows, columns, noise in subsets.by_kind()
    ]


def find_shortfall(answers: Answers, subgroups: dict[str, Ints], chance: float) -> str | None:
    """The name of the first way of dividing the rows in which some value is too rare.

    `chance` bounds that of a false finding, and is shared equally among all the tests (Bonferroni).
    """
    size, p_values = answers.values.shape[1], {}
    for name, split in subgroups.items():
        counts = cross_count(
            split[answers.rows].repeat(size), answers.values.ravel(), len(answers.least)
        )
        people = counts.sum(axis=1, keepdims=True) // size
        p_values[name] = scipy.special.bdtr(counts, people, answers.least)
    tests = sum(table.size for table in p_values.values())
    return next((name for name, table in p_values.items() if table.min() < chance / tests), None)


def require_randomized(
    answers: Answers, epsilon: float, subgroups: dict[str, Ints], chance: float
) -> None:
    """Refuse answers that this ε cannot have produced, overall or in any subgroup."""
    everyone = np.zeros(answers.rows.max(initial=0) + 1, dtype=np.int64)
    name = find_shortfall(answers, {"": everyone, **subgroups}, chance)
    if name is not None:
        where = f" among rows that are alike in {quote(name)}" if name else ""
        what = f"column{'s' * bool(answers.columns[1:])} {quote_all(answers.columns)}"
        raise InputError(
            f"epsilon: {what} cannot have been randomized at epsilon {epsilon:g}. Each value would "
            f"be the answer of at least {answers.least.min():.1%} of any set of private rows, and "
            f"one is far rarer{where}. If the values are true, use raw or clean mode. Otherwise "
            "check epsilon and groups, and exclude any column made from them."
        )

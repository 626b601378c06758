"""Check that answers which are said to be randomized can have been.

Whatever their true group, a randomized person gives each answer with some minimum chance. So no
answer can be much rarer than that, in any subgroup of the *private* (randomized) rows. True values
that were taken for randomized ones would be "corrected" into hugely inflated gaps (statistics.md,
"The check on randomized values").
"""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Floats, Ints, cross_count
from core.datasets.attribute import Attribute
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.tables.names import quote, quote_all

FALSE_REFUSALS = 5e-5
"""The highest chance that honest data is refused. A refusal stops the user's work, so it must be
rare even for someone who uploads every day."""


@dataclass(frozen=True)
class Answers:
    """Private answers that were all randomized in the same way.

    Where several columns were randomized jointly, an answer is a set of combinations of their
    values.
    """

    columns: list[str]
    """The names of the sensitive columns that were randomized."""
    rows: Ints
    """The indices of the rows that gave these answers."""
    values: Ints
    """The values answered, by row and member of the set. A single answer is a set of one."""
    min_chances: Floats
    """For each value, the lowest chance that an answer includes it, whatever the truth."""

    @classmethod
    def of_column(cls, name: str, answers: Ints, min_chances: Floats) -> "Answers":
        """Collect one column's private answers. `answers` is UNKNOWN on every other row."""
        rows = np.flatnonzero(answers != UNKNOWN)
        return cls([name], rows, answers[rows, None], min_chances)


def private_answers(attribute: Attribute) -> list[Answers]:
    """Return the attribute's private answers, split by how they were randomized.

    There is an entry for each column, or if they were randomized jointly, for each choice of
    private columns that some row has.
    """
    if (subsets := attribute.subsets) is None:
        private = np.where(attribute.clean, UNKNOWN, attribute.answers)
        return [
            Answers.of_column(column.name, answers, column.full_channel.min(axis=0))
            for column, answers in zip(attribute.columns, private.T, strict=True)
        ]
    return [
        Answers(
            [attribute.columns[index].name for index in columns],
            rows,
            noise.members(subsets.sets[rows]),
            np.full(noise.values, noise.other_chance),
        )
        for rows, columns, noise in subsets.by_kind()
    ]


def find_shortfall(answers: Answers, subgroups: dict[str, Ints], chance: float) -> str | None:
    """Return the name of the first division of the rows in which some value is too rare, or None.

    `subgroups` has each row's subgroup under each division. Each count gets an exact binomial test.
    `chance` bounds that of a false finding, and is shared equally among all the tests (Bonferroni).
    """
    set_size = answers.values.shape[1]
    p_values = {}
    for name, split in subgroups.items():
        counts = cross_count(
            split[answers.rows].repeat(set_size), answers.values.ravel(), len(answers.min_chances)
        )
        people = counts.sum(axis=1, keepdims=True) // set_size
        p_values[name] = scipy.special.bdtr(counts, people, answers.min_chances)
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
        noun = "columns" if len(answers.columns) > 1 else "column"
        what = f"{noun} {quote_all(answers.columns)}"
        min_chance = answers.min_chances.min()
        raise InputError(
            f"epsilon: {what} cannot have been randomized at epsilon {epsilon:g}. Each value would "
            f"be the answer of at least {min_chance:.1%} of any set of private rows, and "
            f"one is far rarer{where}. If the values are true, use raw or clean mode. Otherwise "
            "check epsilon and groups, and exclude any column made from them."
        )

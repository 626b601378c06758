"""Check that answers can have been randomized (statistics.md, "The check on randomized values")."""

import numpy as np
import scipy

from core.arrays import Floats, Ints, cross_count
from core.datasets.groups import GroupValues
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.privacy.randomized_response import other_probability
from core.tables.names import quote

FALSE_REFUSALS = 5e-5
"""The most often that honest data is refused. A refusal stops the user's work, so it must be rare
even for someone who uploads every day."""


def find_shortfall(
    answers: Ints, least: Floats, subgroups: dict[str, Ints], chance: float
) -> str | None:
    """The name of the first way of dividing the rows in which some answer is too rare.

    Whatever the truth, each person gives each answer with a chance of `least` or more. `answers`
    is UNKNOWN on rows that are not private. `chance` bounds that of a false finding, and is shared
    equally among all the tests (Bonferroni).
    """
    private = answers != UNKNOWN
    p_values = {}
    for name, split in subgroups.items():
        counts = cross_count(split[private], answers[private], len(least))
        p_values[name] = scipy.special.bdtr(counts, counts.sum(axis=1, keepdims=True), least)
    tests = sum(table.size for table in p_values.values())
    return next((name for name, table in p_values.items() if table.min() < chance / tests), None)


def require_randomized(
    column: GroupValues, answers: Ints, epsilon: float, subgroups: dict[str, Ints], chance: float
) -> None:
    """Refuse answers that this ε cannot have produced, overall or in any subgroup."""
    least = other_probability(epsilon, column.channel_size)
    splits = {"": np.zeros(len(answers), dtype=np.int64), **subgroups}
    name = find_shortfall(answers, np.full(column.channel_size, least), splits, chance)
    if name is not None:
        where = f" among rows that are alike in {quote(name)}" if name else ""
        raise InputError(
            f"epsilon: column {quote(column.name)} cannot have been randomized at epsilon "
            f"{epsilon:g}. Each value would be the answer of at least {least:.1%} of any set of "
            f"private rows, and one is far rarer{where}. If the values are true, use raw or clean "
            "mode. Otherwise check epsilon and groups, and exclude any column made from them."
        )

"""Check that answers can have been randomized (statistics.md, "The check on randomized values")."""

import numpy as np

from core.arrays import Ints, cross_count
from core.datasets.groups import GroupValues
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.privacy.randomized_response import other_probability, shortfall_p_values
from core.tables.names import quote

FALSE_REFUSALS = 5e-5
"""The most often that honest data is refused. A refusal stops the user's work, so it must be rare
even for someone who uploads every day."""


def require_randomized(
    column: GroupValues, answers: Ints, epsilon: float, subgroups: dict[str, Ints], chance: float
) -> None:
    """Refuse answers that this ε cannot have produced, overall or in any subgroup.

    `answers` is UNKNOWN on rows that are not private. `chance` bounds that of a false refusal,
    and is shared equally among all the tests (Bonferroni).
    """
    private = answers != UNKNOWN
    values = len(column.values)
    splits = {"": np.zeros(len(answers), dtype=np.int64), **subgroups}
    p_values = {
        name: shortfall_p_values(cross_count(split[private], answers[private], values), epsilon)
        for name, split in splits.items()
    }
    tests = sum(table.size for table in p_values.values())
    for name, table in p_values.items():
        if table.min() < chance / tests:
            where = f" among rows that are alike in {quote(name)}" if name else ""
            raise InputError(
                f"epsilon: column {quote(column.name)} cannot have been randomized at epsilon "
                f"{epsilon:g}. Each value would be the answer of at least "
                f"{other_probability(epsilon, values):.1%} of any set of private rows, and one is "
                f"far rarer{where}. If the values are true, use raw or clean mode. Otherwise "
                "check epsilon and groups, and exclude any column made from the answers."
            )

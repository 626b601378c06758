"""Test whether answers can have been randomized (statistics.md, "The check on randomized values").

A person's *answer* is the group that they report, such as their sex, with random noise added for
privacy. That randomization gives every answer some minimum chance q, whatever the truth is. So in
any set of n people that was chosen without looking at the noise, an answer's count is at least
binomial(n, q). A count far below that shows that the answers had less noise than was stated.
"""

from dataclasses import dataclass

import numpy as np
import scipy

from core.arrays import Floats, Ints, cross_count
from core.fairness.membership.interface import UNKNOWN

FALSE_REFUSALS = 5e-5
"""The largest chance that honest data is refused. A refusal stops the user's work, so it must be
rare even for someone who uploads every day."""


@dataclass(frozen=True)
class Answers:
    """Randomized answers that all went through the same noise. An answer is one value, or a set of
    values if several columns were randomized together."""

    columns: list[str]
    """The names of the columns that were randomized."""
    rows: Ints
    """The indices of the rows that gave these answers."""
    values: Ints
    """The values that each answer lists, with a row for each of `rows`."""
    min_chances: Floats
    """For each value, the minimum chance that an answer lists it, whatever the truth is."""

    @classmethod
    def of_column(cls, name: str, answers: Ints, min_chances: Floats) -> "Answers":
        """Collect one column's answers. `answers` is UNKNOWN on rows that were not randomized."""
        rows = np.flatnonzero(answers != UNKNOWN)
        return cls([name], rows, answers[rows, None], min_chances)


def find_shortfall(answers: Answers, subgroups: dict[str, Ints], chance: float) -> str | None:
    """Return the name of the first division of the rows in which some value is too rare, if any.

    Each entry of `subgroups` divides the rows by giving each a number from 0. `chance` is the
    largest allowed chance of a false finding, and is shared equally among all the binomial tests
    (Bonferroni).
    """
    values_per_answer = answers.values.shape[1]
    p_values = {}
    for name, split in subgroups.items():
        codes = split[answers.rows].repeat(values_per_answer)
        counts = cross_count(codes, answers.values.ravel(), len(answers.min_chances))
        people = counts.sum(axis=1, keepdims=True) // values_per_answer
        p_values[name] = scipy.special.bdtr(counts, people, answers.min_chances)
    tests = sum(table.size for table in p_values.values())
    return next((name for name, table in p_values.items() if table.min() < chance / tests), None)

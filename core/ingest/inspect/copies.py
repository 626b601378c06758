"""Find columns that are copies of the sensitive attribute or the label (statistics.md, "Copies").

One column *determines* another if knowing it all but fixes the other's value. A column is given as
`Levels`, which has an integer code for each of its distinct values, on a sample with one row for
each person.
"""

import numpy as np

from core.arrays import Bools, Ints, cross_count
from core.datasets.levels import Levels
from core.fairness.membership.interface import UNKNOWN
from core.privacy.randomized_response import channel

_MAX_ERROR_SHARE = 0.02
"""The errors that a copy may make, as a share of a constant guess's. It allows for typing
errors."""
_MIN_BASELINE_ERRORS = 4
"""The fewest errors that a constant guess must make for the test to count. With fewer, an unrelated
column would often remove them all."""
_MAX_COPY_VALUES = 256
"""The most distinct values that a copy may have. A column with more may determine the attribute
only because people recur in the table."""
_PURITY_STANDARD_ERRORS = 3.5
"""The margin around an estimated purity (see `copies_hidden_truth`), in standard errors. A true
copy falls this far short of pure once in 4,000 times."""
_MIN_PURITY = 0.75
"""The purity that the whole margin must lie above. If the noise is so wide that less would fit too,
a column that only hints at the attribute cannot be told from a copy, and it stays."""


def _rows_determine_columns(counts: Ints) -> bool:
    """Return whether, in a contingency table, a person's row all but fixes their column.

    It compares the errors of guessing each row's commonest column with those of a constant guess.
    """
    people = int(counts.sum())
    errors = people - int(counts.max(axis=1).sum())
    constant_errors = people - int(counts.sum(axis=0).max(initial=0))
    # The first person with each value proves nothing, or an identifier would determine anything.
    repeats = people - np.count_nonzero(counts.sum(axis=1))
    errors_to_expect = constant_errors * repeats / max(people, 1)
    return bool(
        2 * repeats >= people
        and errors_to_expect >= _MIN_BASELINE_ERRORS
        and errors <= _MAX_ERROR_SHARE * errors_to_expect
    )


def _contingency_tables(levels: Levels, target: Ints, usable: Bools) -> list[Ints]:
    """Count the usable people by their level and their `target` code.

    A blank may be one of a copy's values or a gap in it, so a column with blanks gives two tables,
    with and without them. A column with too many values gives none.
    """
    if levels.codes.max() >= _MAX_COPY_VALUES:
        return []
    readings = [usable] if levels.filled.all() else [usable, usable & levels.filled]
    width = int(target.max(initial=0)) + 1
    return [cross_count(levels.codes[rows], target[rows], width) for rows in readings]


def copies_label(levels: Levels, labels: Ints, labelled: Bools) -> bool:
    """Return whether the column has the label's two classes under other names.

    Each must determine the other, so a feature that only predicts the label well is not a copy.
    """
    tables = _contingency_tables(levels, labels, labelled)
    return any(
        _rows_determine_columns(counts) and _rows_determine_columns(counts.T) for counts in tables
    )


def determines(levels: Levels, target: Ints, usable: Bools) -> bool:
    """Return whether, on the usable rows, the column is a recoding or a finer version of
    `target`."""
    return any(map(_rows_determine_columns, _contingency_tables(levels, target, usable)))


def copies_attribute(levels: Levels, groups: Ints, usable: Bools) -> bool:
    """Return whether the column determines the groups, or is determined by them.

    It may be a recoding, a finer version such as a title, or a coarser one such as a one-hot
    column.
    """
    tables = _contingency_tables(levels, groups, usable & (groups != UNKNOWN))
    return any(
        _rows_determine_columns(counts) or _rows_determine_columns(counts.T) for counts in tables
    )


def copies_hidden_truth(levels: Levels, answers: Ints, value_count: int, epsilon: float) -> bool:
    """Return whether the answers look like this very column after randomized response.

    A level's *purity* is the share of its people who are in its main group, with the noise removed.
    In a copy every level has a purity of 1. Rows whose answer is UNKNOWN are ignored.
    """
    usable = (answers != UNKNOWN) & levels.filled
    counts = cross_count(levels.codes[usable], answers[usable], value_count)
    counts = counts[counts.any(axis=1)]
    if len(counts) != value_count or len(set(counts.argmax(axis=1))) != value_count:
        return False
    keep_chance, other_chance = channel(epsilon, [1] * value_count)[0, :2]
    people = counts.sum(axis=1)
    purity = (counts.max(axis=1) / people - other_chance) / (keep_chance - other_chance)
    margin = (
        _PURITY_STANDARD_ERRORS
        * np.sqrt(keep_chance * (1 - keep_chance) / people)
        / (keep_chance - other_chance)
    )
    return bool(((purity + margin >= 1) & (purity - margin >= _MIN_PURITY)).all())

"""Find columns that are the attribute or the label again (statistics.md, "Copies")."""

import numpy as np

from core.arrays import Bools, Ints, cross_count
from core.datasets.levels import Levels
from core.fairness.membership.interface import UNKNOWN
from core.privacy.randomized_response import channel

_COPY_ERRORS = 0.02
"""A copy may have typing errors: this share of those that a constant guess would make."""
_LEAST_EVIDENCE = 4
"""With fewer errors to remove than this, an unrelated column would often remove them all."""
_MOST_COPY_VALUES = 256
"""A column with more may fix the attribute only because people recur in the table."""
_PURITY_ERRORS, _LEAST_PURITY = 3.5, 0.75
"""A true copy is 3.5 standard errors from pure once in 4,000. Where the noise is so wide that a
purity under 0.75 would fit too, a mere proxy cannot be told from a copy, and the column stays."""


def _determines(counts: Ints) -> bool:
    """Whether knowing the row of this table all but fixes the column."""
    people = int(counts.sum())
    errors = people - int(counts.max(axis=1).sum())
    constant_errors = people - int(counts.sum(axis=0).max(initial=0))
    # The first person with each value proves nothing, or an identifier would determine anything.
    repeats = people - np.count_nonzero(counts.sum(axis=1))
    errors_to_expect = constant_errors * repeats / max(people, 1)
    return bool(
        2 * repeats >= people
        and errors_to_expect >= _LEAST_EVIDENCE
        and errors <= _COPY_ERRORS * errors_to_expect
    )


def _tables(levels: Levels, target: Ints, usable: Bools) -> list[Ints]:
    """A blank may be one of a copy's values, or a gap in it, so both readings are tried."""
    if levels.codes.max() >= _MOST_COPY_VALUES:
        return []
    readings = [usable] if levels.filled.all() else [usable, usable & levels.filled]
    width = int(target.max(initial=0)) + 1
    return [cross_count(levels.codes[rows], target[rows], width) for rows in readings]


def copies_label(levels: Levels, labels: Ints, labelled: Bools) -> bool:
    """The same two classes under other names. A feature that only predicts well is no copy."""
    tables = _tables(levels, labels, labelled)
    return any(_determines(counts) and _determines(counts.T) for counts in tables)


def determines(levels: Levels, target: Ints, usable: Bools) -> bool:
    """A recoding of the target, or a finer version of it."""
    return any(map(_determines, _tables(levels, target, usable)))


def copies_attribute(levels: Levels, groups: Ints, usable: Bools) -> bool:
    """A recoding, a finer version such as a title, or a coarser one such as a one-hot column."""
    tables = _tables(levels, groups, usable & (groups != UNKNOWN))
    return any(_determines(counts) or _determines(counts.T) for counts in tables)


def copies_hidden_truth(levels: Levels, answers: Ints, values: int, epsilon: float) -> bool:
    """Whether the answers look like this very column, randomized. UNKNOWN rows are ignored.

    A level's purity is the share of its people who are in its main group, with the noise removed.
    """
    usable = (answers != UNKNOWN) & levels.filled
    counts = cross_count(levels.codes[usable], answers[usable], values)
    counts = counts[counts.any(axis=1)]
    if len(counts) != values or len(set(counts.argmax(axis=1))) != values:
        return False
    keep, other = channel(epsilon, [1] * values)[0, :2]
    people = counts.sum(axis=1)
    purity = (counts.max(axis=1) / people - other) / (keep - other)
    margin = _PURITY_ERRORS * np.sqrt(keep * (1 - keep) / people) / (keep - other)
    return bool(((purity + margin >= 1) & (purity - margin >= _LEAST_PURITY)).all())

"""Test a table's columns, alone and together, for giving the sensitive attribute away.

Randomizing the attribute protects nobody if a column beside it, such as a first name, reveals it.
The measure is the share of a blind guess's errors about who is in a group that guessing from the
column removes. For all the columns together, that share is the table's *exposure* (statistics.md,
"What a column gives away").
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from core.arrays import Floats, Ints
from core.datasets.attribute import Attribute
from core.datasets.levels import Levels, screened_rows
from core.datasets.summary import Exposure
from core.fairness.sampling import Sampling
from core.ingest.inspect.predictability import ErrorsRemoved, Targets
from core.ingest.protect.exposure import (
    GIVES_AWAY,
    errors_removed_by,
    errors_removed_together,
)
from core.tables.cells import Rule
from core.tables.infer import TypedColumn
from core.tables.names import quote_all

_RARE_GROUP_SIZE = 200
"""The number of sampled people under which a group is rare. It is topped up to about this many."""
_MIN_PEOPLE_PER_CODE = 8
"""The average number of people per value from which whole numbers are codes, and not amounts."""
_MAX_COLUMNS_TOGETHER = 20
"""How many of the strongest columns are tested together. They hold nearly all that a simple guess
can use."""
_MAX_ROWS_TOGETHER = 20_000
"""The most rows on which the columns are tested together, which trades precision for speed."""
_SHOWN_COLUMNS = 3
"""How many of the strongest columns the exposure names."""


@dataclass(frozen=True)
class Examiner:
    """Tests columns against the groups of a sample of the people."""

    rows: Ints
    """The indices of the sampled rows."""
    targets: Targets
    """Which groups the sampled people are in, which is what a column is used to guess."""
    is_counted: bool
    """Whether the table's rows have counts, so that each may stand for several people."""

    @classmethod
    def of(
        cls, attribute: Attribute, sampling: Sampling, columns: int, *, has_true_values: bool
    ) -> "Examiner":
        """Draw the sample for a table with this many columns.

        `has_true_values` says that the attribute is not yet randomized. Rare groups can then be
        topped up.
        """
        rows = screened_rows(sampling, columns, noisy=not has_true_values)
        mass: Floats = np.ones(len(rows))
        if has_true_values and sampling.counts is None and len(rows) < sampling.count_people():
            rows, mass = _with_rare_groups(rows, attribute, sampling)
        sampled = attribute.take(rows)
        sampled = sampled.taken_as_true() if has_true_values else sampled
        by_column = (sampled.only([index]).membership for index in range(len(sampled.columns)))
        targets = Targets.of(*(groups.row_weights() * mass[:, None] for groups in by_column))
        return cls(rows, targets, sampling.counts is not None)

    def levels(self, cells: pl.Series, *, ordered: bool) -> Levels:
        """Return the sampled cells coded by distinct value. `ordered` is for numbers.

        Different spellings of a value get different codes, since the spellings are stored too.
        """
        cells = cells.gather(self.rows)
        return Levels.of(cells, Rule("number")) if ordered else Levels.of_spellings(cells)

    def examine(self, column: TypedColumn, is_serial: bool) -> tuple[ErrorsRemoved, Levels]:
        """Return the most that the column gives away by its values or their form, and its levels.

        `is_serial` says that its values look like identifiers, whose digits are then tested too.
        """
        is_number = column.rule.kind != "category"
        levels = self.levels(column.cells, ordered=is_number)
        are_codes = self.is_counted or (
            is_number
            and len(self.rows) >= _MIN_PEOPLE_PER_CODE * len(levels.people)
            and (column.cells.gather(self.rows).fill_nan(0) % 1 == 0).all()
        )
        by_value = errors_removed_by(levels, self.targets, trust_repeats=are_codes)
        by_view = [errors_removed_by(view, self.targets) for view in self._views(column, is_serial)]
        return max([by_value, *by_view]), levels

    def _views(self, column: TypedColumn, is_serial: bool) -> Iterator[Levels]:
        """Yield what the cells show apart from their values, each as if it were a column.

        That is the format of a number's text, and an identifier's sort order and last 20 digits.
        """
        if column.spelt is not None:
            yield Levels.of_spellings(column.spelt.gather(self.rows).str.replace_all(r"\d+", "9"))
        if is_serial:  # Many national numbers have a digit for sex.
            text = column.cells.gather(self.rows).cast(pl.String).str.strip_suffix(".0")
            yield Levels.of(text.rank("dense").cast(pl.Float64), Rule("number"))
            digits = text.str.replace_all(r"\D", "")
            longest = digits.str.len_bytes().fill_null(0).to_numpy().max()
            for from_end in range(1, min(longest, 20) + 1):
                yield Levels.of_spellings(digits.str.slice(-from_end, 1))

    def exposure(self, examined: dict[str, tuple[ErrorsRemoved, Levels]]) -> Exposure:
        """Return what these columns give away together, from `examine`'s result for each."""
        names = sorted(examined, key=lambda name: -examined[name][0].share)[:_MAX_COLUMNS_TOGETHER]
        if not names:
            return Exposure(errors_removed=0, strongest={})
        rows = np.arange(0, len(self.rows), len(self.rows) // _MAX_ROWS_TOGETHER + 1)
        columns = [examined[name][1].take(rows) for name in names]
        together = errors_removed_together(columns, self.targets.take(rows))
        alone = {name: round(examined[name][0].share, 2) for name in names[:_SHOWN_COLUMNS]}
        return Exposure(errors_removed=round(max(together, *alone.values()), 2), strongest=alone)


def describe_giveaway(removed: ErrorsRemoved) -> str:
    """Return a sentence for the user on how much one column gives away."""
    return f"Alone, it removes {removed.share:.0%} of the errors of guessing who is in a group."


def exposure_warnings(exposure: Exposure, adjective: str) -> list[str]:
    """Return a warning if the columns together give the attribute away.

    `adjective` says in the message which columns they are, such as "stored".
    """
    if exposure.errors_removed < GIVES_AWAY.share:
        return []
    return [
        f"Together, the {adjective} columns remove {exposure.errors_removed:.0%} of the errors of "
        "guessing who is in a group. Randomizing the attribute does not prevent that. The "
        f"strongest are {quote_all(exposure.strongest)}."
    ]


def _with_rare_groups(rows: Ints, attribute: Attribute, sampling: Sampling) -> tuple[Ints, Floats]:
    """Return the sample with more people from each rare group, and a mass for each row.

    The mass is a weight that undoes the oversampling.
    """
    sampled_share = len(rows) / sampling.count_people()
    rare_groups = []
    for answers in attribute.answers.T:
        # Adding 1 moves the unknown answers, which are -1, into a first bin that is dropped.
        group_sizes = np.bincount(answers[rows] + 1, minlength=answers.max() + 2)[1:]
        for group in np.flatnonzero(group_sizes < _RARE_GROUP_SIZE):
            members = np.flatnonzero(answers == group)
            rare_groups.append(members[sampling.take(members).one_row_per_person()])
    if not rare_groups:
        return rows, np.ones(len(rows))
    mass = np.zeros(sampling.rows)
    mass[rows] = 1
    for members in rare_groups:
        mass[members] = 0
        chosen = members[:: len(members) // _RARE_GROUP_SIZE + 1]
        mass[chosen] = sampled_share * len(members) / max(len(chosen), 1)
    rows = np.flatnonzero(mass)
    if sampling.people is not None:  # Two of a person's rows would each give the other away.
        rows = rows[sampling.take(rows).one_row_per_person()]
    return rows, mass[rows]

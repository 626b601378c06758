"""Put all that would be kept of a table through the test of what gives the attribute away."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from core.arrays import Floats, Ints
from core.datasets.attribute import Attribute
from core.datasets.levels import Levels, screened_rows
from core.datasets.summary import Exposure
from core.fairness.sampling import Sampling
from core.ingest.protect.exposure import GIVES_AWAY, Removed, Targets, removed_by, removed_together
from core.tables.cells import Rule
from core.tables.infer import TypedColumn
from core.tables.names import quote_all

_RARE_GROUP = 200
"""A group with fewer people than this in the sample is topped up to about as many."""
_PEOPLE_A_CODE = 8
"""Whole numbers that each have this many people on average are codes, and not amounts."""
_COLUMNS_TOGETHER, _ROWS_TOGETHER = 20, 20_000
"""The strongest few hold nearly all that a simple guess can use."""
_SHOWN_COLUMNS = 3


@dataclass(frozen=True)
class Examiner:
    """A sample of the people, and their groups."""

    rows: Ints
    targets: Targets
    is_counted: bool

    @classmethod
    def of(
        cls, attribute: Attribute, sampling: Sampling, columns: int, *, is_true: bool
    ) -> "Examiner":
        rows = screened_rows(sampling, columns, noisy=not is_true)
        mass: Floats = np.ones(len(rows))
        if is_true and sampling.counts is None and len(rows) < sampling.count_people():
            rows, mass = _with_rare_groups(rows, attribute, sampling)
        sampled = attribute.take(rows)
        targets = Targets.of(sampled.taken_as_true() if is_true else sampled, mass)
        return cls(rows, targets, sampling.counts is not None)

    def levels(self, cells: pl.Series, *, ordered: bool) -> Levels:
        """Spellings are told apart, since they are kept."""
        cells = cells.gather(self.rows)
        return Levels.of(cells, Rule("number")) if ordered else Levels.of_spellings(cells)

    def examine(self, column: TypedColumn) -> tuple[Removed, Levels]:
        """What the column gives away by any view of it, and its values."""
        is_number = column.rule.kind != "category"
        levels = self.levels(column.cells, ordered=is_number)
        are_codes = self.is_counted or (
            is_number
            and len(self.rows) >= _PEOPLE_A_CODE * len(levels.people)
            and (column.cells.gather(self.rows).fill_nan(0) % 1 == 0).all()
        )
        found = removed_by(levels, self.targets, trust_repeats=are_codes)
        return max(
            [found, *(removed_by(view, self.targets) for view in self._views(column))]
        ), levels

    def _views(self, column: TypedColumn) -> Iterator[Levels]:
        """What a cell shows beside its value."""
        if column.spelt is not None:
            yield Levels.of_spellings(column.spelt.gather(self.rows).str.replace_all(r"\d+", "9"))
        if column.is_identifier:  # Many national numbers have a digit for sex.
            text = column.cells.gather(self.rows).cast(pl.String).str.strip_suffix(".0")
            yield Levels.of(text.rank("dense").cast(pl.Float64), Rule("number"))
            digits = text.str.replace_all(r"\D", "")
            for place in range(
                1, min(digits.str.len_bytes().fill_null(0).to_numpy().max(), 20) + 1
            ):
                yield Levels.of_spellings(digits.str.slice(-place, 1))

    def exposure(self, examined: dict[str, tuple[Removed, Levels]]) -> Exposure:
        """Of these columns together."""
        names = sorted(examined, key=lambda name: -examined[name][0].share)[:_COLUMNS_TOGETHER]
        if not names:
            return Exposure(errors_removed=0, strongest={})
        rows = np.arange(0, len(self.rows), len(self.rows) // _ROWS_TOGETHER + 1)
        columns = [examined[name][1].take(rows) for name in names]
        together = removed_together(columns, self.targets.take(rows))
        alone = {name: round(examined[name][0].share, 2) for name in names[:_SHOWN_COLUMNS]}
        return Exposure(errors_removed=round(max(together, *alone.values()), 2), strongest=alone)


def describe_giveaway(found: Removed) -> str:
    return f"Alone, it removes {found.share:.0%} of the errors of guessing who is in a group."


def exposure_warnings(exposure: Exposure, kept_how: str) -> list[str]:
    if exposure.errors_removed < GIVES_AWAY:
        return []
    return [
        f"Together, the {kept_how} columns remove {exposure.errors_removed:.0%} of the errors of "
        "guessing who is in a group. Randomizing the attribute does not prevent that. The "
        f"strongest are {quote_all(exposure.strongest)}."
    ]


def _with_rare_groups(rows: Ints, attribute: Attribute, sampling: Sampling) -> tuple[Ints, Floats]:
    """The sample, with more of any rare group. Each row gets a mass that undoes that."""
    share, added = len(rows) / sampling.count_people(), []
    for answers in attribute.answers.T:
        for group in np.flatnonzero(
            np.bincount(answers[rows] + 1, minlength=answers.max() + 2)[1:] < _RARE_GROUP
        ):
            members = np.flatnonzero(answers == group)
            added.append(members[sampling.take(members).one_row_a_person()])
    if not added:
        return rows, np.ones(len(rows))
    mass = np.zeros(sampling.rows)
    mass[rows] = 1
    for members in added:
        mass[members] = 0
        chosen = members[:: len(members) // _RARE_GROUP + 1]
        mass[chosen] = share * len(members) / max(len(chosen), 1)
    rows = np.flatnonzero(mass)
    if sampling.people is not None:  # Two of a person's rows would each give the other away.
        rows = rows[sampling.take(rows).one_row_a_person()]
    return rows, mass[rows]

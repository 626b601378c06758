"""Screen a table's columns on a sample of its people (statistics.md, "Screening").

The tests find columns that copy the sensitive attribute, and columns that copy or give away the
label. If the file's answers are said to be randomized already, they also check that claim. A
*disclosed* (or clean) answer is the truth, and the other answers are *private*.
"""

from dataclasses import dataclass

import numpy as np

from core.arrays import Bools, Ints
from core.datasets.levels import Levels, screened_rows
from core.datasets.spec import DatasetSpec, for_column
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.fairness.membership.plausibility import FALSE_REFUSALS, Answers
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL
from core.ingest.inspect.copies import copies_attribute, copies_hidden_truth, copies_label
from core.ingest.inspect.leaks import leaks_label, trial_rows
from core.ingest.prepare.groups import GroupValues
from core.ingest.prepare.sensitive import SensitiveCells
from core.ingest.protect.randomization_check import private_answers, require_randomized
from core.privacy.randomized_response import other_probability
from core.tables.columns import map_columns
from core.tables.headings import names_birth
from core.tables.infer import TypedColumn
from core.tables.names import quote

_MIN_DISCLOSED = 50
"""The fewest disclosed people among whom a copy is looked for. Among fewer, some column of a wide
table would match the attribute by chance."""


@dataclass(frozen=True)
class Copies:
    """The columns that copy the attribute or give the label away, each with a reason to show."""

    of_attribute: dict[str, str]
    of_label: dict[str, str]


def screen(
    typed: dict[str, TypedColumn],
    sensitive: SensitiveCells,
    labels: Ints,
    sampling: Sampling,
    spec: DatasetSpec,
    excluded: list[str],
) -> Copies:
    """Find the columns of `typed` that copy the attribute or give the label away.

    In `raw` mode, refuse a label that copies the attribute. In `randomized` mode, refuse answers
    that the stated epsilon cannot have given. The `excluded` columns play no part in that last
    check.
    """
    rows = screened_rows(sampling, len(typed), noisy=spec.mode == "randomized")
    labels = labels[rows]
    levels_by_name = map_columns(
        lambda _, column: Levels.of(column.cells.gather(rows), column.rule),
        {name: column for name, column in typed.items() if not column.is_text_identifier},
    )
    columns = [
        _ScreenedColumn(
            column,
            column.codes[rows],
            sensitive.attribute.clean[rows, index],
            sensitive.attribute.columns[index].answer_epsilon
            if spec.mode == "randomized"
            else None,
        )
        for index, column in enumerate(sensitive.columns)
    ]

    of_attribute: dict[str, str] = {}
    for column in columns:
        name = quote(column.source.name)
        protects_label = spec.mode == "raw" and not spec.included_columns([spec.label or ""])
        if protects_label and column.is_copied_by(Levels(labels, NO_LABEL, ordered=False)):
            raise InputError(
                f"label: it is a copy of the sensitive column {name}, so storing it would keep the "
                "true values that raw mode protects. To store it all the same, name it in include."
            )
        reason = f"It is a copy of the sensitive column {name}."
        of_attribute |= {
            other: reason for other, levels in levels_by_name.items() if column.is_copied_by(levels)
        }

    if spec.mode == "randomized":
        unusable = [name for name, column in typed.items() if column.unusable]
        unused = {*of_attribute, *excluded, *unusable}
        subgroups = {
            name: levels.subgroups()
            for name, levels in levels_by_name.items()
            if name not in unused
        }
        subgroups[spec.label or "the label"] = labels
        # A single column is checked in the values that were randomized, before any merging.
        checked = (
            private_answers(sensitive.attribute.take(rows))
            if spec.is_joint
            else [column.private_answers() for column in columns]
        )
        for index, answers in enumerate(checked):
            epsilon = for_column(spec.epsilon, index) or 0
            require_randomized(answers, epsilon, subgroups, FALSE_REFUSALS / len(checked))

    return Copies(of_attribute, _label_giveaways(levels_by_name, labels))


def _label_giveaways(levels_by_name: dict[str, Levels], labels: Ints) -> dict[str, str]:
    """Return the columns that copy or leak the label, each with a reason to show."""
    labelled = labels != NO_LABEL
    if not labelled.any():
        return {}
    trial = trial_rows(labels)
    reasons = {}
    for name, levels in levels_by_name.items():
        if copies_label(levels, labels, labelled):
            reasons[name] = "It is a copy of the label."
        # A birth date is known before any outcome, so it is never a leak.
        elif not names_birth(name) and leaks_label(levels, labels, trial):
            reasons[name] = "It gives the label away, so it is hardly known before the outcome."
    return reasons


@dataclass(frozen=True)
class _ScreenedColumn:
    """A sensitive column on the sampled rows."""

    source: GroupValues
    """The whole column as the file has it, before any values are merged."""
    codes: Ints
    """The code of each sampled row's value, or UNKNOWN."""
    disclosed: Bools
    """Whether each sampled row's value is marked as true."""
    epsilon: float | None
    """The epsilon of the file's private cells, or None if they are not yet randomized."""

    @property
    def answers(self) -> Ints:
        """The codes of the private rows, with UNKNOWN for the disclosed ones."""
        return np.where(self.disclosed, UNKNOWN, self.codes)

    def private_answers(self) -> Answers:
        """Return the private answers, in the form that the check on randomized values takes."""
        value_count = self.source.channel_size
        min_chance = other_probability(self.epsilon or 0, value_count)
        return Answers.of_column(self.source.name, self.answers, np.full(value_count, min_chance))

    def is_copied_by(self, levels: Levels) -> bool:
        """Return whether another column copies this one's values, or the truth behind them."""
        if copies_attribute(levels, self.codes, np.ones_like(self.disclosed)):
            return True
        if self.epsilon is None:
            return False
        # The truth may stand beside its randomized version. It then matches those who disclosed,
        # and matches the others as often as the noise allows.
        enough = np.count_nonzero(self.disclosed) >= _MIN_DISCLOSED
        return (
            enough and copies_attribute(levels, self.codes, self.disclosed)
        ) or copies_hidden_truth(levels, self.answers, self.source.channel_size, self.epsilon)

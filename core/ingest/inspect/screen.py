"""Run the screening tests on a sample of the people."""

from dataclasses import dataclass

import numpy as np

from core.arrays import Bools, Ints
from core.datasets.levels import Levels, screened_rows
from core.datasets.spec import DatasetSpec, for_column
from core.errors import InputError
from core.fairness.membership.interface import UNKNOWN
from core.fairness.sampling import Sampling
from core.fairness.target import NO_LABEL
from core.ingest.inspect.copies import copies_attribute, copies_hidden_truth, copies_label
from core.ingest.inspect.leaks import leaks_label, trial_rows
from core.ingest.prepare.groups import GroupValues
from core.ingest.prepare.sensitive import SensitiveCells
from core.ingest.protect.randomization_check import (
    FALSE_REFUSALS,
    Answers,
    private_answers,
    require_randomized,
)
from core.privacy.randomized_response import other_probability
from core.tables.columns import map_columns
from core.tables.headings import names_birth
from core.tables.infer import TypedColumn
from core.tables.names import quote

_FEWEST_DISCLOSED = 50
"""Among fewer, some column of a wide table would match the attribute by chance."""


@dataclass(frozen=True)
class Copies:
    """Each with its reason, by column."""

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
    """In randomized mode, this also refuses answers that the stated epsilon cannot have given."""
    rows = screened_rows(sampling, len(typed), noisy=spec.mode == "randomized")
    labels, labelled = labels[rows], labels[rows] != NO_LABEL
    levels = map_columns(
        lambda _, own: Levels.of(own.cells.gather(rows), own.rule),
        {name: own for name, own in typed.items() if not own.is_text_identifier},
    )
    columns = [
        _Screened(
            column,
            column.codes[rows],
            sensitive.attribute.clean[rows, place],
            sensitive.attribute.columns[place].answer_epsilon
            if spec.mode == "randomized"
            else None,
        )
        for place, column in enumerate(sensitive.columns)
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
        of_attribute |= {other: reason for other, own in levels.items() if column.is_copied_by(own)}

    if spec.mode == "randomized":
        unused = {*of_attribute, *excluded, *(n for n, own in typed.items() if own.unusable)}
        subgroups = {name: own.subgroups() for name, own in levels.items() if name not in unused}
        subgroups[spec.label or "the label"] = labels
        # A single column is checked in the values that were randomized, before any merging.
        checked = (
            private_answers(sensitive.attribute.take(rows))
            if spec.is_joint
            else [column.private_answers() for column in columns]
        )
        for place, answers in enumerate(checked):
            epsilon = for_column(spec.epsilon, place) or 0
            require_randomized(answers, epsilon, subgroups, FALSE_REFUSALS / len(checked))

    of_label, trial = {}, trial_rows(labels)
    for name, own in levels.items() if labelled.any() else ():
        if copies_label(own, labels, labelled):
            of_label[name] = "It is a copy of the label."
        elif not names_birth(name) and leaks_label(own, labels, trial):  # Birth comes first.
            of_label[name] = "It gives the label away, so it is hardly known before the outcome."
    return Copies(of_attribute, of_label)


@dataclass(frozen=True)
class _Screened:
    """A sensitive column, on the screened rows."""

    source: GroupValues
    codes: Ints
    disclosed: Bools
    epsilon: float | None
    """Set if the file's private cells are already randomized."""

    @property
    def answers(self) -> Ints:
        return np.where(self.disclosed, UNKNOWN, self.codes)

    def private_answers(self) -> Answers:
        values = self.source.channel_size
        least = other_probability(self.epsilon or 0, values)
        return Answers.of_column(self.source.name, self.answers, np.full(values, least))

    def is_copied_by(self, levels: Levels) -> bool:
        if copies_attribute(levels, self.codes, np.ones_like(self.disclosed)):
            return True
        if self.epsilon is None:
            return False
        # The truth may stand beside its randomized version. It then matches those who disclosed,
        # and the others through the channel.
        enough = np.count_nonzero(self.disclosed) >= _FEWEST_DISCLOSED
        return (
            enough and copies_attribute(levels, self.codes, self.disclosed)
        ) or copies_hidden_truth(levels, self.answers, self.source.channel_size, self.epsilon)

"""A prepared dataset: its rows, and what is known of them.

The *attribute* is what people are compared by, such as sex, and its values are *groups*. A person's
*answer* is the group that they report: truthfully (*disclosed*, or *clean*), or with random noise
added for privacy (*randomized*). A row's *count* is the number of identical people that it stands
for, and a *counted row* is one that has a count.
"""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from core.arrays import Array, Bools, Ints
from core.datasets.attribute import Attribute
from core.datasets.outcome import has_label
from core.datasets.spec import DatasetSpec
from core.datasets.summary import Summary
from core.fairness.estimate import MIN_PEOPLE
from core.fairness.sampling import Sampling
from core.tables.columns import Table, take

MAX_EXPANDED_ROWS = 5_000_000
"""The most rows that a table of counted rows is expanded to, when training needs a row for each
person. This many fit in a worker with 4 GB of memory."""


class Description(NamedTuple):
    """What is known of a dataset without loading its rows: the upload's fields, and its summary."""

    spec: DatasetSpec
    summary: Summary

    @classmethod
    def read(cls, spec: dict[str, Any], summary: dict[str, Any]) -> Self:
        """Read both from the JSON that the database holds."""
        return cls(DatasetSpec.model_validate(spec), Summary.model_validate(summary))


@dataclass(frozen=True)
class Rows:
    """Everything that is stored for each row of a dataset."""

    table: Table
    """The features, and the excluded columns that are safe to keep."""
    labels: Array
    """What happened to each row: its class (1, 0 or NO_LABEL), or its amount (NaN for none)."""
    attribute: Attribute
    """Each row's answer about its group, which may be randomized."""
    sampling: Sampling
    """Each row's weight, count, person and cluster."""
    truth: Attribute | None
    """Each row's true group. Only `simulate` mode keeps it."""
    spelt: Table = field(default_factory=dict, kw_only=True)
    """The cells as the file spelt them: the original text of any number or date that a model might
    parse another way, such as `1,234`."""

    @property
    def labelled(self) -> Bools:
        """For each row, whether its label is known."""
        return has_label(self.labels)

    def take(self, indices: Ints) -> Self:
        """Return the rows at these indices, in that order."""
        return replace(
            self,
            table=take(self.table, indices),
            spelt=take(self.spelt, indices),
            labels=self.labels[indices],
            attribute=self.attribute.take(indices),
            sampling=self.sampling.take(indices),
            truth=None if self.truth is None else self.truth.take(indices),
        )

    def without_table(self) -> "Rows":
        """Return the rows without their cells, which makes taking a subset cheap."""
        return Rows({}, self.labels, self.attribute, self.sampling, self.truth)

    def in_small_groups(self) -> Bools:
        """Return, for each row, whether it disclosed a group that fewer than 5 people answered.

        If such rows were left in any total, their decisions would follow from it by subtraction.
        Where every group is that small, no row is marked.
        """
        answered = self.attribute.answered_group + 1  # Code 0 is for the rows with no answer.
        is_small = self.sampling.count_people_by(answered) < MIN_PEOPLE
        if not is_small[1:].any() or is_small[1:].all():
            return np.zeros(len(answered), dtype=bool)
        return np.asarray(is_small[answered] & self.attribute.clean_rows)

    def without(self, hidden: Bools) -> Self:
        """Leave the hidden rows out of every figure, by giving them a count of 0.

        The arrays keep their length, so they still line up with predictions for the same rows.
        """
        if not hidden.any():
            return self
        counts = np.where(hidden, 0, 1 if self.sampling.counts is None else self.sampling.counts)
        return replace(self, sampling=replace(self.sampling, counts=counts))

    def expanded(self, seed: int) -> Self:
        """Return a row for each person of a counted row, so that people can be split one by one.

        If there are too many people for that, the seed chooses a sample of them.
        """
        if self.sampling.counts is None:
            return self
        rows = self.take(self.sampling.expand(max(MAX_EXPANDED_ROWS, self.sampling.rows), seed))
        return replace(rows, sampling=replace(rows.sampling, counts=None))

    def with_answers(self) -> Table:
        """Return the table with the sensitive columns added, for a model that uses them."""
        # An unknown answer has the index -1, which picks the blank at the end.
        answers = {
            column.name: pl.Series([*column.groups, ""]).gather(
                self.attribute.answers[:, index].astype(int)
            )
            for index, column in enumerate(self.attribute.columns)
        }
        return self.table | answers


@dataclass(frozen=True)
class Dataset(Rows):
    """A dataset's rows, with the fields of its upload and its summary."""

    spec: DatasetSpec
    summary: Summary

    @property
    def description(self) -> Description:
        """What is known of the dataset apart from its rows."""
        return Description(self.spec, self.summary)

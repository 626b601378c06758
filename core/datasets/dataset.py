"""A prepared dataset: its rows, and what is known of them."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from core.arrays import Bools, Ints
from core.datasets.attribute import Attribute
from core.datasets.spec import DatasetSpec
from core.datasets.summary import Summary
from core.fairness.estimate import FEWEST_PEOPLE
from core.fairness.sampling import Sampling
from core.tables.columns import Table, take

MOST_EXPANDED_ROWS = 5_000_000
"""Training writes counted rows out one person a row. This many fit a worker of 4 GB."""


class Description(NamedTuple):
    """What the API knows of a dataset, without loading its rows."""

    spec: DatasetSpec
    summary: Summary

    @classmethod
    def read(cls, spec: dict[str, Any], summary: dict[str, Any]) -> Self:
        return cls(DatasetSpec.model_validate(spec), Summary.model_validate(summary))


@dataclass(frozen=True)
class Rows:
    table: Table
    """The features, and the excluded columns that are safe to keep."""
    labels: Ints
    attribute: Attribute
    sampling: Sampling
    truth: Attribute | None
    """In simulate mode only."""
    spelt: Table = field(default_factory=dict, kw_only=True)
    """For numbers and dates: the text of any cell that a model might read another way."""

    def take(self, places: Ints) -> Self:
        return replace(
            self,
            table=take(self.table, places),
            spelt=take(self.spelt, places),
            labels=self.labels[places],
            attribute=self.attribute.take(places),
            sampling=self.sampling.take(places),
            truth=None if self.truth is None else self.truth.take(places),
        )

    def without_table(self) -> "Rows":
        return Rows({}, self.labels, self.attribute, self.sampling, self.truth)

    def in_small_groups(self) -> Bools:
        """By row: it is a disclosed person's, of a group that fewer than 5 answered.

        Left in any total, their decisions would follow from it by subtraction.
        """
        answered = self.attribute.answered_group + 1  # 0 for none.
        is_small = self.sampling.count_people_by(answered) < FEWEST_PEOPLE
        if not is_small[1:].any() or is_small[1:].all():
            return np.zeros(len(answered), dtype=bool)
        return np.asarray(is_small[answered] & self.attribute.clean_rows)

    def without(self, hidden: Bools) -> Self:
        """With a count of 0 for these rows."""
        if not hidden.any():
            return self
        counts = np.where(hidden, 0, 1 if self.sampling.counts is None else self.sampling.counts)
        return replace(self, sampling=replace(self.sampling, counts=counts))

    def expanded(self, seed: int) -> Self:
        """With a row for each person of a counted row, so that they can be split as any others."""
        if self.sampling.counts is None:
            return self
        rows = self.take(self.sampling.expand(max(MOST_EXPANDED_ROWS, self.sampling.rows), seed))
        return replace(rows, sampling=replace(rows.sampling, counts=None))

    def with_answers(self) -> Table:
        """The table and the attribute's answers, for a model that takes them as inputs."""
        answers = {
            column.name: pl.Series([*column.groups, ""]).gather(
                self.attribute.answers[:, place].astype(int)
            )
            for place, column in enumerate(self.attribute.columns)
        }
        return self.table | answers


@dataclass(frozen=True)
class Dataset(Rows):
    spec: DatasetSpec
    summary: Summary

    @property
    def description(self) -> Description:
        return Description(self.spec, self.summary)

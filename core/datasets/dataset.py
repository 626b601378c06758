"""A prepared dataset, and the Parquet file that stores its rows."""

import io
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import polars as pl

from core.arrays import Array, Ints
from core.datasets.attribute import Attribute
from core.datasets.spec import DatasetSpec
from core.datasets.summary import Summary
from core.errors import InputError
from core.tables.columns import Table
from core.tables.names import find_column, quote


@dataclass(frozen=True)
class Dataset:
    spec: DatasetSpec
    summary: Summary
    table: Table
    """The features, and the excluded columns that are safe to keep."""
    labels: Ints
    attribute: Attribute
    truth: Attribute | None = None
    """In simulate mode only."""

    def with_reports(self) -> Table:
        """The table and the reported attribute, for the one method that takes it as an input."""
        reports = {
            column.name: pl.Series([*column.groups, ""]).gather(
                self.attribute.reported[:, place].astype(int)
            )
            for place, column in enumerate(self.attribute.columns)
        }
        return self.table | reports

    def redrawn(self, epsilon: float, clean_ratio: float, seed: int) -> Self:
        """A simulation with another budget and clean share."""
        if self.truth is None:
            raise ValueError("Only a simulation keeps the truth.")
        columns = [replace(column, epsilon=epsilon) for column in self.truth.columns]
        attribute = replace(self.truth, columns=columns).simulated(seed, clean_ratio)
        return replace(self, attribute=attribute)

    def to_parquet(self) -> io.BytesIO:
        columns = {f"column_{place}": cells for place, cells in enumerate(self.table.values())}
        columns["label"] = pl.Series(self.labels)
        matrices: dict[str, Array] = {
            "reported": self.attribute.reported,
            "clean": self.attribute.clean,
        }
        if self.truth is not None:
            matrices["truth"] = self.truth.reported
        for name, matrix in matrices.items():
            columns |= {f"{name}_{place}": pl.Series(row) for place, row in enumerate(matrix.T)}
        file = io.BytesIO()
        pl.DataFrame(columns).write_parquet(file, compression="lz4", statistics=False)
        file.seek(0)
        return file

    @classmethod
    def from_parquet(cls, content: bytes, spec: DatasetSpec, summary: Summary) -> Self:
        frame = pl.read_parquet(content)

        def matrix(name: str) -> Array:
            places = range(len(summary.sensitive))
            return np.column_stack([frame[f"{name}_{place}"].to_numpy() for place in places])

        stored = [column.name for column in summary.columns if column.name in summary.rules]
        table = {name: frame[f"column_{place}"] for place, name in enumerate(stored)}
        attribute = Attribute(
            summary.sensitive, matrix("reported"), matrix("clean"), summary.disclosure
        )
        truth = None
        if spec.mode == "simulate":
            truth = replace(attribute, reported=matrix("truth")).taken_as_true()
        return cls(spec, summary, table, frame["label"].to_numpy(), attribute, truth)


def find_stored(summary: Summary, name: str, field: str) -> str:
    """The dataset's spelling of a column whose cells a job needs."""
    columns = {column.name: column for column in summary.columns}
    column = columns[find_column(name, columns, field)]
    if column.name not in summary.rules:
        why = column.reason or f"It is the dataset's {column.role} column."
        raise InputError(f"{field}: column {quote(column.name)} cannot be used here. {why}")
    return column.name

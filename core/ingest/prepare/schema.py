"""What a table means, settled: everything that preparing it needs to know beyond its cells.

The *attribute* is what people are compared by, such as sex, and *sensitive* columns hold it. A
value's *key* is its text in the normal form in which values are compared.
"""

from dataclasses import dataclass

from core.arrays import Bools
from core.datasets.sensitive_column import SensitiveColumn
from core.datasets.spec import DatasetSpec
from core.datasets.summary import Column, Exposure
from core.tables.infer import ColumnType


@dataclass(frozen=True)
class GroupSchema:
    """How one sensitive column's values become groups. Any other value is no answer."""

    column: SensitiveColumn
    """The groups, and the noise that their answers have."""
    values: list[str]
    """The values that are answers, and then any "no answer" that was among the randomized ones."""
    answers: list[int]
    """For each of `values`, the index of its group. "No answer" comes after the last group."""
    unknown_values: list[str]
    """The values that mean no answer, apart from blanks, for the dataset to show."""
    forgotten: frozenset[str]
    """The keys of the answers that too few people gave for their text to be kept anywhere."""


@dataclass(frozen=True)
class PopulationSchema:
    """Who the rows are, and which groups they are in."""

    spec: DatasetSpec
    """The upload's fields. With probabilities alone, `sensitive` names a blank column."""
    person_column: str | None
    """The column whose repeated values mark one person, whether it was named or found."""
    sensitive: list[GroupSchema]
    proxied_index: int | None
    """The index of the sensitive column whose groups have probabilities, if any has."""
    without_estimate: Bools | None = None
    """The rows whose probabilities only stand in for an estimate that could not be made."""


@dataclass(frozen=True)
class Schema:
    """What every column of a table is, and which are stored."""

    population: PopulationSchema
    columns: list[Column]
    """The type and role of every column of the file, in the file's order."""
    stored: dict[str, ColumnType]
    """How to read each column whose cells are kept: the features, and some excluded ones."""
    identifiers: list[str]
    """The stored columns that identify rows or people."""
    exposure: Exposure | None
    """How well the stored columns reveal the attribute, in `raw` and `randomized` mode."""

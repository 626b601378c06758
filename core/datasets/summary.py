"""What is known of a dataset without its rows."""

from typing import Literal, Self

from pydantic import AliasChoices, BaseModel, Field

from core.datasets.attribute import Attribute
from core.datasets.outcome import ClassOutcome, LabelValues
from core.datasets.sensitive_column import SensitiveColumn
from core.errors import InputError
from core.fairness.measures.decisions import Disclosure
from core.fairness.sampling import Sampling
from core.fields import Documented
from core.tables.cells import Rule
from core.tables.names import find_column, quote

Role = Literal[
    "feature",
    "label",
    "sensitive",
    "clean_flag",
    "weight",
    "count",
    "person",
    "cluster",
    "probability",
    "excluded",
]


class Counts(BaseModel):
    """Of rows, where a counted row is as many as it stands for."""

    clean: int
    private: int
    unknown: int
    estimated: int = 0
    """They have probabilities in place of an answer."""

    @classmethod
    def of(cls, attribute: Attribute, sampling: Sampling) -> Self:
        clean, private = map(sampling.count_rows, (attribute.clean_rows, attribute.private_rows))
        estimated = sampling.count_rows(attribute.estimated_rows)
        unknown = sampling.count_rows() - clean - private - estimated
        return cls(clean=clean, private=private, unknown=unknown, estimated=estimated)

    @property
    def total(self) -> int:
        return self.clean + self.private + self.unknown + self.estimated


class Column(BaseModel):
    name: str
    type: Literal["number", "category"]
    role: Role
    reason: str | None = None
    """Why an excluded column was left out."""


def not_a_feature(column: Column) -> str:
    """The warning for an excluded column."""
    return f"Column {quote(column.name)} is not a feature. {column.reason}"


def is_about_unused_column(warning: str) -> bool:
    return warning.startswith("Column ") and " is not a feature. " in warning


class GroupShare(BaseModel):
    name: str
    share: float | None
    """With the noise removed. Null for fewer than 5 people, or an estimate outside 0 to 1."""


class Exposure(Documented):
    """How well the stored columns tell who is in a group, with no help from the attribute."""

    errors_removed: float
    """The share of a blind guess's errors that all of them together remove, for the group that is
    guessed best. 0 is nothing, and 1 is everything. A stronger attacker may do better."""
    strongest: dict[str, float]
    """The same figure for the strongest columns, each alone."""


class Draw(BaseModel):
    """One randomization of a sensitive column, which several datasets may share."""

    id: str
    total_epsilon: float
    """Of every draw that is known for these rows."""


class Summary(BaseModel):
    """The defaults and aliases open summaries of release 0.1.0, in which each row is a person."""

    rows: int
    """In the file."""
    people: int = Field(default_factory=lambda known: known["rows"])
    clusters: int | None = None
    labelled_people: int = Field(validation_alias=AliasChoices("labelled_people", "labelled_rows"))
    counts: Counts
    columns: list[Column]
    groups: list[GroupShare]
    warnings: list[str]
    outcome: ClassOutcome | None
    label_values: LabelValues | None = None
    unknown_values: dict[str, list[str]] = {}
    """By sensitive column: the values that were read as no answer."""
    person_is_guessed: bool = False
    sensitive: list[SensitiveColumn]
    proxied_column: str | None = None
    """The sensitive column whose groups have probabilities."""
    disclosure: Disclosure
    rules: dict[str, Rule]
    """How each stored column was read."""
    identifiers: list[str] = []
    """Those that are stored."""
    exposure: Exposure | None = None
    """In `raw` and `randomized` mode."""
    draws: dict[str, Draw] = {}
    """In `raw` mode, by sensitive column."""
    digests: dict[str, str] = {}
    same_rows_as: list[str] = []
    """Earlier datasets, whose ledger this one shares."""
    assumed_marks: list[str] | None = None
    """The columns whose decimal mark nothing in the file shows. Null for table format 1, which
    also keeps no text of the cells of numbers and dates."""

    def named(self, role: Role) -> list[str]:
        return [column.name for column in self.columns if column.role == role]

    def find_stored(self, name: str, field: str, advice: str = "") -> str:
        """The dataset's spelling of a column whose cells a job needs."""
        columns = {column.name: column for column in self.columns}
        column = columns[find_column(name, columns, field)]
        if column.name not in self.rules:
            why = f"It is the dataset's {column.role} column."
            why = f"{column.reason} {advice}".strip() if column.reason else why
            raise InputError(f"{field}: column {quote(column.name)} cannot be used here. {why}")
        return column.name

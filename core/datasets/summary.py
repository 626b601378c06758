"""The summary of a dataset, which is stored as JSON and can be read without loading the rows.

The *attribute* is what people are compared by, such as sex. A row's answer about it is *clean* if
it is the truth, *private* if it was randomized, and *unknown* if there is none.
"""

from typing import Literal, Self

from pydantic import AliasChoices, BaseModel, Field

from core.datasets.attribute import Attribute
from core.datasets.outcome import AmountOutcome, ClassOutcome, LabelValues, Outcome
from core.datasets.sensitive_column import SensitiveColumn
from core.errors import InputError
from core.fairness.measures.decisions import Disclosure
from core.fairness.sampling import Sampling
from core.fields import Documented
from core.findings import Finding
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

EMPTY = "It is empty."
"""The reason why a column with no values is no feature."""
CONSTANT = "It has one value only."
"""The reason why a column whose cells are all the same is no feature."""


class Counts(BaseModel):
    """How many rows have each kind of answer. A row with a count of n counts n times."""

    clean: int
    private: int
    unknown: int
    estimated: int = 0
    """The rows that have a probability for each group in place of an answer."""

    @classmethod
    def of(cls, attribute: Attribute, sampling: Sampling) -> Self:
        """Count the rows of this attribute."""
        clean = sampling.count_rows(attribute.clean_rows)
        private = sampling.count_rows(attribute.private_rows)
        estimated = sampling.count_rows(attribute.estimated_rows)
        unknown = sampling.count_rows() - clean - private - estimated
        return cls(clean=clean, private=private, unknown=unknown, estimated=estimated)

    @property
    def total(self) -> int:
        """The number of rows of all kinds."""
        return self.clean + self.private + self.unknown + self.estimated


class Column(BaseModel):
    """One column of the uploaded file, and the part that it plays."""

    name: str
    type: Literal["number", "category"]
    role: Role
    reason: str | None = None
    """Why an excluded column was left out."""


def not_a_feature(name: str, reason: str) -> str:
    """Return the warning that tells the user why a column was excluded."""
    return f"Column {quote(name)} is not a feature. {reason}"


def is_about_unused_column(warning: str) -> bool:
    """Return whether `not_a_feature` wrote this warning. A page lists those separately."""
    return warning.startswith("Column ") and " is not a feature. " in warning


class GroupShare(BaseModel):
    """The share of the people who are in one group."""

    name: str
    share: float | None
    """The noise is removed. It is null for fewer than 5 people, or an estimate outside 0 to 1."""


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
    """The epsilon that all the known draws for these rows have spent together."""


class Summary(BaseModel):
    """What preparing an upload found, and what later jobs need in order to read its rows.

    The defaults and aliases open summaries of release 0.1.0, in which each row is a person.
    """

    rows: int
    """The number of rows in the file."""
    people: int = Field(default_factory=lambda fields: fields["rows"])
    clusters: int | None = None
    labelled_people: int = Field(validation_alias=AliasChoices("labelled_people", "labelled_rows"))
    counts: Counts
    columns: list[Column]
    groups: list[GroupShare]
    warnings: list[str]
    findings: list[Finding] = []
    """The notes on what was done with the table, each with the choices that undo it."""
    outcome: Outcome | None
    """What the label measures. It is None for a dataset with no label."""
    label_values: LabelValues | None = None
    unknown_values: dict[str, list[str]] = {}
    """For each sensitive column, the values that were read as no answer."""
    person_is_guessed: bool = False
    """Whether the column that identifies people was found, and not named by the user."""
    sensitive: list[SensitiveColumn]
    proxied_column: str | None = None
    """The sensitive column whose groups have probabilities."""
    disclosure: Disclosure
    """How the clean rows came to be clean: by people's own choice, or at random."""
    rules: dict[str, Rule]
    """How each stored column was read."""
    identifiers: list[str] = []
    """The stored columns that identify rows, and so are no features."""
    exposure: Exposure | None = None
    """It is measured in `raw` and `randomized` mode only."""
    draws: dict[str, Draw] = {}
    """In `raw` mode, the randomization that gave each sensitive column its answers."""
    digests: dict[str, str] = {}
    """In `raw` mode, a digest of each numeric column, to recognise these rows if they return."""
    same_rows_as: list[str] = []
    """The ids of earlier datasets with the same rows. They share one ledger of privacy budgets."""
    assumed_marks: list[str] | None = None
    """The columns whose decimal mark nothing in the file shows. Null for table format 1, which
    also keeps no text of the cells of numbers and dates."""

    def class_outcome(self) -> ClassOutcome | None:
        """Return the label's two classes, or None if there is no label.

        Work that compares yes/no decisions with the label calls this, and so refuses an amount.
        """
        if isinstance(self.outcome, AmountOutcome):
            raise InputError(
                f"The label {quote(self.outcome.name)} is an amount, and this job needs a label "
                "with two classes."
            )
        return self.outcome

    def named(self, role: Role) -> list[str]:
        """Return the names of the columns that have this role."""
        return [column.name for column in self.columns if column.role == role]

    def find_stored(self, name: str, field: str, advice: str = "") -> str:
        """Return the dataset's spelling of a column whose cells a job needs.

        If they were not stored, refuse the request's `field`, with the reason and any `advice`.
        """
        columns = {column.name: column for column in self.columns}
        column = columns[find_column(name, columns, field)]
        if column.name not in self.rules:
            if column.reason:
                why = f"{column.reason} {advice}".strip()
            else:
                why = f"It is the dataset's {column.role} column."
            raise InputError(f"{field}: column {quote(column.name)} cannot be used here. {why}")
        return column.name

    def find_non_identifier(self, name: str, field: str) -> str:
        """Return what `find_stored` does, but refuse a column that identifies rows."""
        stored = self.find_stored(name, field)
        if stored in self.identifiers:
            raise InputError(f"{field}: {quote(stored)} is an identifier.")
        return stored

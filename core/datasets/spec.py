"""The fields of an upload: what a user says about their table (datasets.md, "Fields").

The *attribute* is what people are compared by, such as sex or race, and *sensitive* columns hold
it. A row is *clean* if its true attribute may be used, and *private* if it is randomized.
"""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_core import from_json

from core.fields import Epsilon, Fraction, Name, Names, OneOrMore, Seed, Strict, at_most, storable
from core.privacy.subset_selection import Mechanism
from core.tables.cells import DecimalMark, fold, value_key

T = TypeVar("T")
DEFAULT_CLEAN_RATIO = 0.2
"""The share of rows that stay clean in `simulate` mode, as in the FairSP paper's experiments."""
NO_COLUMN = "none"
"""The value of `person_column` or `count_column` that says there is no such column."""


def _parse_json(value: Any) -> Any:
    """Parse a field that a form sent as JSON text. Any other value passes through."""
    return from_json(value) if isinstance(value, str) else value


Mode = Literal["randomized", "raw", "clean", "simulate"]
"""What the file holds of the attribute. `DatasetSpec.mode` describes each choice."""
JsonText = BeforeValidator(_parse_json, json_schema_input_type=str)
"""Marks a field that may be given as JSON text, since a form cannot nest values."""
FewNames = Annotated[list[Name], at_most(6)]
"""A short list of column names, no longer than the limit on sensitive columns."""
Pools = Annotated[dict[Name, Names], at_most(1_000)]
"""The groups to merge in one column: each new group's name, with the values that go into it."""
Cuts = Annotated[
    list[float], Field(min_length=1), at_most(63), AfterValidator(lambda cuts: sorted(set(cuts)))
]
"""The points at which a numeric attribute is cut into bands, sorted and without repeats."""


class DatasetSpec(Strict):
    """How to read an uploaded table: the roles of its columns, and the privacy of its attribute."""

    mode: Mode
    """`randomized`: the values are already randomized. `raw`: true values, which the service
    randomizes once and then erases. `clean`: true values that may be used as they are.
    `simulate`: true values of public data, kept to score against."""
    sensitive: FewNames = []
    """The attribute column. Repeat it for intersections. Required, unless there are
    `probability_columns`."""
    label: Name | None = None
    """The outcome column. Without it, the dataset can be audited for selection rates only."""
    positive_label: OneOrMore = []
    """The value that counts as positive. Not needed for 0/1, true/false and yes/no. Repeat it for
    several. Every other value is then negative."""
    ignore_label: Names = []
    """Outcomes that count as no label, such as a withdrawn application."""
    favorable_label: Name | None = None
    """The outcome that people want. Left out, an impact ratio is judged both ways."""
    epsilon: Annotated[list[Epsilon], at_most(6)] = []
    """The local privacy budget: one for every sensitive column, or one each."""
    mechanism: Mechanism = "per_column"
    """`joint` randomizes all the sensitive columns as one value. `epsilon` is then the total."""
    probability_columns: Annotated[dict[Name, Name], at_most(1_000), JsonText] = Field(
        {}, examples=[""]
    )
    """JSON, the column that holds each group's probability, such as from names and addresses:
    `{"White": "p_white", "Black": "p_black"}`."""
    clean_column: FewNames = []
    """A yes/no column that marks rows whose attribute is true and may be used as it is."""
    clean_ratio: Fraction | None = None
    """In `simulate` mode, the share of rows drawn to stay clean. Default 0.2."""
    disclosure: Literal["self_selected", "random"] = "self_selected"
    """How the rows of `clean_column` came to be clean. `random` gives tighter intervals."""
    groups: Annotated[dict[Name, Names], at_most(6), JsonText] = Field({}, examples=[""])
    """JSON, each sensitive column's possible values: `{"sex": ["F", "M"]}`."""
    merge_groups: Annotated[dict[Name, Pools], at_most(6), JsonText] = Field({}, examples=[""])
    """JSON, to pool groups: `{"race": {"Rest": ["Asian", "Other"]}}`."""
    bands: Annotated[dict[Name, Cuts], at_most(6), JsonText] = Field({}, examples=[""])
    """JSON, cut points for a numeric attribute: `{"age": [40]}` gives under 40, and 40 or over."""
    unknown_values: Names = []
    """Values of a sensitive column that mean "no answer", beyond the usual words."""
    weight_column: Name | None = None
    """Each row's sampling weight."""
    count_column: Name | None = None
    """How many identical people a row stands for. `none` says that each row is one person."""
    outcome_count_column: Name | None = None
    """Beside `count_column`: how many of a row's people had an outcome, such as `admitted`. The
    column is then read as `yes` for those people, and `no` for the rest."""
    person_column: Name | None = None
    """Rows with one value here are one person. Left out, it is looked for. `none` stops that."""
    cluster_column: FewNames = []
    """Rows with one value here were sampled together. Repeat it for a combination, such as stratum
    and unit."""
    exclude: Names = []
    """Columns to leave out of the features."""
    include: Names = []
    """Columns, or values of a sensitive column, to keep even if FairSP would leave them out. To
    set aside one finding alone, use `waive`."""
    categorical: Names = []
    """Columns to treat as categories, whatever they look like."""
    numeric: Names = []
    """Columns to treat as numbers, whatever they look like."""
    missing_values: Annotated[dict[Name, Names], at_most(2_000), JsonText] = Field(
        {}, examples=[""]
    )
    """JSON, the values that stand for nothing in each column: `{"score": [0, 9999]}`."""
    waive: Names = []
    """Findings to set aside, each as `CODE:COLUMN`. A finding's choices give the entry to add."""
    column_names: Annotated[str, AfterValidator(storable)] | None = None
    """Comma-separated names, for a file with no header."""
    decimal: DecimalMark | None = None
    """The decimal mark, for a file that does not show what `1,234` means."""
    day_first: bool | None = None
    """For a file that does not show what `01/02/2024` means."""
    name: Name | None = None
    file_name: Name | None = None
    """Default: the name that the file came with."""
    like: Name | None = None
    """The id of a dataset or a monitor. Its fields are this upload's defaults."""
    seed: Seed | None = None
    """In `simulate` mode, makes the randomization repeatable."""
    redraw: bool = False
    """In `raw` mode, randomize again rows that an earlier dataset holds. The privacy loss of the
    two answers adds up."""
    model_budget: float | None = Field(None, gt=0)
    """The most privacy loss (`model_epsilon`) that differentially private models (`dp_margin`) may
    spend on this dataset in all."""
    expires_in: float | None = Field(None, gt=0, le=100 * 365 * 86_400)
    """Seconds after which the dataset's rows are erased."""

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        """Run `check_fields`, which a subclass may override, once each field is valid by itself."""
        self.check_fields()
        return self

    def check_fields(self) -> None:
        """Refuse fields that are missing or contradict each other, naming every fault at once."""
        if faults := [*self._attribute_faults(), *self._mode_faults(), *self._column_faults()]:
            raise ValueError("; ".join(faults))

    def _attribute_faults(self) -> Iterator[str]:
        """Yield a message for each fault in the fields that say where the attribute is."""
        if not self.sensitive and not self.probability_columns:
            yield "sensitive is required: name the column that holds the attribute"
        if not self.sensitive and self.probability_columns and self.mode != "clean":
            yield (
                "with probability_columns and no sensitive column there is nothing to randomize: "
                "use clean mode"
            )
        if len(self.probability_columns) == 1:
            yield "probability_columns needs a column for each of two groups or more"

    def _mode_faults(self) -> Iterator[str]:
        """Yield a message for each privacy field that does not suit the mode or mechanism."""
        if self.mode == "clean" and self.is_joint:
            yield "clean mode randomizes nothing, so it takes no mechanism"
        if self.is_joint and len(self.epsilon) > 1:
            yield "with mechanism joint, give epsilon once: it is the total"
        if self.mode != "clean" and not self.epsilon:
            yield f"epsilon is required in {self.mode} mode"
        if self.mode == "clean" and (self.epsilon or self.clean_column):
            yield (
                "clean mode takes no epsilon or clean_column: leave them out, or use raw mode if "
                "the values are to be randomized"
            )
        if self.seed is not None and self.mode != "simulate":
            yield "seed is accepted in simulate mode only: privacy noise is never seeded"
        if self.clean_ratio is not None and self.mode != "simulate":
            yield "clean_ratio is accepted in simulate mode only: mark clean rows with clean_column"
        if self.redraw and self.mode != "raw":
            yield "redraw is accepted in raw mode only"
        if self.clean_ratio is not None and self.clean_column:
            yield "give clean_ratio or clean_column, not both"

    def _column_faults(self) -> Iterator[str]:
        """Yield a message for each list of the wrong length, and for a column with two roles."""
        columns = len(self.sensitive)
        if len(self.epsilon) not in (0, 1, columns):
            yield f"give epsilon once, or once for each of the {columns} sensitive columns"
        if len(self.clean_column) not in (0, 1, columns):
            yield f"give clean_column once, or once for each of the {columns} sensitive columns"
        if len(set(map(fold, self.named_columns))) < len(self.named_columns):
            yield (
                "label, sensitive, clean_column, weight_column, count_column, person_column, "
                "cluster_column and probability_columns must name different columns"
            )
        if set(map(fold, self.categorical)) & set(map(fold, self.numeric)):
            yield "categorical and numeric must name different columns"
        if self.outcome_count_column and not self.declared_count_column:
            yield "outcome_count_column needs count_column, the number of people that it is out of"

    @property
    def is_joint(self) -> bool:
        """Whether all the sensitive columns are randomized together, as one value."""
        return self.mechanism == "joint"

    @property
    def is_protected(self) -> bool:
        """Whether the private rows' true values must be kept out of storage."""
        return self.mode in ("raw", "randomized")

    @property
    def declared_person_column(self) -> str | None:
        """The person column that the user named, or None if they named none or said `none`."""
        return None if fold(self.person_column or "") == NO_COLUMN else self.person_column

    @property
    def declared_count_column(self) -> str | None:
        """The count column that the user named, or None if they named none or said `none`."""
        return None if fold(self.count_column or "") == NO_COLUMN else self.count_column

    @property
    def simulated_clean_ratio(self) -> float | None:
        """The share of rows that `simulate` draws to stay clean, or None if a column marks them."""
        if self.clean_column:
            return None
        return DEFAULT_CLEAN_RATIO if self.clean_ratio is None else self.clean_ratio

    def waives(self, code: str, subject: str) -> bool:
        """Return whether the user has set aside this kind of finding, for this column or value."""
        waived = (entry.partition(":") for entry in self.waive)
        subjects = [*self.include, *(text for kind, _, text in waived if kind.strip() == code)]
        return value_key(subject) in map(value_key, subjects)

    @property
    def named_columns(self) -> list[str]:
        """The names of the columns that the fields give a role.

        A column with two roles is listed twice. The exception is the person column, which may also
        be a cluster column.
        """
        person_and_clusters = dict.fromkeys([self.declared_person_column, *self.cluster_column])
        named = [self.label, *self.sensitive, *dict.fromkeys(self.clean_column)]
        named += self.probability_columns.values()
        return list(
            filter(
                None, [*named, self.weight_column, self.declared_count_column, *person_and_clusters]
            )
        )


def split_names(column_names: str | None) -> list[str]:
    """Split the comma-separated `column_names` field into a list."""
    return [name.strip() for name in column_names.split(",")] if column_names else []


def for_column(values: Sequence[T], index: int) -> T | None:
    """Return a field's value for the sensitive column at `index`, or None if the field is empty.

    The field holds either one value for all the columns, or one for each.
    """
    return values[index % len(values)] if values else None

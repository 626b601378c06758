"""What a user says about an uploaded table."""

from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_core import from_json

from core.fields import Epsilon, Fraction, Name, Names, OneOrMore, Seed, Strict, at_most, storable
from core.privacy.subset_selection import Mechanism
from core.tables.cells import DecimalMark, fold

T = TypeVar("T")
DEFAULT_CLEAN_RATIO = 0.2
"""The share in the FairSP paper's experiments."""
NO_PERSON_COLUMN = "none"


def _parse_json(value: Any) -> Any:
    return from_json(value) if isinstance(value, str) else value


Mode = Literal["randomized", "raw", "clean", "simulate"]
JsonText = BeforeValidator(_parse_json, json_schema_input_type=str)
FewNames = Annotated[list[Name], at_most(6)]
Pools = Annotated[dict[Name, Names], at_most(1_000)]
Cuts = Annotated[
    list[float], Field(min_length=1), at_most(63), AfterValidator(lambda cuts: sorted(set(cuts)))
]


class DatasetSpec(Strict):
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
    """How the rows of `clean_column` came to be clean."""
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
    """How many identical people a row stands for."""
    person_column: Name | None = None
    """Rows with one value here are one person. Left out, it is guessed. `none` stops that."""
    cluster_column: FewNames = []
    """Rows with one value here were sampled together. Repeat it for a combination, such as stratum
    and unit."""
    exclude: Names = []
    """Columns to leave out of the features."""
    include: Names = []
    """Columns, or values of a sensitive column, to keep although they would be left out."""
    categorical: Names = []
    """Columns to treat as categories, whatever they look like."""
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
    """In `raw` mode, randomize again rows that an earlier dataset holds, at more epsilon."""
    model_budget: float | None = Field(None, gt=0)
    """The most `model_epsilon` that `dp_margin` jobs may spend on this dataset in all."""
    expires_in: float | None = Field(None, gt=0, le=100 * 365 * 86_400)
    """Seconds after which the dataset's rows are erased."""

    @model_validator(mode="after")
    def _fields_agree(self) -> Self:
        self.check_fields()
        return self

    def check_fields(self) -> None:
        simulated = self.mode == "simulate"
        columns = len(self.sensitive)
        faults = {
            "sensitive is required: name the column that holds the attribute": (
                not columns and not self.probability_columns
            ),
            "with probability_columns and no sensitive column there is nothing to randomize: use "
            "clean mode": not columns and bool(self.probability_columns) and self.mode != "clean",
            "probability_columns needs a column for each of two groups or more": (
                len(self.probability_columns) == 1
            ),
            "clean mode randomizes nothing, so it takes no mechanism": (
                self.mode == "clean" and self.is_joint
            ),
            "with mechanism joint, give epsilon once: it is the total": (
                self.is_joint and len(self.epsilon) > 1
            ),
            f"epsilon is required in {self.mode} mode": self.mode != "clean" and not self.epsilon,
            "clean mode takes no epsilon or clean_column: leave them out, or use raw mode if the "
            "values are to be randomized": (
                self.mode == "clean" and bool(self.epsilon or self.clean_column)
            ),
            "seed is accepted in simulate mode only: privacy noise is never seeded": (
                self.seed is not None and not simulated
            ),
            "clean_ratio is accepted in simulate mode only: mark clean rows with clean_column": (
                self.clean_ratio is not None and not simulated
            ),
            "redraw is accepted in raw mode only": self.redraw and self.mode != "raw",
            "give clean_ratio or clean_column, not both": (
                self.clean_ratio is not None and bool(self.clean_column)
            ),
            f"give epsilon once, or once for each of the {columns} sensitive columns": (
                len(self.epsilon) not in (0, 1, columns)
            ),
            f"give clean_column once, or once for each of the {columns} sensitive columns": (
                len(self.clean_column) not in (0, 1, columns)
            ),
            "label, sensitive, clean_column, weight_column, count_column, person_column, "
            "cluster_column and probability_columns must name different columns": (
                len(set(map(fold, self.named_columns))) < len(self.named_columns)
            ),
        }
        if found := [fault for fault, holds in faults.items() if holds]:
            raise ValueError("; ".join(found))

    @property
    def is_joint(self) -> bool:
        return self.mechanism == "joint"

    @property
    def is_protected(self) -> bool:
        """The private rows' true values must not be stored."""
        return self.mode in ("raw", "randomized")

    @property
    def declared_person_column(self) -> str | None:
        return None if fold(self.person_column or "") == NO_PERSON_COLUMN else self.person_column

    @property
    def simulated_clean_ratio(self) -> float | None:
        """The share that `simulate` mode draws to stay clean. None if the file says which do."""
        if self.clean_column:
            return None
        return DEFAULT_CLEAN_RATIO if self.clean_ratio is None else self.clean_ratio

    def included_columns(self, names: Iterable[str]) -> list[str]:
        """The file's spelling of those entries of `include` that are columns."""
        wanted = set(map(fold, self.include))
        return [name for name in names if fold(name) in wanted]

    @property
    def named_columns(self) -> list[str]:
        """The columns that have a role. Only a person's may also be a cluster's."""
        together = dict.fromkeys([self.declared_person_column, *self.cluster_column])
        named = [self.label, *self.sensitive, *dict.fromkeys(self.clean_column)]
        named += self.probability_columns.values()
        return list(filter(None, [*named, self.weight_column, self.count_column, *together]))


def split_names(column_names: str | None) -> list[str]:
    return [name.strip() for name in column_names.split(",")] if column_names else []


def for_column(given: Sequence[T], place: int) -> T | None:
    """The value for one sensitive column, of a field that is given once or once for each."""
    return given[place % len(given)] if given else None

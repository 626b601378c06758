"""The report of a training job or an audit."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from core.datasets.outcome import Outcome
from core.datasets.spec import Mode
from core.datasets.summary import Column, Counts
from core.fairness.decisions import Estimator, Gaps, Group
from core.fairness.estimate import Estimate, Gap
from core.fairness.performance import Performance
from core.fairness.target import Constraint
from core.fairness.verdict import Judgement, Verdict
from core.fields import Documented
from core.methods.inference import Inference
from core.tables.writer import records_to_csv


class Breakdown(Documented):
    gaps: Gaps
    groups: list[Group]


class Baseline(Documented):
    """The same learner with no fairness term."""

    performance: Performance
    gaps: Gaps


class FrontierPoint(Documented):
    max_gap: float | None
    min_ratio: float | None
    accuracy: float | None
    f1: float | None
    gap: Gap
    lowest_impact_ratio: Gap
    chosen: bool
    """This point is the job's own model."""


class ColumnPrivacy(Documented):
    name: str
    epsilon: float | None
    flip_probability: float


class Privacy(Documented):
    mode: Mode
    epsilon: float | None
    """Summed over the sensitive columns."""
    flip_probability: float
    """The chance that a private row answers another group than its own."""
    columns: list[ColumnPrivacy]
    counts: Counts
    """Of the whole dataset."""
    measured_counts: Counts
    """Of the rows that this report measures."""
    estimator: Estimator
    statement: str
    inference: Inference | None = None


class Sampled(Documented):
    """The measured rows, where they are not independent people of equal weight."""

    people: int
    clusters: int | None
    weighted: bool
    design_effect: float | None
    """The selection rates' variance, over that from as many independent people of equal weight.
    A plan takes it."""


class Unknown(Documented):
    """The measured rows whose attribute is unknown. They enter no group's rate."""

    count: int
    selection_rate: Estimate


class DisclosedGroup(Documented):
    """A group's disclosed rows alone. A cell of fewer than 5 people is null."""

    name: str
    count: int | None
    selection_rate: Estimate
    impact_ratio: Estimate


class Run(Documented):
    """What is needed to repeat the job."""

    method: str
    settings: dict[str, Any]
    seed: int | None
    version: str
    dataset: dict[str, Any]
    """The upload's fields."""
    training_rows: int | None
    measured_rows: int
    columns_used: list[str]
    columns_left_out: list[Column]


class GroupMargins(Documented):
    """One group's held-out positives, under the noise-free twin."""

    name: str
    histogram: list[float] | None = None
    """The share with a margin in each of `margin_edges`' bins, with the noise removed."""
    bound_low: float | None = None
    bound_high: float | None = None
    """With probability 1 - alpha, the noise changes the true positive rate by no more."""
    predicted_change: float | None = None
    observed_change: float | None = None
    reason: str | None = None


class Deviation(Documented):
    """P(‖private coefficients - twin's‖ > lambda) ≤ alpha."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    alpha: float
    radius: float = Field(validation_alias="lambda", serialization_alias="lambda")
    source: str
    observed: float


class ModelPrivacy(Documented):
    model_epsilon: float
    delta: float
    neighbours: Literal["replace_one"] = "replace_one"
    public_schema: Literal["private", "observed", "declared"]
    statement: str
    noise: dict[str, float]
    true_positive_rate_gaps: dict[Literal["ordinary", "twin", "private"], Gap]
    deviation: Deviation
    margin_edges: list[float]
    groups: list[GroupMargins]


class Report(Breakdown):
    kind: Literal["train", "audit"]
    outcome: Outcome
    constraint: Constraint
    deserving_label: Literal["positive", "negative"] = "positive"
    """Equal opportunity compares the rows with this label."""
    performance: Performance
    one_class: bool
    """The model predicts nearly one class, which makes any gap small."""
    worse_than_constant: bool = False
    """The model does worse on the measured rows than one decision for everyone."""
    by_attribute: dict[str, Breakdown] | None
    naive_gaps: Gaps
    """Reading the randomized values as true: what other tools would print."""
    true_gaps: Gaps | None
    """On the kept truth, in simulate mode only."""
    lowest_impact_ratio: Gap
    lowest_opposite_ratio: Gap | None = None
    """With no `favorable_label`: the same, were the other outcome the favorable one."""
    verdict: Verdict | None
    judgement: Judgement | None
    unknown: Unknown
    disclosed: list[DisclosedGroup]
    privacy: Privacy
    sampling: Sampled | None = None
    run: Run
    assumptions: list[str] = []
    warnings: list[str]
    baseline: Baseline | None = None
    frontier: list[FrontierPoint] | None = None
    training: dict[str, Any] | None = None
    """What the method chose or estimated."""
    model_privacy: ModelPrivacy | None = None

    def to_csv(self) -> bytes:
        return records_to_csv(
            [
                {"group": group.name}
                | {
                    name if part == "value" else f"{name}_{part}": number
                    for name, estimate in group
                    if isinstance(estimate, Estimate)
                    for part, number in estimate.model_dump(exclude={"reason"}).items()
                }
                for group in self.groups
            ]
        )

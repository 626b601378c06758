"""The report of a training job or an audit."""

from typing import Any, Literal

from pydantic import ConfigDict, Field

from core.datasets.outcome import ClassOutcome
from core.datasets.spec import Mode
from core.datasets.summary import Column, Counts
from core.fairness.estimate import Estimate, Gap
from core.fairness.measures.decisions import Estimator, Gaps, Group
from core.fairness.measures.performance import Performance
from core.fairness.target import Constraint
from core.fairness.verdict.decide import Judgement, Verdict
from core.fields import Documented
from core.methods.auxiliary.inference import Inference
from core.privacy.subset_selection import Mechanism


class Breakdown(Documented):
    gaps: Gaps
    groups: list[Group]
    reference_group: str | None = None
    """The group that `difference`, `impact_ratio` and the rest are measured against."""


class Segment(Breakdown):
    rows: int
    verdict: Verdict | None
    judgement: Judgement | None


class Finding(Documented):
    """The comparison of two groups that the data supports best. It is of the favorable rate, or
    for scores alone of the mean score."""

    group: str
    """The one that fares worse."""
    against: str
    is_clear: bool
    """They differ, with every comparison that was made allowed for."""
    among: Literal["everyone", "positive", "negative"]
    """The label of the rows that were compared."""
    own: Estimate
    other: Estimate
    difference: Estimate
    ratio: Estimate
    largest_difference: float | None
    """The most that any two of the compared groups may differ by."""


class Cut(Documented):
    threshold: float
    impact_ratios: dict[str, Estimate]
    """By group, were the scores cut here."""


class Band(Documented):
    """The scores from `start` up to `end`, without it. Null is open."""

    start: float | None
    end: float | None
    positive_rates: dict[str, Estimate]
    """By group: its rate of the positive label."""


class ScoreSummary(Documented):
    median: float
    standard_deviation: float | None
    high_is_favorable: bool
    are_chances: bool
    """They lie from 0 to 1."""
    alone: bool
    """There are no decisions. Impact ratios are those of a cut at the median."""
    curve: list[Cut]
    calibration: list[Band]


class Driver(Documented):
    group: str
    feature: str
    """Or `(unexplained)`, for what a stand-in leaves, or `(other features)`."""
    contribution: Estimate
    """Its part of the group's `score_difference`, or with no scores of its `difference`."""


class Baseline(Documented):
    """The same learner with no fairness term."""

    performance: Performance
    gaps: Gaps


class FrontierPoint(Documented):
    max_gap: float | None
    min_ratio: float | None
    accuracy: float | None
    f1: float | None
    selection_rate: float | None = None
    gap: Gap
    lowest_impact_ratio: Gap
    chosen: bool
    """This point is the job's own model."""


class Standing(Documented):
    accuracy: Estimate
    auc: Estimate
    selection_rate: Estimate
    outcome_rate: Estimate
    """Among those who get the favorable decision, the rate of the favorable label."""
    gap: Estimate
    lowest_impact_ratio: Estimate


class Swap(Documented):
    """What the alternative changes for one group."""

    group: str
    count: Estimate
    swapped_in: Estimate
    """Its people who get the favorable decision from the alternative, and not from the champion."""
    swapped_out: Estimate
    champion_ratio: Estimate
    alternative_ratio: Estimate
    ratio_change: Estimate


class Comparison(Documented):
    champion: Standing
    alternative: Standing
    change: Standing
    """The alternative's minus the champion's, with paired intervals."""
    swaps: list[Swap]
    reference_group: str | None
    """The champion's, which the ratios in `swaps` are against."""
    rows: int
    """The held-out rows that the champion decided."""
    is_adjustment: bool
    """The champion's column is a feature of the alternative."""


class ColumnPrivacy(Documented):
    name: str
    epsilon: float | None
    flip_probability: float


class Privacy(Documented):
    mode: Mode
    epsilon: float | None
    """The total, over the sensitive columns."""
    mechanism: Mechanism = "per_column"
    flip_probability: float
    """The chance that a private row answers another group than its own, or a set without it."""
    columns: list[ColumnPrivacy]
    counts: Counts
    """Of the whole dataset."""
    measured_counts: Counts
    """Of the rows that this report measures."""
    estimator: Estimator
    statement: str
    inference: Inference | None = None


class WeightedGroup(Documented):
    name: str
    mean: Estimate
    """Its favorable rate, or for scores alone its mean score."""
    difference: Estimate
    """From the report's reference group."""


class Match(Documented):
    """One group's probability, against the answers of those who gave one."""

    name: str
    expected_share: float
    """Their mean probability."""
    share: Estimate
    stated_if_likeliest: float | None
    """The mean probability, among those for whom it is the likeliest group."""
    right_if_likeliest: Estimate
    """The share of those people who are in it."""


class ProbabilitySummary(Documented):
    column: str
    method: Literal["corrected", "regression"]
    """Of the report's own figures."""
    weighted: list[WeightedGroup]
    """The usual practice: a row with no answer counts towards each group by its probability."""
    weighted_gaps: Gaps
    matches: list[Match]
    strength: float | None
    """The share of the group's variance that the corrected probabilities explain. A plan
    takes it."""
    assumption_p_value: float | None
    assumption_fails: bool | None
    """Answering seems to depend on group and decision together. Null if that was not tested."""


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


class Category(Documented):
    """The disclosed rows of one group. With fewer than 5 people, it is null."""

    name: str
    applicants: int | None = None
    selected: int | None = None
    """Those with the favorable decision, or for scores alone on that side of the median."""
    rate: Estimate
    impact_ratio: Estimate


class CategoryTable(Documented):
    """A table of the `ll144` layout."""

    columns: list[str]
    categories: list[Category]
    unknown: int
    """The rows that did not disclose all of these columns."""
    randomized: int
    """Those of them that gave randomized answers."""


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
    finding: Finding | None = None
    outcome: ClassOutcome
    constraint: Constraint
    deserving_label: Literal["positive", "negative"] = "positive"
    """Equal opportunity compares the rows with this label."""
    performance: Performance
    one_class: bool
    """The model predicts nearly one class, which makes any gap small."""
    worse_than_constant: bool = False
    """The model does worse on the measured rows than one decision for everyone."""
    by_attribute: dict[str, Breakdown] | None
    segments: dict[str, Segment] | None = None
    """By value of `segment_column`. One of fewer than 5 people is not listed."""
    scores: ScoreSummary | None = None
    drivers: list[Driver] | None = None
    stand_in_explains: float | None = None
    """For the drivers of an outside prediction: the share of its variance that they explain."""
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
    categories: list[CategoryTable] = []
    privacy: Privacy
    probabilities: ProbabilitySummary | None = None
    sampling: Sampled | None = None
    run: Run
    assumptions: list[str] = []
    warnings: list[str]
    baseline: Baseline | None = None
    frontier: list[FrontierPoint] | None = None
    comparison: Comparison | None = None
    training: dict[str, Any] | None = None
    """What the method chose or estimated."""
    model_privacy: ModelPrivacy | None = None

"""The requests, stored settings and responses of monitors.

A monitor follows a model over *batches* of new rows. It raises an *alarm* if the model passes its
fairness *limit*, or if a batch differs much from the *reference* data, which is usually the
training data. The limit is on the *gap*, the highest group's rate minus the lowest's, or on the
*impact ratio*, one group's rate of the favorable decision over another's. The *constraint* says
which rates should match.
"""

import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from core.datasets.outcome import ClassOutcome, LabelValues
from core.fairness.estimate import Estimate, Gap
from core.fairness.target import Constraint, Measure, Target
from core.fairness.verdict.decide import Verdict
from core.fields import Documented, Name, Names, Scores, Strict
from core.findings import Finding
from core.predictions.direction import Trend


class MonitorRequest(Target):
    """A request to monitor the model or predictions of a job.

    The constraint and the limit are the job's, unless they are given.
    """

    job_id: Name
    """The id of a training job or an audit, or `latest`."""
    name: Name | None = None
    window: int = Field(12, ge=1, le=1_000)
    """How many of the newest batches are pooled."""
    batches_per_person: int = Field(1, ge=1, le=1_000)
    """How many batches one person is usually in. Each batch then counts for that much less."""
    ignore_drift: Names = []
    """Features that are meant to change. They raise no alarm."""


class BatchRequest(Strict):
    """A request to add a dataset to a monitor as a batch."""

    dataset_id: Name
    """A dataset's id, or `latest`."""
    name: Name | None = None
    date: datetime.date | None = None
    """The day that the batch is about, if it arrives late. Default: today."""
    no_score_values: Scores = []
    """Values that stand for no score in this batch. Default: those of the monitored audit."""
    real_score_values: Scores = []
    """Far values that are real scores in this batch. Default: those of the monitored audit."""

    @property
    def answers(self) -> dict[str, Any]:
        """The fields of the batch's audit that the request sets, in answer to a question."""
        fields = self.model_dump(include={"no_score_values", "real_score_values"})
        return {name: values for name, values in fields.items() if values}


class Definition(BaseModel):
    """A monitor's stored settings, from the request that made it and the job that it follows."""

    audit: dict[str, Any]
    """The fields of the request that audits each batch, apart from its dataset."""
    upload: dict[str, Any]
    """The fields that the job's dataset was uploaded with."""
    outcome: ClassOutcome
    """The positive and negative labels, and which of them is favorable."""
    label_values: LabelValues | None
    """Which values of the job's label column count as positive, and which as negative."""
    reference_group: str | None
    """The group that the others are measured against, if the job named one."""
    window: int
    """How many of the newest batches are pooled."""
    batches_per_person: int
    """How many batches one person is usually in."""
    ignore_drift: list[str]
    """The features whose drift raises no alarm."""
    trend: Trend = "rises"
    """How an audited column moved with the label in the job. Every batch is read by it."""
    knows_favorable: bool = True
    """Whether it is known which decision people want. If not, `outcome` has a stand-in."""
    both_ways: bool = False
    """Whether the limit rests on a direction that is unknown, and so is tested both ways round."""

    @property
    def target(self) -> Target:
        """The constraint and the limit that each batch is audited against."""
        return Target(
            **{name: value for name, value in self.audit.items() if name in Target.model_fields}
        )


class GroupRate(Documented):
    """One group's rate of the favorable decision."""

    name: str
    rate: Estimate
    """The rate among the rows that the constraint is about. For equalized odds, it is among those
    with a positive label."""


class Drift(Documented):
    """How one feature of a batch differs from the reference data."""

    feature: str
    stability_index: float | None
    """The population stability index. Under 0.1 is usually called stable. Null for dates."""
    missing_share: float
    """The share of the batch in which the feature is blank."""
    unseen_share: float
    """The share with a category that the reference lacks, or a number outside its range."""
    alarm: bool
    """Whether the change is large and certain enough to raise an alarm."""


class Fault(BaseModel):
    """A change from the reference data that raises an alarm."""

    kind: Literal["drift", "selection_rate", "accuracy", "unknown_attribute"]
    """What changed: a feature, or one of three overall shares. `unknown_attribute` is the share of
    rows whose group is unknown."""
    feature: str | None = None
    """The feature that changed, if the kind is `drift`."""
    message: str


class Figures(Documented):
    """What was measured in one batch."""

    rows: int
    gap: Gap
    lowest_impact_ratio: Gap
    verdict: Verdict | None = None
    """Whether this batch alone keeps to the limit. Over many batches some are `not_met` by chance,
    so go by the alarms."""
    groups: list[GroupRate] = []
    selection_rate: float | None = None
    """The share of decisions that are positive."""
    accuracy: float | None = None
    drift: list[Drift] = []
    """The drift of the features that moved most, up to 50 of them."""


class BatchView(Figures):
    """A measured batch, with its figures."""

    id: str
    name: str
    date: datetime.date
    dataset_id: str
    job_id: str
    """The job that audited the batch."""
    alarm: bool
    """Whether its data changed, or the evidence against the limit stood above the alarm's level."""
    error: str | None = None
    """Why the batch could not be audited, in which case it has only its drift."""
    findings: list[Finding] = []
    """The questions that stopped its audit, if any did."""


class UnfinishedBatch(Documented):
    """A batch whose audit is yet to finish, or has failed or been cancelled."""

    id: str
    name: str
    job_id: str
    status: Literal["queued", "running", "failed", "cancelled"]
    error: str | None
    findings: list[Finding] = []
    """The questions that stopped its audit, if any did."""


class Alarm(Documented):
    """A warning that the model has passed its limit, or that its data has changed."""

    kind: Literal["limit", "drift", "selection_rate", "accuracy", "unknown_attribute"]
    status: Literal["open", "acknowledged", "closed"]
    """`acknowledged` once it is marked as seen, and `closed` once the monitor is restarted."""
    message: str
    batch: str
    """The name of the batch that raised it."""
    batch_id: str
    began: str
    """The name of the batch where the evidence began."""
    group: str | None = None
    """The group that is past the limit, if the kind is `limit`."""
    against: str | None = None
    """The group that `group` is measured against."""
    feature: str | None = None
    """The feature that changed, if the kind is `drift`."""


class Pooled(Documented):
    """The figures of the newest batches taken together."""

    batches: int
    """How many batches were pooled."""
    gap: Gap
    lowest_impact_ratio: Gap
    groups: list[GroupRate]


class Standing(Documented):
    """A monitor's present state: its limit, its alarms and its pooled figures."""

    state: Literal["ok", "alarm"]
    """`ok` means that there is no alarm. It does not show that the limit is met."""
    constraint: Constraint
    measure: Measure | None
    """What the limit is on. Null if there is no limit."""
    limit: float | None
    """The largest gap, or the lowest impact ratio, that is allowed."""
    reference_group: str | None
    decision: Literal["favorable", "positive", "negative"] = "favorable"
    """The decision whose rates are shown. It is `favorable` if it is known which people want."""
    evidence: float
    """The evidence against the limit, as a share of the level that raises an alarm, up to 1."""
    alarms: list[Alarm]
    """Every alarm, the newest first."""
    pooled: Pooled | None
    batch_count: int
    batches_since_restart: int
    last_batch_at: datetime.datetime | None
    warnings: list[str]


class MonitorSummary(Standing):
    """A monitor and its state, without its batches."""

    id: str
    name: str | None
    job_id: str
    """The training job or audit that the monitor follows."""
    created_at: datetime.datetime
    report_url: str | None = None
    """A link that opens the monitor's page with no key, for a few minutes."""


class MonitorView(MonitorSummary):
    """A monitor and its state, with its batches."""

    batches: list[BatchView]
    """The measured batches by date, oldest first."""
    unfinished: list[UnfinishedBatch]
    """The batches that wait for a worker, or gave no audit. They count for nothing."""

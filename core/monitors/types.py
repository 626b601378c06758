"""What a monitor is asked for, what it keeps of each batch, and what it shows."""

import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from core.datasets.outcome import ClassOutcome, LabelValues
from core.fairness.estimate import Estimate, Gap
from core.fairness.target import Constraint, Measure, Target
from core.fairness.verdict.decide import Verdict
from core.fields import Documented, Name, Names, Strict


class MonitorRequest(Target):
    """The constraint and the limit are the job's, unless they are given."""

    job_id: Name
    """A training job or an audit, or `latest`."""
    name: Name | None = None
    window: int = Field(12, ge=1, le=1_000)
    """How many of the newest batches are pooled."""
    batches_per_person: int = Field(1, ge=1, le=1_000)
    """How many batches one person is usually in. Each batch then counts for that much less."""
    ignore_drift: Names = []
    """Features that are meant to change. They raise no alarm."""


class BatchRequest(Strict):
    dataset_id: Name
    """A dataset's id, or `latest`."""
    name: Name | None = None
    date: datetime.date | None = None
    """The day that the batch is about, if it arrives late. Default: today."""


class Definition(BaseModel):
    """What a monitor took from its job."""

    audit: dict[str, Any]
    """The request that audits each batch, but for its dataset."""
    upload: dict[str, Any]
    """The fields of the job's dataset."""
    outcome: ClassOutcome
    label_values: LabelValues | None
    reference_group: str | None
    """If the job named one."""
    window: int
    batches_per_person: int
    ignore_drift: list[str]

    @property
    def target(self) -> Target:
        return Target(**{k: v for k, v in self.audit.items() if k in Target.model_fields})


class GroupRate(Documented):
    name: str
    rate: Estimate
    """Of the favorable decision, among the rows that the constraint is about. For equalized odds,
    among those with a positive label."""


class Drift(Documented):
    feature: str
    stability_index: float | None
    """The population stability index. Under 0.1 is usually called stable. Null for dates."""
    missing_share: float
    unseen_share: float
    """Of categories that the reference lacks, or numbers outside its range."""
    alarm: bool


class Fault(BaseModel):
    """A change from the reference that raises an alarm."""

    kind: Literal["drift", "selection_rate", "accuracy", "unknown_attribute"]
    feature: str | None = None
    message: str


class Figures(Documented):
    rows: int
    gap: Gap
    lowest_impact_ratio: Gap
    verdict: Verdict | None = None
    """Of this batch alone. Over many batches some are `not_met` by chance, so go by the alarms."""
    groups: list[GroupRate] = []
    selection_rate: float | None = None
    accuracy: float | None = None
    drift: list[Drift] = []
    """The 50 features that moved most, at most."""


class BatchView(Figures):
    id: str
    name: str
    date: datetime.date
    dataset_id: str
    job_id: str
    alarm: bool
    """Its feed changed, or the evidence against the limit stood above the alarm's level."""
    error: str | None = None
    """Why it has only its drift."""


class UnfinishedBatch(Documented):
    id: str
    name: str
    job_id: str
    status: Literal["queued", "running", "failed", "cancelled"]
    error: str | None


class Alarm(Documented):
    kind: Literal["limit", "drift", "selection_rate", "accuracy", "unknown_attribute"]
    status: Literal["open", "acknowledged", "closed"]
    message: str
    batch: str
    """The name of the batch that raised it."""
    batch_id: str
    began: str
    """The name of the batch where the evidence began."""
    group: str | None = None
    against: str | None = None
    feature: str | None = None


class Pooled(Documented):
    """The newest batches together."""

    batches: int
    gap: Gap
    lowest_impact_ratio: Gap
    groups: list[GroupRate]


class Standing(Documented):
    state: Literal["ok", "alarm"]
    """`ok` means that there is no alarm. It does not show that the limit is met."""
    constraint: Constraint
    measure: Measure | None
    limit: float | None
    reference_group: str | None
    evidence: float
    """Against the limit, as a share of the level that raises an alarm. It stops at 1."""
    alarms: list[Alarm]
    """Newest first."""
    pooled: Pooled | None
    batch_count: int
    batches_since_restart: int
    last_batch_at: datetime.datetime | None
    warnings: list[str]


class MonitorSummary(Standing):
    id: str
    name: str | None
    job_id: str
    created_at: datetime.datetime
    report_url: str | None = None
    """Opens its page with no key, for a few minutes."""


class MonitorView(MonitorSummary):
    batches: list[BatchView]
    """By date, oldest first."""
    unfinished: list[UnfinishedBatch]
    """Those that wait for a worker, or gave no audit. They count for nothing."""

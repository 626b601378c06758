"""Datasets and jobs as the API shows them."""

from datetime import datetime
from typing import Any, Literal, Self

from sqlalchemy.orm import Session

from app.api.links import report_link
from app.api.routing import Call
from core.datasets.outcome import LabelValues
from core.datasets.spec import Mode
from core.datasets.summary import Column, Counts, Exposure, GroupShare, Summary
from core.fairness.estimate import Gap
from core.fairness.verdict.decide import Verdict
from core.fields import Documented
from core.store import records
from core.store.models import ACTIVE, DatasetRecord, Job, Kind, Status

_SUMMARY_FIELDS = (
    "rows",
    "people",
    "clusters",
    "counts",
    "columns",
    "groups",
    "label_values",
    "unknown_values",
    "exposure",
    "warnings",
)


def dataset_name(spec: dict[str, Any]) -> str | None:
    name: str | None = spec.get("name") or spec.get("file_name")
    return name


class Ledger(Documented):
    """What the dataset's `dp_margin` jobs have spent, with those of any `raw` dataset that holds
    the same rows. Failed and cancelled jobs count."""

    model_budget: float | None
    epsilon_spent: float
    delta_spent: float
    jobs: int


class DatasetView(Documented):
    id: str
    name: str | None
    file_name: str | None
    status: Literal["pending", "ready", "failed"]
    error: str | None
    mode: Mode
    created_at: datetime
    expires_at: datetime | None
    rows: int | None = None
    people: int | None = None
    """The rows, unless `person_column` or `count_column` says otherwise."""
    clusters: int | None = None
    counts: Counts | None = None
    columns: list[Column] = []
    groups: list[GroupShare] = []
    label_values: LabelValues | None = None
    favorable_label: str | None = None
    unknown_values: dict[str, list[str]] = {}
    """By sensitive column: the values that were read as no answer."""
    exposure: Exposure | None = None
    """In `raw` and `randomized` mode."""
    warnings: list[str] = []
    ledger: Ledger

    @property
    def has_ended(self) -> bool:
        return self.status != "pending"

    @classmethod
    def of(cls, record: DatasetRecord) -> Self:
        job, spec = record.job, record.spec
        summary = Summary.model_validate(record.summary) if record.summary else None
        return cls(
            id=job.id,
            name=spec.get("name"),
            file_name=spec.get("file_name"),
            status="pending" if job.status in ACTIVE else "ready" if summary else "failed",
            error=job.error,
            mode=spec["mode"],
            favorable_label=spec.get("favorable_label"),
            created_at=job.created_at,
            expires_at=record.expires_at,
            ledger=Ledger(
                model_budget=record.model_budget,
                epsilon_spent=record.spent_epsilon,
                delta_spent=record.spent_delta,
                jobs=record.charged_jobs,
            ),
            **{name: getattr(summary, name) for name in _SUMMARY_FIELDS} if summary else {},
        )


class Progress(Documented):
    stage: str
    fraction: float


class JobView(Documented):
    id: str
    name: str | None
    kind: Literal["train", "audit", "experiment"]
    status: Status
    progress: Progress
    error: str | None
    dataset_id: str
    dataset_name: str | None
    """Or the name of its file."""
    method: str | None
    gap: Gap | None
    """Of its constraint, once it has a report."""
    verdict: Verdict | None
    request: dict[str, Any]
    attempts: int
    runs: dict[str, int] | None
    """For an experiment, its runs by status."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    report_url: str | None
    """Opens the HTML report with no key, for a few minutes. Read the job again for a new one."""

    @property
    def has_ended(self) -> bool:
        return self.status not in ACTIVE

    @classmethod
    def of(cls, session: Session, call: Call, job: Job) -> Self:
        status, progress, runs = job.status, Progress(stage=job.stage, fraction=job.fraction), None
        if job.kind == Kind.EXPERIMENT:
            runs = records.count_runs(session, job.id)
            total = sum(runs.values())
            ended = total - sum(runs.get(active, 0) for active in ACTIVE)
            if status in ACTIVE and runs.get(Status.QUEUED) != total:
                status = Status.RUNNING
                progress = Progress(stage=f"{ended} of {total} runs", fraction=ended / (total + 1))
        found = records.read_headline(session, job)
        return cls.model_validate(
            {
                "dataset_name": dataset_name(found.upload or {}),
                "gap": found.gaps[found.constraint] if found.gaps else None,
                "verdict": found.verdict,
                **{name: getattr(job, name) for name in cls.model_fields if hasattr(Job, name)},
                "status": status,
                "progress": progress,
                "name": job.request.get("name"),
                "method": job.request.get("method"),
                "attempts": job.attempt,
                "runs": runs,
                "report_url": report_link(call, job.id) if status == Status.SUCCEEDED else None,
            }
        )

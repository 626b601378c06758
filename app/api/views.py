"""The responses that describe a dataset or a job, and how each is built from the database.

The docstrings of these models and their fields appear in Swagger UI.

The *sensitive attribute* is what people are compared by, such as sex, and its values are *groups*.
A *randomized* value has had random noise added for privacy.
"""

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
from core.findings import Finding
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
"""The fields that a `DatasetView` copies from the dataset's summary, once it is ready."""


def dataset_name(spec: dict[str, Any]) -> str | None:
    """Return a dataset's name from its upload's fields, or failing that the name of its file."""
    name: str | None = spec.get("name") or spec.get("file_name")
    return name


class Ledger(Documented):
    """The privacy that the dataset's `dp_margin` training jobs have spent.

    It includes the jobs of any `raw` dataset that holds the same rows. Failed and cancelled jobs
    count.
    """

    model_budget: float | None
    """The most epsilon that the jobs may spend together. Null if there is no limit."""
    epsilon_spent: float
    delta_spent: float
    jobs: int
    """How many jobs have been charged."""


class DatasetView(Documented):
    """An uploaded table. The fields that describe its content are filled in once it is `ready`."""

    id: str
    name: str | None
    file_name: str | None
    status: Literal["pending", "ready", "failed"]
    error: str | None
    """Why the upload failed, if it did."""
    findings: list[Finding]
    """The notes on what was done with the table. If the upload stopped to ask, they hold its
    questions: upload again with the `fields` of one choice for each."""
    mode: Mode
    """Whether the upload's sensitive values were true or randomized, and what was done to them."""
    created_at: datetime
    expires_at: datetime | None
    """When the dataset will be erased. Null if it is kept until you delete it."""
    rows: int | None = None
    people: int | None = None
    """How many people the table holds. It equals `rows`, unless `person_column` or `count_column`
    says otherwise."""
    clusters: int | None = None
    """How many clusters, such as households, the rows were sampled in."""
    counts: Counts | None = None
    """How many rows have a true value of the sensitive attribute, a randomized one, or none."""
    columns: list[Column] = []
    groups: list[GroupShare] = []
    """The groups that the sensitive attribute divides people into, with their shares."""
    label_values: LabelValues | None = None
    """Which values of the label column count as positive, and which as negative."""
    favorable_label: str | None = None
    """The label of the outcome that people want, if the upload names it."""
    unknown_values: dict[str, list[str]] = {}
    """For each sensitive column, the values that were read as no answer."""
    exposure: Exposure | None = None
    """How well the other columns reveal people's groups. Given in `raw` and `randomized` mode."""
    warnings: list[str] = []
    ledger: Ledger

    @property
    def has_ended(self) -> bool:
        """Whether reading the upload has finished, with or without success."""
        return self.status != "pending"

    @classmethod
    def of(cls, record: DatasetRecord) -> Self:
        """Build the view of a stored dataset."""
        job = record.job
        spec = record.spec
        summary = Summary.model_validate(record.summary) if record.summary else None
        summary_fields = (
            {name: getattr(summary, name) for name in _SUMMARY_FIELDS} if summary else {}
        )
        return cls(
            id=job.id,
            name=spec.get("name"),
            file_name=spec.get("file_name"),
            status="pending" if job.status in ACTIVE else "ready" if summary else "failed",
            error=job.error,
            findings=[Finding.model_validate(finding) for finding in record.findings],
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
            **summary_fields,
        )


class Progress(Documented):
    """How far a job has got."""

    stage: str
    """A few words on what the job is doing."""
    fraction: float
    """The share of the work that is done, from 0 to 1."""


class JobView(Documented):
    """A training job, audit or experiment, with its state and its main result."""

    id: str
    name: str | None
    kind: Literal["train", "audit", "experiment"]
    status: Status
    progress: Progress
    error: str | None
    """Why the job failed, if it did."""
    findings: list[Finding]
    """Its report's notes. If the job stopped to ask, they hold its questions: send the request
    again with the `fields` of one choice for each."""
    dataset_id: str
    dataset_name: str | None
    """The name of its dataset, or failing that of the dataset's file."""
    method: str | None
    """The training method, for a training job."""
    gap: Gap | None
    """The highest group's rate minus the lowest's, for the rates that the job's `constraint` says
    should match. Null until it has a report."""
    verdict: Verdict | None
    """Whether the model keeps to its fairness limit. Null without a limit or a report."""
    request: dict[str, Any]
    """The request that started the job, as it was stored."""
    attempts: int
    """How many times a worker has started the job."""
    runs: dict[str, int] | None
    """For an experiment, how many of its runs have each status."""
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    report_url: str | None
    """A link that opens the HTML report with no key, for a few minutes. Read the job again for a
    new one."""

    @property
    def has_ended(self) -> bool:
        """Whether the job has succeeded, failed or been cancelled."""
        return self.status not in ACTIVE

    @classmethod
    def of(cls, session: Session, call: Call, job: Job) -> Self:
        """Build the view of a stored job, with a new link to its report if it has one."""
        status = job.status
        progress = Progress(stage=job.stage, fraction=job.fraction)
        runs = None
        if job.kind == Kind.EXPERIMENT:
            runs = records.count_runs(session, job.id)
            total = sum(runs.values())
            ended = total - sum(runs.get(active, 0) for active in ACTIVE)
            # An experiment's row stays queued while its runs work, but users see it as running.
            if status in ACTIVE and runs.get(Status.QUEUED) != total:
                status = Status.RUNNING
                progress = Progress(stage=f"{ended} of {total} runs", fraction=ended / (total + 1))
        headline = records.read_headline(session, job)
        return cls.model_validate(
            {
                "dataset_name": dataset_name(headline.upload or {}),
                "gap": headline.gaps[headline.constraint] if headline.gaps else None,
                "verdict": headline.verdict,
                "findings": headline.findings or [],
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

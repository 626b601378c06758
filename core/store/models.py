"""The database's tables, as SQLAlchemy models.

A project is a tenant: it owns keys, jobs and monitors. Every kind of background work is a row of
`jobs`, including the reading of an upload. A worker claims a job to run it, and each claim starts
an attempt. A monitor follows a model over batches of new rows, and raises alarms if it treats
groups of people unequally, or if the features *drift*: change from those of a reference dataset.

An experiment is a grid of training settings, and each of its runs is a job too.
"""

import secrets
import time
from datetime import UTC, date, datetime
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    ColumnElement,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    MetaData,
    Text,
    TypeDecorator,
    and_,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from core.store.database import Clock

Json = dict[str, Any]
"""A JSON object, as a column stores it."""
ID_PATTERN = r"^[0-9a-f]{32}$"
"""The form of every id that `new_id` makes."""


class Status(StrEnum):
    """The state of a job. `succeeded`, `failed` and `cancelled` are final."""

    QUEUED = "queued"
    """Waiting for a worker. An experiment waits here until its runs have ended."""
    RUNNING = "running"
    """Claimed by a worker, which writes a heartbeat."""
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Kind(StrEnum):
    """The kind of work that a job does."""

    PREPARE = "prepare"
    """Read an upload into a dataset. The job has the dataset's id, and holds its summary and
    table."""
    TRAIN = "train"
    """Train a model, and report on it."""
    AUDIT = "audit"
    """Report on existing predictions, or on a stored model."""
    EXPERIMENT = "experiment"
    """Summarise a grid of runs, once they have all ended."""
    RUN = "run"
    """Train and measure one combination of an experiment's settings, with one seed."""


class Role(StrEnum):
    """What an API key is allowed to do."""

    ADMIN = "admin"
    """Does everything in its project."""
    READ = "read"
    """Reads reports, and the jobs and datasets that they belong to."""
    PREDICT = "predict"
    """Scores rows with a stored model."""


ACTIVE = (Status.QUEUED, Status.RUNNING)
"""The statuses of a job that has not ended."""
USER_KINDS = (Kind.TRAIN, Kind.AUDIT, Kind.EXPERIMENT)
"""The kinds that the API shows as jobs. The others belong to a dataset or an experiment."""


def new_id() -> str:
    """Return an id that cannot be guessed, and that sorts in order of creation.

    It is the time in microseconds followed by 72 random bits, in hexadecimal.
    """
    return f"{time.time_ns() // 1_000:014x}{secrets.token_hex(9)}"


def now() -> datetime:
    """Return the current time in UTC, by this machine's clock."""
    return datetime.now(UTC)


class UtcDateTime(TypeDecorator[datetime]):
    """A timestamp column that is always read back in UTC.

    SQLite forgets the time zone, and Postgres answers in the server's.
    """

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        """Convert a stored timestamp to UTC, taking one with no time zone to be in UTC."""
        if value is None:
            return None
        return value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


class Base(DeclarativeBase):
    """The base of every table, which fixes the names of constraints and the types of columns."""

    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {
        str: Text,
        float: Double,
        datetime: UtcDateTime,
        Json: JSON(none_as_null=True).with_variant(JSONB(none_as_null=True), "postgresql"),
    }


class Project(Base):
    """A tenant. A key sees only the datasets, jobs and monitors of its project."""

    __tablename__ = "projects"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str] = mapped_column(unique=True)
    link_secret: Mapped[str] = mapped_column(default=lambda: secrets.token_hex(32))
    """The secret that signs the short-lived links to the project's reports."""
    turn: Mapped[float] = mapped_column(server_default="0")
    """When a worker last took one of its jobs, in seconds by the database's clock. The project that
    has waited longest goes next."""


class ApiKey(Base):
    """A stored API key. The key itself is not kept."""

    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"))
    project: Mapped[Project] = relationship(lazy="joined")
    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    """The SHA-256 digest of the key."""
    role: Mapped[str] = mapped_column(server_default=Role.ADMIN)
    created_at: Mapped[datetime] = mapped_column(default=now)
    revoked_at: Mapped[datetime | None]


class Job(Base):
    """One piece of background work, with its request, its state and its result."""

    __tablename__ = "jobs"
    __table_args__ = (
        Index("ix_jobs_queue", "status", "rank", "id"),
        Index("ix_jobs_listing", "project_id", "id"),
        Index("ix_jobs_runs", "parent_id", "status"),
        Index("ix_jobs_idempotency", "project_id", "idempotency_key", unique=True),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"))
    kind: Mapped[str]
    dataset_id: Mapped[str] = mapped_column(index=True)
    """The dataset that it works on. This is no foreign key, because models and reports outlive
    their dataset."""
    parent_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    """The experiment that this job is a run of, if any."""
    rank: Mapped[int] = mapped_column(default=0)
    """A run's position in its experiment, from 1. Every other job has 0."""
    turn: Mapped[float] = mapped_column(default=Clock(), server_default="0")
    """When it joined its project's queue, in seconds by the database's clock. A time in the future
    holds the job back until then."""
    request: Mapped[Json]
    """What the user asked for. For a dataset, these are the upload's fields."""
    idempotency_key: Mapped[str | None]
    """The request's `Idempotency-Key` header, by which a repeat finds this job."""
    fingerprint: Mapped[str | None]
    """A digest of the request, which tells a repeat from another request under the same key."""

    status: Mapped[str] = mapped_column(default=Status.QUEUED)
    stage: Mapped[str] = mapped_column(default="queued")
    """A few words on what the job is doing, for showing progress."""
    fraction: Mapped[float] = mapped_column(default=0.0)
    """How much of the work is done, from 0 to 1."""
    error: Mapped[str | None]
    """Why the job failed, in words for the user."""
    attempt: Mapped[int] = mapped_column(default=0)
    """How many times it has been claimed. A worker's writes must match this number, so the holder
    of an earlier claim can write nothing."""
    lost_attempts: Mapped[int] = mapped_column(default=0)
    """How many attempts were lost to a silent worker or a faulty file. Only these count towards the
    setting `max_attempts`."""
    heartbeat: Mapped[float | None]
    """When its worker last showed that it was alive, in seconds by the database's clock."""
    created_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    result: Mapped[Json | None] = mapped_column(deferred=True)
    """Its report, a run's figures, or a dataset's summary. Any notes and questions about its table
    are under the key `findings`, which is all that a failed job has here."""
    file: Mapped[str | None]
    """The storage key of its table or model."""
    size: Mapped[int] = mapped_column(BigInteger, default=0)
    """The bytes that it holds in storage, which count towards the project's quota."""
    profile: Mapped[Json | None] = mapped_column(deferred=True)
    """A summary of a model's training data, which monitors compare batches with."""


def is_raw_upload(job: type[Job]) -> ColumnElement[bool]:
    """Return the SQL condition that a job reads an upload in `raw` mode.

    Such an upload holds people's true sensitive values, such as their sex. The service adds random
    noise to those for privacy, and then erases the upload.
    """
    return and_(job.kind == Kind.PREPARE, job.request["mode"].as_string() == "raw")


class DatasetRecord(Base):
    """A dataset's expiry, and its ledger: the differential privacy (ε, δ) that its models spent.

    Its state, fields, summary and table are in the row of the job that prepared it, which has the
    same id.
    """

    __tablename__ = "datasets"

    id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    job: Mapped[Job] = relationship()
    expires_at: Mapped[datetime | None] = mapped_column(index=True)
    ledger_id: Mapped[str | None] = mapped_column(index=True)
    """The id shared by datasets that hold the same rows, and were uploaded in `raw` mode (with true
    sensitive values). Each keeps a copy of the ledger's figures, so that they outlast the erasure
    of any other."""
    inherited_budget: Mapped[float | None]
    """The lowest `model_budget` among those datasets."""
    spent_epsilon: Mapped[float] = mapped_column(default=0.0)
    spent_delta: Mapped[float] = mapped_column(default=0.0)
    charged_jobs: Mapped[int] = mapped_column(default=0)
    """How many training jobs have been charged to the ledger."""

    @property
    def spec(self) -> Json:
        """The fields that the dataset was uploaded with."""
        return self.job.request

    @property
    def summary(self) -> Json | None:
        """What reading the upload found, or None if the dataset is not ready."""
        return self.job.result if self.job.status == Status.SUCCEEDED else None

    @property
    def findings(self) -> list[Json]:
        """The notes on how the upload was read, or the questions that stopped it."""
        if self.job.status in ACTIVE:
            return []
        return list((self.job.result or {}).get("findings", []))

    @property
    def model_budget(self) -> float | None:
        """The most epsilon that models may spend on this dataset, or None if there is no limit."""
        budgets = (self.spec.get("model_budget"), self.inherited_budget)
        return min(filter(None, budgets), default=None)


class Monitor(Base):
    """A watch on one model's fairness and input data, over batches of new rows."""

    __tablename__ = "monitors"
    __table_args__ = (
        Index("ix_monitors_idempotency", "project_id", "idempotency_key", unique=True),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"))
    name: Mapped[str | None]
    job_id: Mapped[str]
    """The training job or audit that it was made from. This is no foreign key, because the
    definition has all that the monitor needs of that job."""
    definition: Mapped[Json]
    """What it measures, the limit that it checks, and how its batches are read and audited."""
    reference: Mapped[Json | None] = mapped_column(deferred=True)
    """The summary of the features that batches are compared with, to find drift. If there is none,
    the next batch's audit supplies it."""
    reference_from: Mapped[str | None]
    """The id of the batch that gave the reference, or of the dataset that is to give it."""
    marks: Mapped[Json]
    """Where users have responded to its alarms. `acknowledged` is the last batch whose alarms they
    have seen. `restarts` lists the batches after which they had it gather evidence afresh. Each
    batch is given as its `Batch.turn`."""
    idempotency_key: Mapped[str | None]
    """The request's `Idempotency-Key` header, by which a repeat finds this monitor."""
    fingerprint: Mapped[str | None]
    """A digest of the request, which tells a repeat from another request under the same key."""
    created_at: Mapped[datetime] = mapped_column(default=now)


class Batch(Base):
    """One dataset that was added to a monitor, with what its audit measured.

    It holds only aggregates, and so outlives its dataset and its job.
    """

    __tablename__ = "batches"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    monitor_id: Mapped[str] = mapped_column(
        ForeignKey("monitors.id", ondelete="CASCADE"), index=True
    )
    job_id: Mapped[str] = mapped_column(index=True)
    """The job that audits it."""
    dataset_id: Mapped[str]
    name: Mapped[str]
    day: Mapped[date]
    """The date by which it is shown and pooled with other batches."""

    turn: Mapped[str | None]
    """An id that sorts batches into the order in which alarms take them into account. This column
    and those below are null until the batch is measured."""
    measured_at: Mapped[datetime | None]
    digest: Mapped[str | None]
    """A digest of its rows, by which the same rows are recognised if they are added again."""
    labelled: Mapped[int | None] = mapped_column(BigInteger)
    """How many of its rows have a label."""
    found: Mapped[Json | None]
    """What was found in its data: the names of its `groups` of people, the `mode` that it was
    uploaded in, and its `faults`, which are changes in the data that raise alarms."""
    totals: Mapped[bytes | None]
    """The sums from which each group's rates, such as its share of positive decisions, are
    estimated, as little-endian doubles. It is empty if the batch could not be audited."""
    figures: Mapped[str | None]
    """The figures that the API shows for it. They are JSON, kept as text because a monitor's
    batches are read by the thousand."""


class SignIn(Base):
    """A browser's session in the web console, or a single-use link that starts one."""

    __tablename__ = "sign_ins"

    digest: Mapped[str] = mapped_column(primary_key=True)
    """The SHA-256 digest of its token."""
    key_id: Mapped[str]
    """The API key that it stands for."""
    seal: Mapped[str]
    """An HMAC that ties it to the value of FAIRSP_API_KEY at the time, without revealing that."""
    once: Mapped[bool]
    """True for a single-use link, and false for a session."""
    expires_at: Mapped[datetime]

"""The database's tables."""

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
ID_PATTERN = r"^[0-9a-f]{32}$"


class Status(StrEnum):
    QUEUED = "queued"
    """Waiting for a worker. An experiment waits here until its runs have ended."""
    RUNNING = "running"
    """Claimed by a worker, which writes a heartbeat."""
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    CANCELLED = "cancelled"


class Kind(StrEnum):
    PREPARE = "prepare"
    """Read an upload. The job has its dataset's id, and holds its summary and its table."""
    TRAIN = "train"
    AUDIT = "audit"
    EXPERIMENT = "experiment"
    RUN = "run"
    """One cell and seed of an experiment."""


class Role(StrEnum):
    ADMIN = "admin"
    READ = "read"
    """Reads reports, and the jobs and datasets that they belong to."""
    PREDICT = "predict"
    """Scores rows with a stored model."""


ACTIVE = (Status.QUEUED, Status.RUNNING)
USER_KINDS = (Kind.TRAIN, Kind.AUDIT, Kind.EXPERIMENT)


def new_id() -> str:
    """Unguessable, and in order of creation."""
    return f"{time.time_ns() // 1_000:014x}{secrets.token_hex(9)}"


def now() -> datetime:
    return datetime.now(UTC)


class UtcDateTime(TypeDecorator[datetime]):
    """SQLite forgets the zone, and Postgres answers in the server's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


class Base(DeclarativeBase):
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
    __tablename__ = "projects"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    name: Mapped[str] = mapped_column(unique=True)
    link_secret: Mapped[str] = mapped_column(default=lambda: secrets.token_hex(32))
    """Signs the short-lived links to its reports."""
    turn: Mapped[float] = mapped_column(server_default="0")
    """When a worker last took one of its jobs, by the database's clock."""


class ApiKey(Base):
    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"))
    project: Mapped[Project] = relationship(lazy="joined")
    name: Mapped[str]
    digest: Mapped[str] = mapped_column(unique=True)
    role: Mapped[str] = mapped_column(server_default=Role.ADMIN)
    created_at: Mapped[datetime] = mapped_column(default=now)
    revoked_at: Mapped[datetime | None]


class Job(Base):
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
    """No foreign key: models and reports outlive their dataset."""
    parent_id: Mapped[str | None] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"))
    rank: Mapped[int] = mapped_column(default=0)
    """The order of an experiment's runs, from 1. Every other job has 0."""
    turn: Mapped[float] = mapped_column(default=Clock(), server_default="0")
    """When it joined its project's line, or will, by the database's clock."""
    request: Mapped[Json]
    idempotency_key: Mapped[str | None]
    fingerprint: Mapped[str | None]

    status: Mapped[str] = mapped_column(default=Status.QUEUED)
    stage: Mapped[str] = mapped_column(default="queued")
    fraction: Mapped[float] = mapped_column(default=0.0)
    error: Mapped[str | None]
    attempt: Mapped[int] = mapped_column(default=0)
    """Rises with each claim, so that an earlier holder can write nothing."""
    lost_attempts: Mapped[int] = mapped_column(default=0)
    heartbeat: Mapped[float | None]
    """Seconds since 1970, by the database's clock."""
    created_at: Mapped[datetime] = mapped_column(default=now)
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    result: Mapped[Json | None] = mapped_column(deferred=True)
    file: Mapped[str | None]
    """The storage key of its table or model."""
    size: Mapped[int] = mapped_column(BigInteger, default=0)
    """Bytes held in storage."""
    profile: Mapped[Json | None] = mapped_column(deferred=True)
    """Of a model's training data, for monitors to compare batches with."""


def is_raw_upload(job: type[Job]) -> ColumnElement[bool]:
    return and_(job.kind == Kind.PREPARE, job.request["mode"].as_string() == "raw")


class DatasetRecord(Base):
    """A dataset is made by a job, whose row holds its state, its spec, summary and table."""

    __tablename__ = "datasets"

    id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    job: Mapped[Job] = relationship()
    expires_at: Mapped[datetime | None] = mapped_column(index=True)
    ledger_id: Mapped[str | None] = mapped_column(index=True)
    """Shared by `raw` datasets that hold the same rows. Each keeps a copy of the ledger's figures,
    so that they outlast the erasure of any other."""
    inherited_budget: Mapped[float | None]
    """The lowest `model_budget` among those datasets."""
    spent_epsilon: Mapped[float] = mapped_column(default=0.0)
    spent_delta: Mapped[float] = mapped_column(default=0.0)
    charged_jobs: Mapped[int] = mapped_column(default=0)

    @property
    def spec(self) -> Json:
        """The upload's fields."""
        return self.job.request

    @property
    def summary(self) -> Json | None:
        """What reading the upload found. None until the dataset is ready."""
        return self.job.result if self.job.status == Status.SUCCEEDED else None

    @property
    def model_budget(self) -> float | None:
        budgets = (self.spec.get("model_budget"), self.inherited_budget)
        return min(filter(None, budgets), default=None)


class Monitor(Base):
    __tablename__ = "monitors"
    __table_args__ = (
        Index("ix_monitors_idempotency", "project_id", "idempotency_key", unique=True),
    )

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    project_id: Mapped[str] = mapped_column(ForeignKey("projects.id"))
    name: Mapped[str | None]
    job_id: Mapped[str]
    """No foreign key: the definition has all that it needs of its job."""
    definition: Mapped[Json]
    reference: Mapped[Json | None] = mapped_column(deferred=True)
    """A profile to compare batches with. Without one, the next batch gives it."""
    reference_from: Mapped[str | None]
    """The batch that gave the reference, or the dataset that is to give it."""
    marks: Mapped[Json]
    """How far its alarms were acknowledged, and where it was restarted."""
    idempotency_key: Mapped[str | None]
    fingerprint: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)


class Batch(Base):
    """It holds only aggregates, and so outlives its dataset and its job."""

    __tablename__ = "batches"

    id: Mapped[str] = mapped_column(primary_key=True, default=new_id)
    monitor_id: Mapped[str] = mapped_column(
        ForeignKey("monitors.id", ondelete="CASCADE"), index=True
    )
    job_id: Mapped[str] = mapped_column(index=True)
    dataset_id: Mapped[str]
    name: Mapped[str]
    day: Mapped[date]

    turn: Mapped[str | None]
    """Sorts by when its evidence arrived. It and the rest are null until the batch is measured."""
    measured_at: Mapped[datetime | None]
    digest: Mapped[str | None]
    labelled: Mapped[int | None] = mapped_column(BigInteger)
    found: Mapped[Json | None]
    totals: Mapped[bytes | None]
    figures: Mapped[str | None]
    """JSON, kept as text because a monitor's are read by the thousand."""


class SignIn(Base):
    """A browser's session in the console, or a link that starts one."""

    __tablename__ = "sign_ins"

    digest: Mapped[str] = mapped_column(primary_key=True)
    """Of its token."""
    key_id: Mapped[str]
    seal: Mapped[str]
    """Ties it to the value of FAIRSP_API_KEY at the time, and shows nothing of that."""
    once: Mapped[bool]
    """It is a link."""
    expires_at: Mapped[datetime]

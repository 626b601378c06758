"""Read and erase a project's jobs and datasets. Another project's id is simply not found."""

import re
from contextlib import suppress
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, delete, exists, func, or_, select
from sqlalchemy.orm import Session, aliased, contains_eager

from core.errors import ConflictError, NotFoundError, StorageError, UnavailableError
from core.store.files import upload_folder
from core.store.models import (
    ACTIVE,
    ID_PATTERN,
    USER_KINDS,
    DatasetRecord,
    Job,
    Json,
    Kind,
    Status,
    is_raw_upload,
    now,
)
from core.store.queue import transitions
from core.store.store import Store
from core.tables.names import quote

LATEST = "latest"
"""Stands for the id of the project's newest dataset or job."""


def jobs_of(project_id: str) -> Select[Job]:
    own = (Job.project_id == project_id) & Job.kind.in_(USER_KINDS)
    return select(Job).where(own).order_by(Job.id.desc())


def datasets_of(project_id: str) -> Select[DatasetRecord]:
    unexpired = DatasetRecord.expires_at.is_(None) | (DatasetRecord.expires_at > now())
    return (
        select(DatasetRecord)
        .join(DatasetRecord.job)
        .options(contains_eager(DatasetRecord.job).undefer(Job.result))
        .where(Job.project_id == project_id, unexpired)
        .order_by(Job.id.desc())
    )


def raw_datasets(session: Session, project_id: str, rows: int) -> list[DatasetRecord]:
    """Those that stand for so many rows and have their answers drawn, newest first."""
    kinds = ("clean", "private", "unknown", "estimated")
    counts = (func.coalesce(Job.result["counts", kind].as_float(), 0) for kind in kinds)
    alike = datasets_of(project_id).where(
        is_raw_upload(Job), Job.file.is_not(None), reduce(add, counts) == rows
    )
    return list(session.scalars(alike))


def _matches(wanted: str, latest: ColumnElement[bool]) -> ColumnElement[bool]:
    if wanted == LATEST:
        return latest
    return Job.id == (wanted if re.fullmatch(ID_PATTERN, wanted) else "")


def find_job(session: Session, project_id: str, job_id: str, *kinds: Kind) -> Job:
    """`kinds` narrows what `latest` stands for."""
    wanted = _matches(job_id, Job.kind.in_(kinds or USER_KINDS))
    if job := session.scalar(jobs_of(project_id).where(wanted).limit(1)):
        return job
    raise NotFoundError(f"There is no job {quote(job_id)} in this project.")


def find_dataset(session: Session, project_id: str, dataset_id: str) -> DatasetRecord:
    wanted = _matches(dataset_id, Job.kind == Kind.PREPARE)
    if record := session.scalar(datasets_of(project_id).where(wanted).limit(1)):
        return record
    raise NotFoundError(f"There is no dataset {quote(dataset_id)} in this project.")


def require_success(job: Job) -> Job:
    what = "Dataset" if job.kind == Kind.PREPARE else "Job"
    if job.status in ACTIVE:
        raise ConflictError(f"{what} {job.id} is not ready. Read it with ?wait=60 until it is.")
    if job.status != Status.SUCCEEDED:
        raise ConflictError(f"{what} {job.id} ended as {job.status}. {job.error or ''}".strip())
    return job


def describe_dataset(record: DatasetRecord) -> tuple[Json, Json]:
    """The spec and the summary of a dataset that is ready."""
    require_success(record.job)
    return record.spec, record.summary or {}


def find_model(session: Session, project_id: str, job_id: str) -> Job:
    job = find_job(session, project_id, job_id, Kind.TRAIN)
    if job.kind != Kind.TRAIN:
        raise ConflictError(f"Job {job.id} is an {job.kind}, which has no model.")
    return require_success(job)


def unfinished(session: Session, job_ids: list[str]) -> set[str]:
    return set(session.scalars(select(Job.id).where(Job.id.in_(job_ids), Job.status.in_(ACTIVE))))


class Headline(NamedTuple):
    """The few parts of a job's report and dataset that a list shows."""

    upload: Json | None
    gaps: Json | None = None
    constraint: str = ""
    verdict: str | None = None


def read_headline(session: Session, job: Job) -> Headline:
    if job.status != Status.SUCCEEDED or job.kind == Kind.EXPERIMENT:
        return Headline(session.scalar(select(Job.request).filter_by(id=job.dataset_id)))
    report = Job.result
    texts = (report[name].as_string() for name in ("constraint", "verdict"))
    parts = select(report["run", "dataset"], report["gaps"], *texts).where(Job.id == job.id)
    return Headline(*session.execute(parts).first() or [None])


def named_like(text: str) -> ColumnElement[bool]:
    """For jobs and datasets: by their own name, or their dataset's or its file's."""
    upload = aliased(Job)

    def holds(request: Any) -> ColumnElement[bool]:
        names = (request[name].as_string() for name in ("name", "file_name"))
        return or_(*(name.icontains(text, autoescape=True) for name in names))

    return holds(Job.request) | exists().where(upload.id == Job.dataset_id, holds(upload.request))


def count_runs(session: Session, experiment_id: str) -> dict[str, int]:
    counts = (
        select(Job.status, func.count()).filter_by(parent_id=experiment_id).group_by(Job.status)
    )
    return dict(session.execute(counts).all())


def erase(store: Store, job: Job) -> None:
    """Erase a job with its runs and model, or a dataset with its rows and unfinished jobs."""
    with store.database.transaction() as session:
        if job.kind == Kind.PREPARE:
            users = (Job.dataset_id == job.id) & (Job.id != job.id)
            transitions.end(session, users, Status.FAILED, error="The dataset was deleted.")
        file = session.scalar(delete(Job).filter_by(id=job.id).returning(Job.file))
    with suppress(UnavailableError):  # The sweeper deletes what this cannot.
        if file:
            store.files.delete(file)
        if job.kind == Kind.PREPARE:
            store.files.delete_folder(upload_folder(job.project_id, job.id))
        store.database.forget_erased()


def fail_without_upload(store: Store, claim: transitions.Claim, error: str) -> bool:
    """The upload goes first, so that no failed dataset has one. In an outage, both wait."""
    try:
        if claim.kind == Kind.PREPARE:
            store.files.delete_folder(upload_folder(claim.project_id, claim.id))
    except StorageError as fault:
        if not store.files.works():
            raise
        error += f" The upload could not be erased ({fault.cause}), and is still in storage."
    with store.database.transaction() as session:
        return transitions.fail(session, claim, error)


def read_file(store: Store, job: Job) -> bytes:
    """A training job's model, or a dataset's table."""
    try:
        return store.files.get(job.file or "", job.size)
    except FileNotFoundError:
        raise NotFoundError(
            f"The file of {job.id} is not in storage. It was erased, or this process has another "
            "FAIRSP_STORAGE_URL than the one that wrote it."
        ) from None

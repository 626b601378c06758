"""Find, read and erase a project's jobs and datasets.

Every search is limited to one project, so another project's id is simply not found. A dataset is
made by a job of kind `prepare`, which has the dataset's id and holds its state, summary and table.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from operator import add
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, delete, exists, func, or_, select
from sqlalchemy.orm import Session, aliased, contains_eager

from core.errors import ConflictError, NotFoundError, StorageError, UnavailableError
from core.findings import Finding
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
"""The word that stands for the id of the project's newest dataset, job or monitor."""


def jobs_of(project_id: str) -> Select[Job]:
    """Return a query for a project's training jobs, audits and experiments, newest first."""
    is_listed = (Job.project_id == project_id) & Job.kind.in_(USER_KINDS)
    return select(Job).where(is_listed).order_by(Job.id.desc())


def datasets_of(project_id: str) -> Select[DatasetRecord]:
    """Return a query for a project's datasets that have not expired, newest first."""
    unexpired = DatasetRecord.expires_at.is_(None) | (DatasetRecord.expires_at > now())
    return (
        select(DatasetRecord)
        .join(DatasetRecord.job)
        .options(contains_eager(DatasetRecord.job).undefer(Job.result))
        .where(Job.project_id == project_id, unexpired)
        .order_by(Job.id.desc())
    )


def raw_datasets(session: Session, project_id: str, rows: int) -> list[DatasetRecord]:
    """Return the project's `raw` datasets that had exactly this many rows, newest first.

    A `raw` dataset was uploaded with true sensitive values, such as sex, to which the service added
    random noise. A new upload of the same rows must reuse those noisy values, since a second draw
    would reveal more, and these are the datasets that it might repeat. Only those whose table is
    already stored are included.
    """
    # The summary counts rows by whether their sensitive value is true, noisy, absent or estimated.
    kinds = ("clean", "private", "unknown", "estimated")
    counts = (func.coalesce(Job.result["counts", kind].as_float(), 0) for kind in kinds)
    query = datasets_of(project_id).where(
        is_raw_upload(Job), Job.file.is_not(None), reduce(add, counts) == rows
    )
    return list(session.scalars(query))


def _has_id(job_id: str, latest_condition: ColumnElement[bool]) -> ColumnElement[bool]:
    """Return the SQL condition that a job has this id, or `latest_condition` for `latest`.

    A malformed id matches nothing.
    """
    if job_id == LATEST:
        return latest_condition
    return Job.id == (job_id if re.fullmatch(ID_PATTERN, job_id) else "")


def find_job(session: Session, project_id: str, job_id: str, *kinds: Kind) -> Job:
    """Return the project's job with this id, or raise NotFoundError.

    The id `latest` gives the newest job, of one of `kinds` if any are named.
    """
    condition = _has_id(job_id, Job.kind.in_(kinds or USER_KINDS))
    if job := session.scalar(jobs_of(project_id).where(condition).limit(1)):
        return job
    raise NotFoundError(f"There is no job {quote(job_id)} in this project.")


def find_dataset(session: Session, project_id: str, dataset_id: str) -> DatasetRecord:
    """Return the project's dataset with this id or `latest`, or raise NotFoundError."""
    condition = _has_id(dataset_id, Job.kind == Kind.PREPARE)
    if record := session.scalar(datasets_of(project_id).where(condition).limit(1)):
        return record
    raise NotFoundError(f"There is no dataset {quote(dataset_id)} in this project.")


def require_success(job: Job) -> Job:
    """Return the job if it has succeeded, and otherwise raise a ConflictError that says why."""
    noun = "Dataset" if job.kind == Kind.PREPARE else "Job"
    if job.status in ACTIVE:
        raise ConflictError(f"{noun} {job.id} is not ready. Read it with ?wait=60 until it is.")
    if job.status != Status.SUCCEEDED:
        raise ConflictError(f"{noun} {job.id} ended as {job.status}. {job.error or ''}".strip())
    return job


def describe_dataset(record: DatasetRecord) -> tuple[Json, Json]:
    """Return a dataset's upload fields and its summary. Refuse one that is not ready."""
    require_success(record.job)
    return record.spec, record.summary or {}


def find_model(session: Session, project_id: str, job_id: str) -> Job:
    """Return the training job with this id. Refuse a job that has not produced a model."""
    job = find_job(session, project_id, job_id, Kind.TRAIN)
    if job.kind != Kind.TRAIN:
        raise ConflictError(f"Job {job.id} is an {job.kind}, which has no model.")
    return require_success(job)


def unfinished(session: Session, job_ids: list[str]) -> set[str]:
    """Return the ids of those of the jobs that are still queued or running."""
    return set(session.scalars(select(Job.id).where(Job.id.in_(job_ids), Job.status.in_(ACTIVE))))


class Headline(NamedTuple):
    """The few parts of a job's report and dataset that a list of jobs shows."""

    upload: Json | None
    """The fields that its dataset was uploaded with, or None if they are gone."""
    findings: list[Json] | None = None
    """The report's notes, or the questions that stopped the job."""
    gaps: Json | None = None
    """The report's gap between the highest and lowest group's rate, for each *constraint*: a
    definition of fairness, such as demographic parity."""
    constraint: str = ""
    """The constraint that the job was judged by, as a key of `gaps`."""
    verdict: str | None = None
    """Whether the model kept to its fairness limit: `met`, `not_met` or `inconclusive`."""


def read_headline(session: Session, job: Job) -> Headline:
    """Return a job's headline, without loading its whole report."""
    report = Job.result
    if job.status != Status.SUCCEEDED or job.kind == Kind.EXPERIMENT:
        upload = session.scalar(select(Job.request).filter_by(id=job.dataset_id))
        if job.status != Status.FAILED:
            return Headline(upload)
        return Headline(upload, session.scalar(select(report["findings"]).where(Job.id == job.id)))
    texts = (report[name].as_string() for name in ("constraint", "verdict"))
    parts = select(report["run", "dataset"], report["findings"], report["gaps"], *texts)
    row = session.execute(parts.where(Job.id == job.id)).first()
    return Headline(*row) if row else Headline(upload=None)


def named_like(text: str) -> ColumnElement[bool]:
    """Return the SQL condition that a job or dataset has this text in a name, in any case.

    Its name, its dataset's name and that dataset's file name are all searched.
    """
    upload = aliased(Job)

    def has_matching_name(request: Any) -> ColumnElement[bool]:
        names = (request[name].as_string() for name in ("name", "file_name"))
        return or_(*(name.icontains(text, autoescape=True) for name in names))

    return has_matching_name(Job.request) | exists().where(
        upload.id == Job.dataset_id, has_matching_name(upload.request)
    )


def count_runs(session: Session, experiment_id: str) -> dict[str, int]:
    """Return how many of an experiment's runs have each status."""
    counts = (
        select(Job.status, func.count()).filter_by(parent_id=experiment_id).group_by(Job.status)
    )
    return dict(session.execute(counts).all())


def erase(store: Store, job: Job) -> None:
    """Erase a job with its runs and model, or a dataset with its rows.

    Any unfinished job on an erased dataset fails.
    """
    with store.database.transaction() as session:
        if job.kind == Kind.PREPARE:
            jobs_using_it = (Job.dataset_id == job.id) & (Job.id != job.id)
            transitions.end(session, jobs_using_it, Status.FAILED, error="The dataset was deleted.")
        file = session.scalar(delete(Job).filter_by(id=job.id).returning(Job.file))
    with suppress(UnavailableError):  # The sweeper deletes what this cannot.
        if file:
            store.files.delete(file)
        if job.kind == Kind.PREPARE:
            store.files.delete_folder(upload_folder(job.project_id, job.id))
        store.database.forget_erased()


def fail_without_upload(
    store: Store, claim: transitions.Claim, error: str, findings: Sequence[Finding] = ()
) -> bool:
    """Fail a claimed job, first erasing its upload if it has one. Return whether the claim held.

    The upload may hold sensitive values with no privacy noise added yet, so no failed dataset
    should keep one. If storage is down, this raises StorageError and leaves both steps for later.
    """
    try:
        if claim.kind == Kind.PREPARE:
            store.files.delete_folder(upload_folder(claim.project_id, claim.id))
    except StorageError as fault:
        if not store.files.works():
            raise
        error += f" The upload could not be erased ({fault.cause}), and is still in storage."
    with store.database.transaction() as session:
        return transitions.fail(session, claim, error, findings)


def read_file(store: Store, job: Job) -> bytes:
    """Return the content of a job's stored file: a trained model, or a dataset's table."""
    try:
        return store.files.get(job.file or "", job.size)
    except FileNotFoundError:
        raise NotFoundError(
            f"The file of {job.id} is not in storage. It was erased, or this process has another "
            "FAIRSP_STORAGE_URL than the one that wrote it."
        ) from None

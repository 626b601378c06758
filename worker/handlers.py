"""What each kind of job does: load its inputs, call core, and return what to save."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from sqlalchemy import select

from core.datasets.dataset import Dataset, Description
from core.datasets.parquet import read_table, write_table
from core.datasets.prepare import prepare
from core.datasets.reuse import EarlierDataset
from core.datasets.spec import DatasetSpec
from core.errors import InputError, NotFoundError
from core.jobs.audit import audit
from core.jobs.experiment import RunResult, run_once, summarise
from core.jobs.requests import AuditRequest, JobRequest, RunRequest
from core.jobs.train import train
from core.jobs.validation import describe_errors
from core.model.runtime import Model
from core.store import admission, ledger, records
from core.store.files import upload_folder
from core.store.models import DatasetRecord, Job, Kind, Status
from core.store.store import Store
from worker.attempt import Attempt

R = TypeVar("R", bound=BaseModel)


def _request(attempt: Attempt, kind: type[R]) -> R:
    """A request that waited through an upgrade may ask for what this release refuses."""
    try:
        return kind.model_validate(attempt.claim.request)
    except ValidationError as error:
        raise InputError(describe_errors(error.errors())) from None


@lru_cache(maxsize=1)
def load_dataset(store: Store, project_id: str, dataset_id: str) -> Dataset:
    """Cached, so that the runs of an experiment read their table once."""
    with store.database.transaction() as session:
        record = records.find_dataset(session, project_id, dataset_id)
        description = Description.read(*records.describe_dataset(record))
    return read_table(records.read_file(store, record.job), description)


def _dataset(attempt: Attempt) -> Dataset:
    attempt.progress("loading the dataset", 0)
    return load_dataset(attempt.store, attempt.claim.project_id, attempt.claim.dataset_id)


def _earlier_datasets(store: Store, project_id: str, rows: int) -> Iterator[EarlierDataset]:
    def load(record: DatasetRecord, description: Description) -> Dataset | None:
        try:
            return read_table(records.read_file(store, record.job), description)
        except NotFoundError:
            return None

    with store.database.transaction() as session:
        found = records.raw_datasets(session, project_id, rows)
    for record in found:
        description = Description.read(record.spec, record.job.result or {})
        yield EarlierDataset(record.id, description.summary, partial(load, record, description))


def _prepare(attempt: Attempt) -> dict[str, Any]:
    """The table is recorded before the upload is erased, and the dataset is ready only after.

    So a crash at any point neither loses the data nor leads to a second draw of the noise.
    """
    claim, store = attempt.claim, attempt.store
    folder = upload_folder(claim.project_id, claim.id)
    if claim.file is None:
        attempt.progress("reading the file", 0.1)
        spec = _request(attempt, DatasetSpec)
        find_earlier = partial(_earlier_datasets, store, claim.project_id)
        try:
            with store.files.open_upload(folder, claim.size) as upload:
                dataset = prepare(upload, spec, store.settings.limits, find_earlier)
        except FileNotFoundError:
            raise NotFoundError("The upload is missing from storage. Upload it again.") from None
        attempt.progress("storing the table", 0.8)
        if dataset.summary.same_rows_as:
            with store.database.transaction() as session:
                admission.lock_project(session, claim.project_id)
                ledger.join(session, [claim.id, *dataset.summary.same_rows_as])
        stored = attempt.put(write_table(dataset).getbuffer())
        attempt.record(result=dataset.summary.model_dump(mode="json"), **stored)
    store.files.delete_folder(folder)
    return {}


def _train(attempt: Attempt) -> dict[str, Any]:
    request = _request(attempt, JobRequest).root
    model, report = train(
        _dataset(attempt), request, threads=attempt.threads, progress=attempt.progress
    )
    attempt.progress("storing the model", 0.95)
    return {"result": report.model_dump(mode="json"), **attempt.put(model)}


def _audit(attempt: Attempt) -> dict[str, Any]:
    request, model = _request(attempt, AuditRequest), None
    if request.job_id:
        with attempt.store.database.transaction() as session:
            job = records.find_model(session, attempt.claim.project_id, request.job_id)
        model = Model(records.read_file(attempt.store, job), attempt.threads)
    dataset = _dataset(attempt)
    attempt.progress("measuring", 0.3)
    return {"result": audit(dataset, request, model).model_dump(mode="json")}


def _run(attempt: Attempt) -> dict[str, Any]:
    request = _request(attempt, RunRequest)
    result = run_once(
        _dataset(attempt), request, threads=attempt.threads, progress=attempt.progress
    )
    return {"result": result.model_dump(mode="json")}


def _experiment(attempt: Attempt) -> dict[str, Any]:
    """An experiment is claimed only when its last run has ended."""
    with attempt.store.database.transaction() as session:
        columns = select(Job.request, Job.status, Job.result, Job.error)
        rows = session.execute(
            columns.filter_by(parent_id=attempt.claim.id).order_by(Job.rank)
        ).all()
    runs: list[tuple[RunRequest, RunResult | str]] = [
        (
            RunRequest.model_validate(request),
            RunResult.model_validate(result) if status == Status.SUCCEEDED else error or status,
        )
        for request, status, result, error in rows
    ]
    return {"result": summarise(attempt.claim.request, runs).model_dump(mode="json")}


HANDLERS: dict[str, Callable[[Attempt], dict[str, Any]]] = {
    Kind.PREPARE: _prepare,
    Kind.TRAIN: _train,
    Kind.AUDIT: _audit,
    Kind.RUN: _run,
    Kind.EXPERIMENT: _experiment,
}

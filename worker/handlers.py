"""What each kind of job does: load its inputs, call core, and return what to save."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from sqlalchemy import select

from core.datasets.dataset import Dataset, Description
from core.datasets.parquet import read_table, write_table
from core.datasets.spec import DatasetSpec
from core.errors import NotFoundError
from core.ingest.protect.reuse import EarlierDataset
from core.ingest.upload import prepare
from core.jobs.audit.run import audit
from core.jobs.experiment.run import RunResult, run_once, summarise
from core.jobs.requests import AuditRequest, JobRequest, RunRequest
from core.jobs.training.run import train
from core.monitors.drift import Profile
from core.store import ledger, records
from core.store.files import upload_folder
from core.store.models import DatasetRecord, Job, Kind, Status
from core.store.queue import admission
from core.store.store import Store
from worker.attempt import Attempt
from worker.batches import audit_for_monitor
from worker.loading import dataset_of, model_of, request_of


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
        spec = request_of(attempt, DatasetSpec)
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
    request, dataset = request_of(attempt, JobRequest).root, dataset_of(attempt)
    model, report = train(dataset, request, threads=attempt.threads, progress=attempt.progress)
    attempt.progress("storing the model", 0.95)
    profile = Profile.of(dataset, report).model_dump(mode="json")
    return {"result": report.model_dump(mode="json"), "profile": profile, **attempt.put(model)}


def _audit(attempt: Attempt) -> dict[str, Any]:
    request = request_of(attempt, AuditRequest)
    model, dataset = model_of(attempt, request.job_id), dataset_of(attempt)
    attempt.progress("measuring", 0.3)
    report = audit_for_monitor(attempt, dataset, request, model) or audit(dataset, request, model)
    return {"result": report.model_dump(mode="json")}


def _run(attempt: Attempt) -> dict[str, Any]:
    request = request_of(attempt, RunRequest)
    result = run_once(
        dataset_of(attempt), request, threads=attempt.threads, progress=attempt.progress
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

"""What each kind of job does: load its inputs, call core, and return what to save.

A handler takes an *attempt*, one worker's try at one job, and returns the columns to set in the
job's row when it succeeds. An *experiment* is a job that sums up many training jobs, its *runs*. A
*monitor* follows a model over batches of new rows.

A `raw` upload holds people's true sensitive values, such as their sex. Preparing it adds random
noise to those, for privacy. Noise must be drawn only once for the same rows, since each draw
reveals more.
"""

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
from core.jobs.audit.plan import plan_audit
from core.jobs.audit.request import AuditRequest
from core.jobs.audit.run import audit
from core.jobs.experiment.request import RunRequest
from core.jobs.experiment.run import run_once
from core.jobs.experiment.summary import RunResult, summarise
from core.jobs.training.plan import plan_training
from core.jobs.training.request import JobRequest
from core.jobs.training.run import train
from core.monitors.drift import Profile
from core.store import ledger, records
from core.store.files import upload_folder
from core.store.models import DatasetRecord, Job, Kind, Status
from core.store.queue import admission
from core.store.store import Store
from worker.attempt import Attempt
from worker.batches import audit_for_monitor, monitor_of
from worker.loading import dataset_of, load_model, request_of


def _earlier_datasets(store: Store, project_id: str, rows: int) -> Iterator[EarlierDataset]:
    """Yield the project's `raw` datasets of this many rows, whose noisy values may be reused."""

    def load(record: DatasetRecord, description: Description) -> Dataset | None:
        try:
            return read_table(records.read_file(store, record.job), description)
        except NotFoundError:
            return None

    with store.database.transaction() as session:
        candidates = records.raw_datasets(session, project_id, rows)
    for record in candidates:
        description = Description.read(record.spec, record.job.result or {})
        yield EarlierDataset(record.id, description.summary, partial(load, record, description))


def _prepare(attempt: Attempt) -> dict[str, Any]:
    """Turn an uploaded file into a stored dataset, and erase the file.

    The table is recorded before the upload is erased, and the dataset is ready only after that.
    So a crash at any point neither loses the data nor leads to a second draw of the noise.
    """
    claim, store = attempt.claim, attempt.store
    folder = upload_folder(claim.project_id, claim.id)
    if claim.file is None:  # Otherwise an earlier attempt has stored the table already.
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
    """Train a model. Save its file, its report, and a summary of its data for monitors."""
    request, dataset = request_of(attempt, JobRequest).root, dataset_of(attempt)
    plan = plan_training(dataset.description, request)
    model, report = train(dataset, plan, threads=attempt.threads, progress=attempt.progress)
    attempt.progress("storing the model", 0.95)
    profile = Profile.of(dataset, report).model_dump(mode="json")
    return {"result": report.model_dump(mode="json"), "profile": profile, **attempt.put(model)}


def _audit(attempt: Attempt) -> dict[str, Any]:
    """Audit a column or a stored model. If the dataset is a monitor's batch, update the monitor."""
    request, dataset = request_of(attempt, AuditRequest), dataset_of(attempt)
    attempt.progress("measuring", 0.3)
    if monitor := monitor_of(attempt):
        report = audit_for_monitor(attempt, monitor, dataset, request)
    else:
        plan = plan_audit(dataset.description, request)
        report = audit(dataset, plan, partial(load_model, attempt))
    return {"result": report.model_dump(mode="json")}


def _run(attempt: Attempt) -> dict[str, Any]:
    """Carry out one run of an experiment."""
    request = request_of(attempt, RunRequest)
    result = run_once(
        dataset_of(attempt), request, threads=attempt.threads, progress=attempt.progress
    )
    return {"result": result.model_dump(mode="json")}


def _experiment(attempt: Attempt) -> dict[str, Any]:
    """Sum up an experiment's runs. It is claimed only when the last of them has ended."""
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
"""The handler for each kind of job."""

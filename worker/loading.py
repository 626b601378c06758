"""Load what a job reads: its request, its dataset and any stored model.

An *attempt* is one worker's try at one job.
"""

from functools import lru_cache
from typing import TypeVar

from pydantic import BaseModel

from core.datasets.dataset import Dataset, Description
from core.datasets.parquet import read_table
from core.jobs.validation import validated
from core.model.runtime import Model
from core.store import records
from core.store.store import Store
from worker.attempt import Attempt

R = TypeVar("R", bound=BaseModel)


def request_of(attempt: Attempt, kind: type[R]) -> R:
    """Return the job's stored request, validated again.

    A request that waited through an upgrade may ask for what this release refuses.
    """
    return validated(kind.model_validate, attempt.claim.request)


@lru_cache(maxsize=1)
def load_dataset(store: Store, project_id: str, dataset_id: str) -> Dataset:
    """Read a dataset from storage.

    The last one is cached, so that the runs of an experiment read their table once.
    """
    with store.database.transaction() as session:
        record = records.find_dataset(session, project_id, dataset_id)
        description = Description.read(*records.describe_dataset(record))
    return read_table(records.read_file(store, record.job), description)


def dataset_of(attempt: Attempt) -> Dataset:
    """Return the dataset that the job works on."""
    attempt.progress("loading the dataset", 0)
    return load_dataset(attempt.store, attempt.claim.project_id, attempt.claim.dataset_id)


def load_model(attempt: Attempt, job_id: str) -> Model:
    """Return the model of one of the project's training jobs."""
    with attempt.store.database.transaction() as session:
        job = records.find_model(session, attempt.claim.project_id, job_id)
    return Model(records.read_file(attempt.store, job), attempt.threads)

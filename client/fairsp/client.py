"""The `Client` class, through which a program uploads data to a FairSP service and starts jobs."""

import os
from collections.abc import Iterator
from typing import Any, Self, TypeVar

from fairsp.connection import Connection, Json
from fairsp.fields import Fields, with_attributes
from fairsp.resources import Dataset, Job, Model, Monitor, Resource, post_table
from fairsp.tables import Table

DEFAULT_URL = "http://127.0.0.1:8000"
"""The address at which `fairsp serve` listens unless it is told otherwise."""
JobType = TypeVar("JobType", bound=Job)


def _id_of(resource: Resource | str) -> str:
    """Return the id of a dataset, job or monitor, which may be given as an id already."""
    return resource if isinstance(resource, str) else resource.id


class Client:
    """A connection to a FairSP service, with a method for each thing that it can do.

    Keyword arguments are the API's fields. Lists and dicts are given as they are, and an id, or
    `"latest"`, may stand for any dataset or job. A method that starts a job returns when it has
    succeeded, or with `wait=False` at once. Work that must first ask what a table means raises
    `QuestionsError`.

    A call is tried again, up to `retries` times, if the service is busy or the connection is lost.
    That never creates anything twice.
    """

    def __init__(
        self,
        url: str | None = None,
        key: str | None = None,
        *,
        retries: int = 6,
        progress: bool = True,
    ) -> None:
        """Set up the client. `url` and `key` default to FAIRSP_URL and FAIRSP_API_KEY, and
        `progress` shows progress bars."""
        url = url or os.environ.get("FAIRSP_URL") or DEFAULT_URL
        key = key or os.environ.get("FAIRSP_API_KEY")
        self._connection = Connection(url, key, retries=retries, progress=progress)

    def upload(self, table: Table, **fields: Any) -> Dataset:
        """Upload a pandas or polars table, or a file, and return the dataset once it is ready."""
        return Dataset.upload(self._connection, table, fields)

    def inspect(self, table: Table, **fields: Any) -> Fields:
        """Return the `rows`, `columns` and `findings` that an upload with these fields would give.

        No field is required, nothing is stored, and questions are returned and not raised.
        """
        return with_attributes(post_table(self._connection, "/v1/inspections", table, fields))

    def add_sample(self) -> Dataset:
        """Add the service's made-up loan applications as a new dataset, and return it."""
        return Dataset(self._connection, self._connection.post("/v1/datasets/sample", {})).wait()

    def train(self, dataset: Dataset | str, *, wait: bool = True, **settings: Any) -> Model:
        """Train a model on a dataset."""
        return self._start(Model, "/v1/jobs", dataset, settings, wait)

    def audit(
        self,
        dataset: Dataset | str,
        model: Model | str | None = None,
        *,
        wait: bool = True,
        **settings: Any,
    ) -> Job:
        """Measure how decisions differ between groups: a stored `model`'s, or else those in a
        `prediction_column`."""
        source = {} if model is None else {"job_id": _id_of(model)}
        return self._start(Job, "/v1/audits", dataset, settings | source, wait)

    def experiment(self, dataset: Dataset | str, *, wait: bool = True, **settings: Any) -> Job:
        """Compare training methods on a dataset, over a grid of privacy settings and seeds."""
        return self._start(Job, "/v1/experiments", dataset, settings, wait)

    def _start(
        self, kind: type[JobType], path: str, dataset: Dataset | str, settings: Json, wait: bool
    ) -> JobType:
        """Post a job's request to `path`, and return the job as an instance of `kind`."""
        accepted = self._connection.post(path, {"dataset_id": _id_of(dataset), **settings})
        library = "polars" if isinstance(dataset, str) else dataset.library
        job = kind(self._connection, accepted, library)
        return job.wait() if wait else job

    def monitor(self, job: Job | str, **settings: Any) -> Monitor:
        """Start a monitor, which follows a model or an audit's column over batches of new rows."""
        created = self._connection.post("/v1/monitors", {"job_id": _id_of(job), **settings})
        return Monitor(self._connection, created)

    def plan(self, **study: Any) -> Fields:
        """Work out how precise a study's gap will be, or how many people it needs."""
        return with_attributes(self._connection.post("/v1/plans", study))

    def get_dataset(self, dataset_id: str) -> Dataset:
        """Fetch a dataset by its id."""
        return Dataset(self._connection, {"id": dataset_id}).refresh()

    def get_job(self, job_id: str) -> Job:
        """Fetch a job by its id. A training job comes back as a `Model`."""
        return self._as_job(Job(self._connection, {"id": job_id}).refresh().fields)

    def get_model(self, job_id: str) -> Model:
        """Return a training job's model without calling the service, so that a key with the role
        `predict` can use it."""
        return Model(self._connection, {"id": job_id})

    def get_monitor(self, monitor_id: str) -> Monitor:
        """Fetch a monitor by its id."""
        return Monitor(self._connection, {"id": monitor_id}).refresh()

    def datasets(self, **filters: Any) -> Iterator[Dataset]:
        """Iterate over the project's datasets that fit the filters, newest first."""
        return (
            Dataset(self._connection, fields) for fields in self._list_all("/v1/datasets", filters)
        )

    def jobs(self, **filters: Any) -> Iterator[Job]:
        """Iterate over the project's jobs that fit the filters, newest first."""
        return map(self._as_job, self._list_all("/v1/jobs", filters))

    def monitors(self) -> Iterator[Monitor]:
        """Iterate over the project's monitors, newest first. Each has its batches once it is
        refreshed."""
        return (Monitor(self._connection, fields) for fields in self._list_all("/v1/monitors", {}))

    def _as_job(self, fields: Json) -> Job:
        """Wrap a job's JSON in a `Model` if it is a training job, and otherwise in a `Job`."""
        return (Model if fields["kind"] == "train" else Job)(self._connection, fields)

    def _list_all(self, path: str, filters: Json) -> Iterator[Json]:
        """Yield every item of one of the API's lists, fetching each page when it is needed."""
        page = self._connection.read(path, **filters)
        yield from page["items"]
        while page["next"]:
            page = self._connection.read(path, **filters, cursor=page["next"])
            yield from page["items"]

    def close(self) -> None:
        """Close the connections to the service."""
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client of {self._connection.url}>"

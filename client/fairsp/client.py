"""The way in."""

import os
from collections.abc import Iterator
from typing import Any, Self, TypeVar

from fairsp.connection import Connection, Json
from fairsp.fields import Fields, with_attributes
from fairsp.resources import Dataset, Job, Model, Monitor, Resource
from fairsp.tables import Table

DEFAULT_URL = "http://127.0.0.1:8000"
J = TypeVar("J", bound=Job)


def _id(given: Resource | str) -> str:
    return given if isinstance(given, str) else given.id


class Client:
    """Keyword arguments are the API's fields. Lists and dicts are given as they are, and an id, or
    `"latest"`, may stand for any dataset or job.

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
        """`url` and `key` default to FAIRSP_URL and FAIRSP_API_KEY."""
        url = url or os.environ.get("FAIRSP_URL") or DEFAULT_URL
        key = key or os.environ.get("FAIRSP_API_KEY")
        self._connection = Connection(url, key, retries=retries, progress=progress)

    def upload(self, table: Table, **fields: Any) -> Dataset:
        """Send a pandas or polars table, or a file, and wait until it is ready."""
        if isinstance(like := fields.get("like"), Resource):
            fields["like"] = like.id
        return Dataset.upload(self._connection, table, fields)

    def add_sample(self) -> Dataset:
        """The service's made-up loan applications, as a new dataset."""
        return Dataset(self._connection, self._connection.post("/v1/datasets/sample", {})).wait()

    def train(self, dataset: Dataset | str, *, wait: bool = True, **settings: Any) -> Model:
        return self._start(Model, "/v1/jobs", dataset, settings, wait)

    def audit(
        self,
        dataset: Dataset | str,
        model: Model | str | None = None,
        *,
        wait: bool = True,
        **settings: Any,
    ) -> Job:
        """Of a stored `model`, or else of a `prediction_column`."""
        source = {} if model is None else {"job_id": _id(model)}
        return self._start(Job, "/v1/audits", dataset, settings | source, wait)

    def experiment(self, dataset: Dataset | str, *, wait: bool = True, **settings: Any) -> Job:
        return self._start(Job, "/v1/experiments", dataset, settings, wait)

    def _start(
        self, kind: type[J], path: str, dataset: Dataset | str, settings: Json, wait: bool
    ) -> J:
        accepted = self._connection.post(path, {"dataset_id": _id(dataset), **settings})
        job = kind(
            self._connection, accepted, "polars" if isinstance(dataset, str) else dataset.library
        )
        return job.wait() if wait else job

    def monitor(self, job: Job | str, **settings: Any) -> Monitor:
        """Start to follow a model, or an audit's column."""
        created = self._connection.post("/v1/monitors", {"job_id": _id(job), **settings})
        return Monitor(self._connection, created)

    def plan(self, **study: Any) -> Fields:
        return with_attributes(self._connection.post("/v1/plans", study))

    def get_dataset(self, dataset_id: str) -> Dataset:
        return Dataset(self._connection, {"id": dataset_id}).refresh()

    def get_job(self, job_id: str) -> Job:
        return self._job(Job(self._connection, {"id": job_id}).refresh().fields)

    def get_model(self, job_id: str) -> Model:
        """It makes no call, so that a key with the role `predict` can use it."""
        return Model(self._connection, {"id": job_id})

    def get_monitor(self, monitor_id: str) -> Monitor:
        return Monitor(self._connection, {"id": monitor_id}).refresh()

    def datasets(self, **filters: Any) -> Iterator[Dataset]:
        """Newest first, as are jobs and monitors."""
        return (Dataset(self._connection, own) for own in self._listed("/v1/datasets", filters))

    def jobs(self, **filters: Any) -> Iterator[Job]:
        return map(self._job, self._listed("/v1/jobs", filters))

    def monitors(self) -> Iterator[Monitor]:
        """Each has its batches once it is refreshed."""
        return (Monitor(self._connection, own) for own in self._listed("/v1/monitors", {}))

    def _job(self, fields: Json) -> Job:
        return (Model if fields["kind"] == "train" else Job)(self._connection, fields)

    def _listed(self, path: str, filters: Json) -> Iterator[Json]:
        page = self._connection.read(path, **filters)
        yield from page["items"]
        while page["next"]:
            page = self._connection.read(path, **filters, cursor=page["next"])
            yield from page["items"]

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Client of {self._connection.url}>"

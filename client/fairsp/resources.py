"""The client's datasets, jobs, models and monitors. Each has the API's fields as attributes."""

import datetime
import json
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Self

import httpx

from fairsp.connection import Connection, Json, path_of
from fairsp.errors import FailedError, FairSPError, raise_questions
from fairsp.fields import Fields, with_attributes
from fairsp.reports import Report, in_frame
from fairsp.tables import Library, Table, as_file, library_of, read_csv

_WAIT_SECONDS = 0.5
"""How long each poll of an unfinished job waits, which sets how often its progress bar moves. The
service answers as soon as the job ends."""
_BATCH_ANSWERS = ("no_score_values", "real_score_values")
"""The fields that answer a question about a monitor's batch, and that no upload takes."""


class Resource:
    """Something that the service stores under an id, with its fields as attributes."""

    _COLLECTION: ClassVar[str]
    """The part of the API's path that comes before the id, such as "jobs"."""
    _REPR_FIELDS: ClassVar[tuple[str, ...]] = ("name", "status")
    """The fields that `repr` shows."""

    def __init__(self, connection: Connection, fields: Json, library: Library = "polars") -> None:
        self._connection = connection
        self.library = library
        """The library, pandas or polars, whose tables its results come back as."""
        self.fields: Fields = with_attributes(fields)
        """Its JSON, as last read from the service."""

    @property
    def id(self) -> str:
        """The id that the service knows it by."""
        return str(self.fields["id"])

    @property
    def _path(self) -> str:
        """Its path in the API."""
        return path_of(self._COLLECTION, self.id)

    def refresh(self, wait: float | None = None) -> Self:
        """Read its fields again. The service first waits up to `wait` seconds for unfinished work
        to end."""
        self.fields = with_attributes(self._connection.read(self._path, wait=wait))
        return self

    def delete(self) -> None:
        """Erase it from the service."""
        self._connection.call("DELETE", self._path)

    def _act(self, action: str, **request: Any) -> Self:
        """Post an action, such as "cancel", and keep the changed fields that the service answers
        with."""
        self.fields = with_attributes(self._connection.post(f"{self._path}/{action}", request))
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "fields":
            raise AttributeError(name)
        if len(self.fields) == 1:  # Only its id is known so far.
            self.refresh()
        return getattr(self.fields, name)

    def __repr__(self) -> str:
        shown = (
            f", {name}={self.fields[name]!r}" for name in self._REPR_FIELDS if self.fields.get(name)
        )
        return f"<{type(self).__name__} {self.id}{''.join(shown)}>"


def post_table(connection: Connection, path: str, table: Table, fields: Json) -> Json:
    """POST a table with an upload's fields, and return the answer's JSON."""
    if isinstance(like := fields.get("like"), Resource):
        fields = fields | {"like": like.id}
    with as_file(table) as (name, file), connection.send_file(path, name, file, fields) as answer:
        return dict(json.loads(answer.read()))


class Dataset(Resource):
    """An uploaded table."""

    _COLLECTION = "datasets"
    _REPR_FIELDS = ("name", "status", "rows")

    @classmethod
    def upload(cls, connection: Connection, table: Table, fields: Json) -> Self:
        """Upload a table with the API's upload fields, and return the dataset once it is ready."""
        accepted = post_table(connection, "/v1/datasets", table, fields)
        return cls(connection, accepted, library_of(table) or "polars").wait()

    def wait(self) -> Self:
        """Wait until the service has read the file. Raise `FailedError` if it could not."""
        with self._connection.progress_bar() as bar:
            bar.add_task("reading the file", total=None)
            while self.status == "pending":
                self.refresh(wait=30)
        if self.status != "ready":
            raise_questions(self.error, self.fields)
            raise FailedError(self.error)
        return self


class Job(Resource):
    """Work that the service runs in the background: an audit, an experiment or a training job."""

    _COLLECTION = "jobs"
    _REPR_FIELDS = ("name", "status", "verdict")

    def wait(self) -> Self:
        """Wait until the job has succeeded, or raise `FailedError`. An interrupt cancels the
        job."""
        with self._connection.progress_bar() as bar:
            task = bar.add_task("queued", total=1)
            try:
                while self.status in ("queued", "running"):
                    progress = self.refresh(wait=_WAIT_SECONDS).progress
                    bar.update(task, description=progress.stage, completed=progress.fraction)
            except KeyboardInterrupt:
                with suppress(FairSPError):
                    self.cancel()
                raise
        if self.status != "succeeded":
            raise_questions(self.error, self.fields)
            raise FailedError(self.error or f"The job was {self.status}.")
        return self

    def cancel(self) -> Self:
        """Ask the service to stop the job."""
        return self._act("cancel")

    @cached_property
    def report(self) -> Report:
        """The job's report. Reading it waits for the job to succeed."""
        return Report(self._connection, self.wait()._path, self.library)


class Model(Job):
    """A training job, and the model that it made."""

    def predict(self, table: Table, *, reasons: int = 0, **fields: Any) -> Any:
        """Return a table with `label`, `score` and `probability` for each row, in order.

        It is a pandas table, with the same index, if `table` is one. `reasons` is how many of the
        features behind each score to list. `fields` are those of the API's `predict-file`.
        """
        library = library_of(table)
        with self.predictions_as_csv(table, reasons=reasons, **fields) as answer:
            content = answer.read()
        for warning in json.loads(answer.headers["FairSP-Warnings"]):
            warnings.warn(warning, stacklevel=2)
        text_columns = [f"reason_{rank}_value" for rank in range(1, reasons + 1)]
        if id_column := fields.get("id_column"):
            text_columns.append(id_column)
        predictions = read_csv(content, library or "polars", text_columns=text_columns)
        if library == "pandas":
            return predictions.set_axis(table.index)  # type: ignore[union-attr]
        return predictions

    @contextmanager
    def predictions_as_csv(self, table: Table, **fields: Any) -> Iterator[httpx.Response]:
        """Score a table, and yield the service's CSV response as a stream."""
        path = f"{self._path}/predict-file"
        with (
            as_file(table, numbered=True) as (name, file),
            self._connection.send_file(path, name, file, fields) as answer,
        ):
            yield answer

    def save(self, path: str | os.PathLike[str]) -> None:
        """Save the model as an ONNX file."""
        Path(path).write_bytes(self._connection.call("GET", f"{self._path}/model.onnx").content)


class Monitor(Resource):
    """A monitor, which audits each new batch of a model's decisions. It raises an alarm if the
    model passes its fairness limit or its data drifts."""

    _COLLECTION = "monitors"
    _REPR_FIELDS = ("name", "state", "batch_count")

    def add(
        self,
        batch: "Dataset | Table",
        *,
        name: str | None = None,
        date: datetime.date | str | None = None,
        **fields: Any,
    ) -> Job:
        """Audit a batch, refresh the monitor, and return the audit's job.

        A table is uploaded with the fields of the monitored job's dataset, which any `fields`
        override. The answers to an audit's questions, such as `no_score_values`, go to the audit.
        """
        answers = {field: fields.pop(field) for field in _BATCH_ANSWERS if field in fields}
        if not isinstance(batch, Dataset):
            batch = Dataset.upload(
                self._connection, batch, {"like": self.id, "name": name} | fields
            )
        request = {"dataset_id": batch.id, "name": name, "date": date} | answers
        accepted = self._connection.post(f"{self._path}/batches", request)
        try:
            return Job(self._connection, accepted, batch.library).wait()
        finally:
            self.refresh()

    def withdraw(self, batch_id: str) -> Self:
        """Take a batch out, as if it had never come."""
        self._connection.call("DELETE", path_of(self._COLLECTION, self.id, "batches", batch_id))
        return self.refresh()

    def acknowledge(self) -> Self:
        """Mark the open alarms as seen."""
        return self._act("acknowledge")

    def restart(self, *, new_reference: bool = False) -> Self:
        """Close the alarms, and gather evidence afresh. With `new_reference`, drift is measured
        from the next batch."""
        return self._act("restart", new_reference=new_reference)

    def html(self) -> str:
        """Fetch the monitor's page, as self-contained HTML."""
        return self._connection.call("GET", f"{self._path}/report.html").text

    def _repr_html_(self) -> str:
        """Return the HTML that a notebook shows."""
        return in_frame(self.html())

"""Datasets, jobs, models and monitors. Each has the API's fields as attributes."""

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
from fairsp.errors import FailedError, FairSPError
from fairsp.fields import Fields, with_attributes
from fairsp.reports import Report, in_frame
from fairsp.tables import Library, Table, as_file, library_of, read_csv

_WAIT_SECONDS = 0.5
"""For each look at unfinished work. The service answers as soon as the work ends."""


class Resource:
    _KIND: ClassVar[str]
    _SHOWN: ClassVar[tuple[str, ...]] = ("name", "status")

    def __init__(self, connection: Connection, fields: Json, library: Library = "polars") -> None:
        self._connection, self.library = connection, library
        self.fields: Fields = with_attributes(fields)
        """As last read from the service."""

    @property
    def id(self) -> str:
        return str(self.fields["id"])

    @property
    def _path(self) -> str:
        return path_of(self._KIND, self.id)

    def refresh(self, wait: float | None = None) -> Self:
        self.fields = with_attributes(self._connection.read(self._path, wait=wait))
        return self

    def delete(self) -> None:
        self._connection.call("DELETE", self._path)

    def _act(self, action: str, **request: Any) -> Self:
        """For the routes that answer with the changed resource."""
        self.fields = with_attributes(self._connection.post(f"{self._path}/{action}", request))
        return self

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "fields":
            raise AttributeError(name)
        if len(self.fields) == 1:  # Only its id is known so far.
            self.refresh()
        return getattr(self.fields, name)

    def __repr__(self) -> str:
        shown = (f", {name}={self.fields[name]!r}" for name in self._SHOWN if self.fields.get(name))
        return f"<{type(self).__name__} {self.id}{''.join(shown)}>"


class Dataset(Resource):
    _KIND, _SHOWN = "datasets", ("name", "status", "rows")

    @classmethod
    def upload(cls, connection: Connection, table: Table, fields: Json) -> Self:
        with (
            as_file(table) as (name, file),
            connection.send_file("/v1/datasets", name, file, fields) as answer,
        ):
            accepted = json.loads(answer.read())
        return cls(connection, accepted, library_of(table) or "polars").wait()

    def wait(self) -> Self:
        """Until it is ready."""
        with self._connection.progress_bar() as bar:
            bar.add_task("reading the file", total=None)
            while self.status == "pending":
                self.refresh(wait=30)
        if self.status != "ready":
            raise FailedError(self.error)
        return self


class Job(Resource):
    _KIND, _SHOWN = "jobs", ("name", "status", "verdict")

    def wait(self) -> Self:
        """Until it has succeeded. An interrupt cancels it."""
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
            raise FailedError(self.error or f"The job was {self.status}.")
        return self

    def cancel(self) -> Self:
        return self._act("cancel")

    @cached_property
    def report(self) -> Report:
        return Report(self._connection, self.wait()._path, self.library)


class Model(Job):
    """A training job."""

    def predict(self, table: Table, *, reasons: int = 0, **fields: Any) -> Any:
        """A table with `label`, `score` and `probability` for each row, in order. It is a pandas
        table, with the same index, if `table` is one. `fields` are those of `predict-file`."""
        library, copied = library_of(table), fields.get("id_column")
        with self.predictions_as_csv(table, reasons=reasons, **fields) as answer:
            content = answer.read()
        for warning in json.loads(answer.headers["FairSP-Warnings"]):
            warnings.warn(warning, stacklevel=2)
        values = [f"reason_{rank}_value" for rank in range(1, reasons + 1)]
        found = read_csv(content, library or "polars", texts=[*filter(None, [copied]), *values])
        return found.set_axis(table.index) if library == "pandas" else found  # type: ignore[union-attr]

    @contextmanager
    def predictions_as_csv(self, table: Table, **fields: Any) -> Iterator[httpx.Response]:
        """The service's own answer, as a stream."""
        path = f"{self._path}/predict-file"
        with (
            as_file(table, numbered=True) as (name, file),
            self._connection.send_file(path, name, file, fields) as answer,
        ):
            yield answer

    def save(self, path: str | os.PathLike[str]) -> None:
        """As an ONNX file."""
        Path(path).write_bytes(self._connection.call("GET", f"{self._path}/model.onnx").content)


class Monitor(Resource):
    _KIND, _SHOWN = "monitors", ("name", "state", "batch_count")

    def add(
        self,
        batch: "Dataset | Table",
        *,
        name: str | None = None,
        date: datetime.date | str | None = None,
        **fields: Any,
    ) -> Job:
        """Audit a batch, and refresh the monitor. A table is uploaded like the job's dataset, with
        any `fields` in place of its own."""
        if not isinstance(batch, Dataset):
            batch = Dataset.upload(
                self._connection, batch, {"like": self.id, "name": name} | fields
            )
        request = {"dataset_id": batch.id, "name": name, "date": date}
        accepted = self._connection.post(f"{self._path}/batches", request)
        try:
            return Job(self._connection, accepted, batch.library).wait()
        finally:
            self.refresh()

    def withdraw(self, batch_id: str) -> Self:
        self._connection.call("DELETE", path_of(self._KIND, self.id, "batches", batch_id))
        return self.refresh()

    def acknowledge(self) -> Self:
        return self._act("acknowledge")

    def restart(self, *, new_reference: bool = False) -> Self:
        return self._act("restart", new_reference=new_reference)

    def html(self) -> str:
        return self._connection.call("GET", f"{self._path}/report.html").text

    def _repr_html_(self) -> str:
        return in_frame(self.html())

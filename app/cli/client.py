"""The HTTP client behind `fairsp train`, `audit` and `predict`."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any
from urllib.parse import quote

import httpx
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from core.errors import FairSPError

Json = dict[str, Any]


def _progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def job_path(job_id: str) -> str:
    return f"/v1/jobs/{quote(job_id, safe='')}"


class Client:
    def __init__(self, url: str, key: str | None) -> None:
        if not key or not key.isascii():
            raise FairSPError("Set FAIRSP_API_KEY to an API key. `fairsp keys create` makes one.")
        self._url = url
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {key.strip()}"},
            timeout=httpx.Timeout(None, connect=10),
            # Loading certificates is slow, and http has no use for them.
            verify=not url.startswith("http://"),
        )

    @contextmanager
    def stream(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, self._url.rstrip("/") + path, **options) as response:
                if not response.is_success:
                    response.read()
                    is_problem = "problem+json" in response.headers.get("content-type", "")
                    other = f"{self._url} answered {response.status_code} {response.reason_phrase}."
                    raise FairSPError(response.json()["detail"] if is_problem else other)
                yield response
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise FairSPError(
                f"Cannot reach the service at {self._url} ({error}). Start it with `fairsp serve`, "
                "or set FAIRSP_URL."
            ) from None

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        with self.stream(method, path, **options) as response:
            response.read()
        return response

    @contextmanager
    def send_file(self, path: str, file: IO[bytes], fields: Json) -> Iterator[httpx.Response]:
        size = file.seek(0, io.SEEK_END)
        file.seek(0)
        with _progress_bar() as bar:
            watched = bar.wrap_file(file, size, description="uploading")  # type: ignore[arg-type]
            with self.stream(
                "POST", path, data=fields, files={"file": ("table", watched)}
            ) as response:
                yield response

    def upload(self, file: IO[bytes], fields: Json) -> Json:
        with self.send_file("/v1/datasets", file, fields) as response:
            response.read()
        dataset: Json = response.json()
        with _progress_bar() as bar:
            bar.add_task("reading the file", total=None)
            while dataset["status"] == "pending":
                dataset = self.call("GET", f"/v1/datasets/{dataset['id']}?wait=30").json()
        if dataset["status"] != "ready":
            raise FairSPError(dataset["error"])
        return dataset

    def run(self, path: str, request: Json) -> Json:
        """Start a job and follow it to its end. Ctrl-C cancels it."""
        job: Json = self.call("POST", path, json=request).json()
        with _progress_bar() as bar:
            task = bar.add_task("queued", total=1)
            try:
                while job["status"] in ("queued", "running"):
                    job = self.call("GET", f"{job_path(job['id'])}?wait=0.4").json()
                    bar.update(
                        task,
                        description=job["progress"]["stage"],
                        completed=job["progress"]["fraction"],
                    )
            except KeyboardInterrupt:
                with suppress(FairSPError):
                    self.call("POST", f"{job_path(job['id'])}/cancel")
                raise
        if job["status"] != "succeeded":
            raise FairSPError(job["error"] or f"The job was {job['status']}.")
        return job

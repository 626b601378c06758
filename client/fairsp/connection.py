"""HTTP calls, tried again where that is safe."""

import io
import json
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any
from urllib.parse import quote

import httpx
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from fairsp.errors import FairSPError, RefusedError, UnreachableError

Json = dict[str, Any]
_PASSING = (408, 429, 502, 503, 504)
"""Statuses after which the same request may work."""
_FIRST_PAUSE, _LONGEST_PAUSE = 0.25, 10


def path_of(*parts: str) -> str:
    return "/v1/" + "/".join(quote(part, safe="") for part in parts)


def as_json(fields: Json) -> Json:
    """With numpy's numbers, dates and tuples as JSON has them, and without fields that are None."""

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    given = {name: value for name, value in fields.items() if value is not None}
    return dict(json.loads(json.dumps(given, default=plain)))


def _as_form(fields: Json) -> Json:
    def text(value: Any) -> Any:
        return value if isinstance(value, str) else json.dumps(value)

    return {
        name: list(map(text, value)) if isinstance(value, list) else text(value)
        for name, value in as_json(fields).items()
    }


class Connection:
    def __init__(self, url: str, key: str | None, *, retries: int, progress: bool) -> None:
        if not key or not key.isascii():
            raise FairSPError("Set FAIRSP_API_KEY to an API key. `fairsp keys create` makes one.")
        self.url, self._retries, self._progress = url.rstrip("/"), retries, progress
        self._has_answered = False
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {key.strip()}"},
            timeout=httpx.Timeout(None, connect=10),
            # Loading certificates is slow, and http has no use for them.
            verify=not url.startswith("http://"),
        )

    def close(self) -> None:
        self._http.close()

    def progress_bar(self) -> Progress:
        # In a notebook, standard error is red and rich's own display needs widgets.
        in_notebook = "ipykernel" in sys.modules
        console = Console(
            stderr=not in_notebook, force_jupyter=False, force_terminal=in_notebook or None
        )
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        is_shown = self._progress and console.is_terminal
        return Progress(*columns, console=console, transient=True, disable=not is_shown)

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        return self._send(method, path, stream=False, **options)

    def read(self, path: str, **query: Any) -> Json:
        return dict(self.call("GET", path, params=as_json(query)).json())

    def post(self, path: str, fields: Json, **query: Any) -> Json:
        return dict(self.call("POST", path, json=as_json(fields), params=query).json())

    @contextmanager
    def send_file(
        self, path: str, name: str, file: IO[bytes], fields: Json, **query: Any
    ) -> Iterator[httpx.Response]:
        """The answer is a stream."""
        size = file.seek(0, io.SEEK_END)
        with self.progress_bar() as bar:
            watched = bar.wrap_file(file, size, description="uploading")  # type: ignore[arg-type]
            form = {"data": _as_form(fields), "files": {"file": (name, watched)}, "params": query}
            response = self._send("POST", path, stream=True, **form)
        try:
            with closing(response):
                yield response
        except httpx.HTTPError as error:
            raise self._unreachable(error) from None

    def _send(self, method: str, path: str, *, stream: bool, **options: Any) -> httpx.Response:
        # Every try has the same key, so one whose answer was lost creates nothing twice.
        headers = {"Idempotency-Key": secrets.token_hex(16)} if method == "POST" else {}
        attempt = 0
        while True:
            pause, may_retry = _FIRST_PAUSE * 2**attempt, attempt < self._retries
            try:
                request = self._http.build_request(
                    method, self.url + path, headers=headers, **options
                )
                response = self._http.send(request, stream=stream)
                self._has_answered = True
                if response.is_success:
                    return response
                response.read()
                if not (may_retry and response.status_code in _PASSING):
                    raise self._refusal(response)
                asked = response.headers.get("Retry-After", "")
                pause = max(pause, int(asked) if asked.isdigit() else 0)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                # An address that never answered is more likely wrong than down.
                is_wrong = isinstance(error, httpx.ConnectError) and not self._has_answered
                is_lost = isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError)
                if is_wrong or not (may_retry and is_lost):
                    raise self._unreachable(error) from None
            time.sleep(min(pause, _LONGEST_PAUSE))
            attempt += 1

    def _refusal(self, response: httpx.Response) -> RefusedError:
        message = f"{self.url} answered {response.status_code} {response.reason_phrase}."
        if "problem+json" in response.headers.get("content-type", ""):
            message = response.json()["detail"]
        return RefusedError(message, response.status_code)

    def _unreachable(self, error: Exception) -> UnreachableError:
        return UnreachableError(
            f"Cannot reach the service at {self.url} ({error}). Start it with `fairsp serve`, "
            "or set FAIRSP_URL."
        )

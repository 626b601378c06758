"""The client's HTTP calls to the service, which are tried again where that is safe."""

import io
import json
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import IO, Any, NoReturn
from urllib.parse import quote

import httpx
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from fairsp.errors import FairSPError, RefusedError, UnreachableError, raise_questions

Json = dict[str, Any]
_RETRY_STATUSES = (408, 429, 502, 503, 504)
"""The HTTP statuses after which the same request may work."""
_FIRST_PAUSE_SECONDS = 0.25
"""The pause before the first retry, which doubles for each later one. A shorter one recovers
sooner, and presses a busy service harder."""
_MAX_PAUSE_SECONDS = 10
"""The longest pause between tries, even if Retry-After asks for more, so that a call does not seem
to hang."""


def path_of(*parts: str) -> str:
    """Return the API's path that has these parts, each escaped for a URL."""
    return "/v1/" + "/".join(quote(part, safe="") for part in parts)


def as_json(fields: Json) -> Json:
    """Return the fields that are not None, with numpy's numbers, dates and tuples turned into
    JSON's types."""

    def plain(value: Any) -> Any:
        return value.tolist() if hasattr(value, "tolist") else str(value)

    present = {name: value for name, value in fields.items() if value is not None}
    return dict(json.loads(json.dumps(present, default=plain)))


def _as_form(fields: Json) -> Json:
    """Return the fields as a multipart form takes them: a list as repeats, and any other value that
    is not text as JSON."""

    def text(value: Any) -> Any:
        return value if isinstance(value, str) else json.dumps(value)

    return {
        name: list(map(text, value)) if isinstance(value, list) else text(value)
        for name, value in as_json(fields).items()
    }


class Connection:
    """An HTTP session with one service and one API key. It raises only the client's own errors."""

    def __init__(self, url: str, key: str | None, *, retries: int, progress: bool) -> None:
        if not key or not key.isascii():
            raise FairSPError("Set FAIRSP_API_KEY to an API key. `fairsp keys create` makes one.")
        self.url = url.rstrip("/")
        self._retries = retries
        self._progress = progress
        self._has_answered = False
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {key.strip()}"},
            timeout=httpx.Timeout(None, connect=10),
            # Loading certificates is slow, and http has no use for them.
            verify=not url.startswith("http://"),
        )

    def close(self) -> None:
        """Close the session's sockets."""
        self._http.close()

    def progress_bar(self) -> Progress:
        """Return a progress bar, which shows only in a terminal or a notebook, and only if progress
        is on."""
        # In a notebook, standard error is red and rich's own display needs widgets.
        in_notebook = "ipykernel" in sys.modules
        console = Console(
            stderr=not in_notebook, force_jupyter=False, force_terminal=in_notebook or None
        )
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn()
        is_shown = self._progress and console.is_terminal
        return Progress(*columns, console=console, transient=True, disable=not is_shown)

    def call(self, method: str, path: str, **options: Any) -> httpx.Response:
        """Send a request and return its whole response. `options` are httpx's."""
        return self._send(method, path, stream=False, **options)

    def read(self, path: str, **query: Any) -> Json:
        """GET a path, and return its JSON."""
        return dict(self.call("GET", path, params=as_json(query)).json())

    def post(self, path: str, fields: Json, **query: Any) -> Json:
        """POST the fields as JSON, and return the answer's JSON."""
        return dict(self.call("POST", path, json=as_json(fields), params=query).json())

    @contextmanager
    def send_file(
        self, path: str, name: str, file: IO[bytes], fields: Json, **query: Any
    ) -> Iterator[httpx.Response]:
        """POST a file and its fields as a form, with a progress bar, and yield the response as a
        stream."""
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
        """Send a request until it succeeds or may not be tried again, and return the response.

        It is tried again after a lost connection or one of `_RETRY_STATUSES`. The pause doubles
        each time, and follows the service's Retry-After where that is longer.
        """
        # Every try has the same key, so one whose answer was lost creates nothing twice.
        headers = {"Idempotency-Key": secrets.token_hex(16)} if method == "POST" else {}
        attempt = 0
        while True:
            pause = _FIRST_PAUSE_SECONDS * 2**attempt
            may_retry = attempt < self._retries
            try:
                request = self._http.build_request(
                    method, self.url + path, headers=headers, **options
                )
                response = self._http.send(request, stream=stream)
                self._has_answered = True
                if response.is_success:
                    return response
                response.read()
                if not (may_retry and response.status_code in _RETRY_STATUSES):
                    self._raise_refusal(response)
                retry_after = response.headers.get("Retry-After", "")
                pause = max(pause, int(retry_after) if retry_after.isdigit() else 0)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                # An address that never answered is more likely wrong than down.
                is_wrong_address = isinstance(error, httpx.ConnectError) and not self._has_answered
                is_lost = isinstance(error, httpx.NetworkError | httpx.RemoteProtocolError)
                if is_wrong_address or not (may_retry and is_lost):
                    raise self._unreachable(error) from None
            time.sleep(min(pause, _MAX_PAUSE_SECONDS))
            attempt += 1

    def _raise_refusal(self, response: httpx.Response) -> NoReturn:
        """Raise the error for a response that is not a success, with the service's message and
        questions if it gave any."""
        message = f"{self.url} answered {response.status_code} {response.reason_phrase}."
        if "problem+json" in response.headers.get("content-type", ""):
            message = response.json()["detail"]
            raise_questions(message, response.json())
        raise RefusedError(message, response.status_code)

    def _unreachable(self, error: Exception) -> UnreachableError:
        """Return the error for a call that got no answer."""
        return UnreachableError(
            f"Cannot reach the service at {self.url} ({error}). Start it with `fairsp serve`, "
            "or set FAIRSP_URL."
        )

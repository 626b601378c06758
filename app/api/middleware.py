"""The middleware that gives every request an id, times it, logs it and catches its crashes."""

import asyncio
import logging
import re
import secrets
import time

from prometheus_client import Histogram
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.problems import out_of_space, problem
from core.logs import log_context

log = logging.getLogger("fairsp.access")
LATENCY = Histogram(
    "fairsp_request_duration_seconds",
    "Time to answer a request, in this API process.",
    ["method", "route", "status"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 10, 60),
    registry=None,
)
"""The Prometheus histogram of response times, by method, route and status."""
_ACTIONS = {"GET": "read", "DELETE": "erase"}
"""The access log's word for what each HTTP method does. Any other is "create" or "use"."""
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
"""The form of an `X-Request-ID` that a client may choose. Any other is replaced by a random id."""
_UNLOGGED_ROUTES = ("/healthz", "/readyz")
"""The health checks, which are polled so often that they would flood the access log."""


class RequestObserver:
    """ASGI middleware that sets a request's id, records it, and answers if its route does not."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started = time.perf_counter()
        status = 0  # It stays 0 until a response has begun.
        offered_id = dict(scope["headers"]).get(b"x-request-id", b"")
        request_id = (
            offered_id.decode() if _REQUEST_ID.fullmatch(offered_id) else secrets.token_hex(8)
        )
        log_context.set({"request_id": request_id})
        scope.setdefault("state", {})

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                extra_headers = [
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
                message["headers"] = [*message["headers"], *extra_headers]
            await send(message)

        try:
            await self._app(scope, receive, send_with_id)
        except asyncio.CancelledError:  # The service stops, and has given up waiting for this.
            if not status:
                stopping = problem(503, "The service is stopping. Try again shortly.")
                await stopping(scope, receive, send_with_id)
        except Exception as error:
            log.exception("request crashed")
            if not status:
                detail = f"Internal error. The service's log has it under request {request_id}."
                await (out_of_space(error) or problem(500, detail))(scope, receive, send_with_id)

        _record_request(scope, status, time.perf_counter() - started)


def _record_request(scope: Scope, status: int, seconds: float) -> None:
    """Add a finished request to the latency histogram and the access log."""
    # The route's template is logged and never the path, which may hold a report link.
    route = getattr(scope.get("route"), "path", None)
    method = scope["method"] if route and status != 405 else "other"
    LATENCY.labels(method, route or "other", status).observe(seconds)
    if route in _UNLOGGED_ROUTES:
        return
    state = scope["state"]
    caller = state.get("caller")
    params = scope.get("path_params", {})
    id_in_path = params.get("job_id") or params.get("dataset_id") or params.get("monitor_id") or ""
    fields = {
        "action": "create" if status in (201, 202) else _ACTIONS.get(method, "use"),
        "method": method,
        "route": route,
        "resource_id": state.get("resource_id", id_in_path[:32] or None),
        "status": status,
        "key_id": caller.key_id if caller else None,
        "project_id": caller.project_id if caller else None,
        "seconds": round(seconds, 5),
    }
    log.info("request", extra=fields)

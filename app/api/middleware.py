"""Around every request: its id, its line in the access log, its latency, and the last handler."""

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
_ACTIONS = {"GET": "read", "DELETE": "erase"}
_REQUEST_ID = re.compile(rb"[\w.-]{1,64}")
_QUIET = ("/healthz", "/readyz")


class Observer:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        started, status = time.perf_counter(), 0
        given = dict(scope["headers"]).get(b"x-request-id", b"")
        request_id = given.decode() if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        log_context.set({"request_id": request_id})
        state = scope.setdefault("state", {})

        async def send_with_id(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                added = [
                    (b"x-request-id", request_id.encode()),
                    (b"x-content-type-options", b"nosniff"),
                ]
                message["headers"] = [*message["headers"], *added]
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

        # The route's template is logged and never the path, which may hold a report link.
        route, seconds = getattr(scope.get("route"), "path", None), time.perf_counter() - started
        method = scope["method"] if route and status != 405 else "other"
        LATENCY.labels(method, route or "other", status).observe(seconds)
        if route not in _QUIET:
            caller, asked = state.get("caller"), scope.get("path_params", {})
            named = asked.get("job_id") or asked.get("dataset_id") or asked.get("monitor_id") or ""
            fields = {
                "action": "create" if status in (201, 202) else _ACTIONS.get(method, "use"),
                "method": method,
                "route": route,
                "resource_id": state.get("resource_id", named[:32] or None),
                "status": status,
                "key_id": caller and caller.key_id,
                "project_id": caller and caller.project_id,
                "seconds": round(seconds, 5),
            }
            log.info("request", extra=fields)

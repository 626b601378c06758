"""Turn errors into responses in the "problem details" JSON format of RFC 9457."""

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from core.errors import FairSPError, StorageFullError, UnavailableError, is_out_of_space
from core.fields import Documented
from core.findings import Finding, QuestionsError
from core.jobs.validation import describe_errors

log = logging.getLogger("fairsp.api")
MEDIA_TYPE = "application/problem+json"
"""The content type of an error response."""
SCHEMA_PATH = "#/components/schemas/{model}"
"""Where the OpenAPI document keeps a model's schema. `finish_document` adds that of `Problem`."""
_HEADERS_BY_STATUS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "2"},
}
"""The headers that tell a client what to do next, for each status that has any."""


class Problem(Documented):
    """The body of an error response. `detail` names the cause."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    findings: list[Finding]
    """Any questions that stopped the request. Send it again with the `fields` of one choice for
    each."""


def problem(
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    findings: Sequence[Finding] = (),
) -> JSONResponse:
    """Return an error response with this HTTP status and message."""
    body = Problem(
        title=HTTPStatus(status).phrase, status=status, detail=detail, findings=list(findings)
    )
    return JSONResponse(
        body.model_dump(mode="json"), status, headers or _HEADERS_BY_STATUS.get(status), MEDIA_TYPE
    )


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Return a route's `responses` argument, which lists these error statuses in OpenAPI."""
    content = {MEDIA_TYPE: {"schema": {"$ref": SCHEMA_PATH.format(model="Problem")}}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in statuses
    }


def add_problem_handlers(app: FastAPI) -> None:
    """Make the application answer FairSP's, pydantic's and Starlette's errors as problem JSON."""

    @app.exception_handler(FairSPError)
    async def handle_fairsp_error(_: Request, error: FairSPError) -> JSONResponse:
        if isinstance(error, UnavailableError):
            log.warning("a dependency is down", extra={"why": error.for_operator()})
        return problem(error.status, str(error))

    @app.exception_handler(QuestionsError)
    async def handle_questions(_: Request, error: QuestionsError) -> JSONResponse:
        return problem(error.status, str(error), findings=error.findings)

    @app.exception_handler(RequestValidationError)
    async def handle_invalid_request(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem(422, describe_errors(error.errors()))

    @app.exception_handler(HTTPException)
    async def handle_http_error(_: Request, error: HTTPException) -> JSONResponse:
        if isinstance(error.__cause__, FairSPError):  # FastAPI wraps what reading the body raises.
            return problem(error.__cause__.status, str(error.__cause__))
        return out_of_space(error.__cause__) or problem(
            error.status_code, error.detail, error.headers
        )


def out_of_space(error: BaseException | None) -> JSONResponse | None:
    """Return a 507 response if the error means that a disk is full, and otherwise None."""
    if is_out_of_space(error):
        return problem(StorageFullError.status, "The service's disk is full. Nothing was stored.")
    return None

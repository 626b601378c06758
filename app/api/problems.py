"""Errors as RFC 9457 problem JSON."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from core.errors import FairSPError, StorageFullError, UnavailableError, is_out_of_space
from core.jobs.validation import describe_errors

log = logging.getLogger("fairsp.api")
MEDIA_TYPE = "application/problem+json"
_HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    408: {"Connection": "close"},
    429: {"Retry-After": "5"},
    503: {"Retry-After": "2"},
}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(body.model_dump(), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    content = {MEDIA_TYPE: {"schema": Problem.model_json_schema()}}
    return {
        status: {"description": HTTPStatus(status).phrase, "content": content}
        for status in statuses
    }


def add_problem_handlers(app: FastAPI) -> None:
    @app.exception_handler(FairSPError)
    async def own(_: Request, error: FairSPError) -> JSONResponse:
        if isinstance(error, UnavailableError):
            log.warning("a dependency is down", extra={"why": error.for_operator()})
        return problem(error.status, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        return problem(422, describe_errors(error.errors()))

    @app.exception_handler(HTTPException)
    async def http(_: Request, error: HTTPException) -> JSONResponse:
        if isinstance(error.__cause__, FairSPError):  # FastAPI wraps what reading the body raises.
            return problem(error.__cause__.status, str(error.__cause__))
        return out_of_space(error.__cause__) or problem(
            error.status_code, error.detail, error.headers
        )


def out_of_space(error: BaseException | None) -> JSONResponse | None:
    if is_out_of_space(error):
        return problem(StorageFullError.status, "The service's disk is full. Nothing was stored.")
    return None

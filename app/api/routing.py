"""Routes that check the key before they read any of the body, and bound the body's size."""

import asyncio
import hashlib
from collections.abc import Callable, Coroutine
from typing import Annotated, Any, Protocol, TypeVar

from fastapi import APIRouter, Header, Path, Query, Request, Response, params
from fastapi.routing import APIRoute
from pydantic import AfterValidator, BaseModel, model_validator
from sqlalchemy.orm import Session
from starlette.types import Message, Receive

from app.api.problems import documented
from app.api.service import Service
from core.errors import ForbiddenError, LimitError, NotFoundError, StalledError
from core.fields import Name, Strict
from core.store.keys import Caller
from core.store.models import ID_PATTERN, Role
from core.store.queue.admission import Submission
from core.store.records import LATEST
from core.store.store import Store

MAX_JSON_BYTES = 8 * 1024**2
_FORM_FIELD_BYTES = 64 * 1024
_MOST_FORM_FILES, _LONGEST_FORM_FIELD = 8, 256 * 1024
_ROLES = "x-roles"
ALSO_READERS = {_ROLES: [Role.ADMIN, Role.READ]}
ALSO_PREDICTORS = {_ROLES: [Role.ADMIN, Role.PREDICT]}
ANY_ROLE = {_ROLES: list(Role)}
"""For a route's `openapi_extra`. A route with none takes admin keys only."""


def _exact(given: str) -> str:
    if given == LATEST:
        raise NotFoundError(
            "Erasing takes an id, and not `latest`: a repeated request would erase the next newest "
            "too. Read `latest` to find its id."
        )
    return given


Id = Annotated[str, Path(description="An id, or `latest` for the newest.", examples=["latest"])]
ExactId = Annotated[str, Path(), AfterValidator(_exact)]
"""For erasing."""
NamePart = Annotated[Name | None, Query(description="Only those with this text in a name.")]
Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to wait for the work to end.")]
PageLimit = Annotated[int, Query(ge=1, le=200)]
Cursor = Annotated[str | None, Query(pattern=ID_PATTERN, description="A page's `next`.")]
IdempotencyKey = Annotated[
    str | None,
    Header(
        pattern=r"^[ -~]{1,255}$",
        description="A repeat of the request under the same key creates nothing new.",
    ),
]


class FormFields(Strict):
    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, fields: Any) -> Any:
        """Browsers send the inputs that were left empty."""
        if not isinstance(fields, dict):
            return fields
        return {
            name: [item for item in value if item != ""] if isinstance(value, list) else value
            for name, value in fields.items()
            if value != ""
        }


class Work(Protocol):
    @property
    def id(self) -> str: ...

    @property
    def has_ended(self) -> bool: ...


V = TypeVar("V", bound=Work)


class Call(Request):
    """A request whose key was accepted."""

    caller: Caller

    @property
    def service(self) -> Service:
        service: Service = self.app.state.service
        return service

    @property
    def store(self) -> Store:
        return self.service.store

    @property
    def project_id(self) -> str:
        return self.caller.project_id

    def touches(self, resource_id: str) -> str:
        """Name, in the access log, what this call created, read or erased."""
        self.state.resource_id = resource_id
        return resource_id

    async def read_when_ended(
        self, query: Callable[[Session, str], V], given_id: str, seconds: float
    ) -> V:
        """Read a job or a dataset, when its work ends or the time is up."""
        view = await self.service.read(lambda session: query(session, given_id))
        self.touches(view.id)
        if seconds and not view.has_ended:
            client_left = asyncio.ensure_future(self._until_client_leaves())
            try:
                await self.service.waiting.for_end(view.id, seconds, client_left)
                if not (client_left.done() or self.service.waiting.stopped):
                    return await self.service.read(lambda session: query(session, view.id))
            finally:
                client_left.cancel()
        return view

    async def _until_client_leaves(self) -> None:
        while (await self.receive())["type"] != "http.disconnect":
            pass

    def form(self, **_: Any) -> Any:
        """Fields are held in memory, and a thousand of each kind are allowed by default."""
        return super().form(max_files=_MOST_FORM_FILES, max_part_size=_LONGEST_FORM_FIELD)

    def submission(
        self, idempotency_key: str | None, body: BaseModel, content: str = ""
    ) -> Submission:
        fingerprint = hashlib.sha256(f"{self.url.path}{body.model_dump_json()}{content}".encode())
        return Submission(self.project_id, idempotency_key, fingerprint.hexdigest())


async def _next_piece(request: Request, seconds: float) -> Message:
    try:
        async with asyncio.timeout(seconds):
            return await request.receive()
    except TimeoutError:
        raise StalledError(
            f"Nothing more of the body arrived for {seconds:g} seconds "
            "(FAIRSP_UPLOAD_IDLE_SECONDS). Send it again."
        ) from None


def require_role(caller: Caller, openapi_extra: dict[str, Any] | None) -> None:
    roles = (openapi_extra or {}).get(_ROLES, [Role.ADMIN])
    if caller.role not in roles:
        raise ForbiddenError(
            f"This key has the role {caller.role}, and this call needs "
            f"{' or '.join(roles)}. `fairsp keys create --role` makes such a key."
        )


def bounded(request: Request, *, takes_file: bool) -> Receive:
    """The request's body, which is refused if it is too large or stops arriving."""
    settings = request.app.state.service.store.settings
    received, is_whole = 0, False

    def check(size: int) -> None:
        if takes_file:
            settings.limits.check("bytes", size - _FORM_FIELD_BYTES)
        elif size > MAX_JSON_BYTES:
            raise LimitError(f"The body has more than the limit of {MAX_JSON_BYTES:,} bytes.")

    async def receive() -> Message:
        nonlocal received, is_whole
        if is_whole:
            return await request.receive()
        message = await _next_piece(request, settings.upload_idle_seconds)
        is_whole = not message.get("more_body")
        received += len(message.get("body", b""))
        check(received)
        return message

    check(int(request.headers.get("content-length", 0)))
    return receive


class KeyedRoute(APIRoute):
    """FastAPI spools an upload to disk before dependencies run, so the key cannot be one."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        takes_file = bool(self.body_field and isinstance(self.body_field.field_info, params.Form))

        async def guarded(request: Request) -> Response:
            service: Service = request.app.state.service
            caller = await service.authenticate(request.headers.get("authorization", ""))
            request.state.caller = caller
            require_role(caller, self.openapi_extra)
            call = Call(request.scope, bounded(request, takes_file=takes_file))
            call.caller = caller
            return await handler(call)

        return guarded


def keyed_router(tag: str) -> APIRouter:
    statuses = documented(400, 401, 403, 404, 408, 409, 413, 422, 429, 503, 507)
    return APIRouter(route_class=KeyedRoute, tags=[tag], responses=statuses)

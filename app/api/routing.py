"""What the routes have in common: the check of the API key, the request, and parameter types.

A route checks the key and its role before it reads any of the body, and then bounds the body's
size. It receives a `Call`, which is the request together with who made it.
"""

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
"""The size limit of a body that holds no file. Such a body is parsed whole, in memory."""
_FORM_OVERHEAD_BYTES = 64 * 1024
"""The bytes that a form may have beyond the size limit of its file, for its other fields."""
_MAX_FORM_FILES = 8
"""The most files that one form may have. The routes need only one."""
_MAX_FORM_FIELD_BYTES = 256 * 1024
"""The size limit of a form's field that is not a file. Such fields are held in memory."""
_ROLES_KEY = "x-roles"
"""The key, in a route's `openapi_extra`, that lists the roles that may call it. A route with no
such list takes admin keys only."""
ALSO_READERS = {_ROLES_KEY: [Role.ADMIN, Role.READ]}
"""The `openapi_extra` of a route that takes `read` keys as well as admin keys."""
ALSO_PREDICTORS = {_ROLES_KEY: [Role.ADMIN, Role.PREDICT]}
"""The `openapi_extra` of a route that takes `predict` keys as well as admin keys."""
ANY_ROLE = {_ROLES_KEY: list(Role)}
"""The `openapi_extra` of a route that takes any valid key."""


def _refuse_latest(resource_id: str) -> str:
    """Return the id unchanged, but refuse the word `latest`."""
    if resource_id == LATEST:
        raise NotFoundError(
            "Erasing takes an id, and not `latest`: a repeated request would erase the next newest "
            "too. Read `latest` to find its id."
        )
    return resource_id


Id = Annotated[str, Path(description="An id, or `latest` for the newest.", examples=["latest"])]
ExactId = Annotated[str, Path(), AfterValidator(_refuse_latest)]
"""An id in the path of a route that erases something, where `latest` is refused."""
NamePart = Annotated[Name | None, Query(description="Only those with this text in a name.")]
Wait = Annotated[float, Query(ge=0, le=60, description="Seconds to wait for the work to end.")]
PageLimit = Annotated[int, Query(ge=1, le=200)]
"""The most items that a page of a list may have."""
Cursor = Annotated[str | None, Query(pattern=ID_PATTERN, description="A page's `next`.")]
IdempotencyKey = Annotated[
    str | None,
    Header(
        pattern=r"^[ -~]{1,255}$",
        description="A repeat of the request under the same key creates nothing new.",
    ),
]


class FormFields(Strict):
    """The base of a request that comes as a form, in which a blank field counts as not given."""

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, fields: Any) -> Any:
        """Drop empty strings, because browsers send the inputs that were left empty."""
        if not isinstance(fields, dict):
            return fields
        return {
            name: [item for item in value if item != ""] if isinstance(value, list) else value
            for name, value in fields.items()
            if value != ""
        }


class Work(Protocol):
    """The view of something that a request can wait for: a job or a dataset."""

    @property
    def id(self) -> str:
        """The id of the job or dataset."""

    @property
    def has_ended(self) -> bool:
        """Whether its status is final."""


V = TypeVar("V", bound=Work)


class Call(Request):
    """A request whose API key was accepted."""

    caller: Caller
    """The key's id, project and role."""

    @property
    def service(self) -> Service:
        """The caches and pools that this API process's requests share."""
        service: Service = self.app.state.service
        return service

    @property
    def store(self) -> Store:
        """The settings, database, broker and file storage."""
        return self.service.store

    @property
    def project_id(self) -> str:
        """The id of the caller's project, to which every query must be limited."""
        return self.caller.project_id

    def note_resource(self, resource_id: str) -> str:
        """Note for the access log what this call created, read or erased, and return that id."""
        self.state.resource_id = resource_id
        return resource_id

    async def read_when_ended(
        self, query: Callable[[Session, str], V], resource_id: str, seconds: float
    ) -> V:
        """Return the view of a job or dataset, after waiting up to `seconds` for it to end.

        `query` reads the view, given an id. The wait also ends if the client leaves or the service
        stops.
        """
        view = await self.service.read(lambda session: query(session, resource_id))
        self.note_resource(view.id)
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
        """Wait until the client disconnects."""
        while (await self.receive())["type"] != "http.disconnect":
            pass

    def form(self, **_: Any) -> Any:
        """Parse the body as a form, with tighter limits than Starlette's.

        Fields are held in memory, and by default a thousand fields and a thousand files are
        allowed.
        """
        return super().form(max_files=_MAX_FORM_FILES, max_part_size=_MAX_FORM_FIELD_BYTES)

    def submission(
        self, idempotency_key: str | None, body: BaseModel, content: str = ""
    ) -> Submission:
        """Return what identifies this request, so that a repeat of it creates nothing new.

        `content` is the digest of its file, if that should be compared too.
        """
        fingerprint = hashlib.sha256(f"{self.url.path}{body.model_dump_json()}{content}".encode())
        return Submission(self.project_id, idempotency_key, fingerprint.hexdigest())


async def _receive_within(request: Request, seconds: float) -> Message:
    """Return the next piece of a request's body, or refuse the request if none comes in time."""
    try:
        async with asyncio.timeout(seconds):
            return await request.receive()
    except TimeoutError:
        raise StalledError(
            f"Nothing more of the body arrived for {seconds:g} seconds "
            "(FAIRSP_UPLOAD_IDLE_SECONDS). Send it again."
        ) from None


def require_role(caller: Caller, openapi_extra: dict[str, Any] | None) -> None:
    """Refuse a caller whose role is not among those that a route's `openapi_extra` allows."""
    roles = (openapi_extra or {}).get(_ROLES_KEY, [Role.ADMIN])
    if caller.role not in roles:
        raise ForbiddenError(
            f"This key has the role {caller.role}, and this call needs "
            f"{' or '.join(roles)}. `fairsp keys create --role` makes such a key."
        )


def bounded_receive(request: Request, *, takes_file: bool) -> Receive:
    """Return an ASGI `receive` function that refuses a body if it is too large or stalls.

    A body whose declared length is too large is refused at once.
    """
    settings = request.app.state.service.store.settings
    received_bytes = 0
    is_complete = False

    def check(size: int) -> None:
        if takes_file:
            settings.limits.check("bytes", size - _FORM_OVERHEAD_BYTES)
        elif size > MAX_JSON_BYTES:
            raise LimitError(f"The body has more than the limit of {MAX_JSON_BYTES:,} bytes.")

    async def receive() -> Message:
        nonlocal received_bytes, is_complete
        if is_complete:
            return await request.receive()
        message = await _receive_within(request, settings.upload_idle_seconds)
        is_complete = not message.get("more_body")
        received_bytes += len(message.get("body", b""))
        check(received_bytes)
        return message

    check(int(request.headers.get("content-length", 0)))
    return receive


class KeyedRoute(APIRoute):
    """A route that checks the API key and its role before any of the body is read.

    The check cannot be a FastAPI dependency, because those run only after an upload has been
    spooled to disk.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        """Wrap FastAPI's handler, so that it gets a `Call` with a checked key and bounded body."""
        handler = super().get_route_handler()
        takes_file = bool(self.body_field and isinstance(self.body_field.field_info, params.Form))

        async def guarded(request: Request) -> Response:
            service: Service = request.app.state.service
            caller = await service.authenticate(request.headers.get("authorization", ""))
            request.state.caller = caller
            require_role(caller, self.openapi_extra)
            call = Call(request.scope, bounded_receive(request, takes_file=takes_file))
            call.caller = caller
            return await handler(call)

        return guarded


def keyed_router(tag: str) -> APIRouter:
    """Return a router whose routes need an API key, listed under `tag` in Swagger UI."""
    statuses = documented(400, 401, 403, 404, 408, 409, 413, 422, 429, 503, 507)
    return APIRouter(route_class=KeyedRoute, tags=[tag], responses=statuses)

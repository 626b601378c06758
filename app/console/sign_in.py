"""The first page, and signing in and out."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response

from app.api.routing import ANY_ROLE, Call
from app.console import forms
from app.console.routing import COOKIE, OpenRoute, console_router, go_to, page, signed_in
from core.store import sign_ins
from core.store.models import Role

open_router = APIRouter(route_class=OpenRoute, include_in_schema=False)
router = console_router("")
_SCRIPT = files("app.console").joinpath("console.js").read_text(encoding="utf-8")


def _with_session(request: Request, token: str) -> Response:
    response = go_to(request, "/")
    seconds, is_secure = int(sign_ins.SESSION_LIFE.total_seconds()), request.url.scheme == "https"
    response.set_cookie(COOKIE, token, seconds, secure=is_secure, httponly=True, samesite="lax")
    return response


@open_router.get("/")
async def home(request: Request) -> Response:
    if (caller := await signed_in(request)) is None:
        return page(request, "sign_in", message=None)
    return go_to(
        request, "/console/jobs/latest/score" if caller.role == Role.PREDICT else "/console/jobs"
    )


@open_router.post("/sign-in")
async def sign_in(call: Call) -> Response:
    key, settings = forms.text(await call.form(), "key"), call.store.settings
    return _with_session(call, await call.service.read(lambda s: sign_ins.start(s, settings, key)))


@open_router.get("/sign-in/{token}")
async def sign_in_by_link(call: Call, token: str) -> Response:
    settings = call.store.settings
    return _with_session(
        call, await call.service.read(lambda s: sign_ins.follow_link(s, settings, token))
    )


@open_router.get("/console.js")
async def script() -> Response:
    return Response(_SCRIPT, media_type="text/javascript", headers={"Cache-Control": "no-cache"})


@router.post("/sign-out", openapi_extra=ANY_ROLE)
async def sign_out(call: Call) -> Response:
    await call.service.read(lambda session: sign_ins.end(session, call.cookies[COOKIE]))
    response = go_to(call, "/")
    response.delete_cookie(COOKIE)
    return response

"""The console's first page and its script, and signing in and out."""

from importlib.resources import files

from fastapi import APIRouter, Request, Response

from app.api.routing import ANY_ROLE, Call
from app.console import forms
from app.console.routing import COOKIE, OpenRoute, console_router, go_to, page, signed_in
from core.store import sign_ins
from core.store.models import Role

open_router = APIRouter(route_class=OpenRoute, include_in_schema=False)
"""The routes that need no sign-in."""
router = console_router("")
_SCRIPT = files("app.console").joinpath("console.js").read_text(encoding="utf-8")
"""The text of console.js, which every page of the console loads."""


def _go_home_signed_in(request: Request, token: str) -> Response:
    """Send the browser to the first page, with a cookie that holds this sign-in's token."""
    response = go_to(request, "/")
    seconds = int(sign_ins.SESSION_LIFE.total_seconds())
    is_secure = request.url.scheme == "https"
    response.set_cookie(COOKIE, token, seconds, secure=is_secure, httponly=True, samesite="lax")
    return response


@open_router.get("/")
async def home(request: Request) -> Response:
    """Show the sign-in form, or send a signed-in person to the first page that their role may
    use."""
    if (caller := await signed_in(request)) is None:
        return page(request, "sign_in", message=None)
    return go_to(
        request, "/console/jobs/latest/score" if caller.role == Role.PREDICT else "/console/jobs"
    )


@open_router.post("/sign-in")
async def sign_in(call: Call) -> Response:
    """Sign in with the API key that was typed into the form."""
    key = forms.text(await call.form(), "key")
    settings = call.store.settings
    token = await call.service.read(lambda session: sign_ins.start(session, settings, key))
    return _go_home_signed_in(call, token)


@open_router.get("/sign-in/{token}")
async def sign_in_by_link(call: Call, token: str) -> Response:
    """Sign in with the one-time link that the server prints when it starts."""
    settings = call.store.settings
    cookie_token = await call.service.read(
        lambda session: sign_ins.follow_link(session, settings, token)
    )
    return _go_home_signed_in(call, cookie_token)


@open_router.get("/console.js")
async def script() -> Response:
    """Return the console's JavaScript."""
    return Response(_SCRIPT, media_type="text/javascript", headers={"Cache-Control": "no-cache"})


@router.post("/sign-out", openapi_extra=ANY_ROLE)
async def sign_out(call: Call) -> Response:
    """End this browser's sign-in, and delete its cookie."""
    await call.service.read(lambda session: sign_ins.end(session, call.cookies[COOKIE]))
    response = go_to(call, "/")
    response.delete_cookie(COOKIE)
    return response

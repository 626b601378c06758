"""Routes for a browser. They check its sign-in before they read any of the body, and answer with
pages."""

import hmac
from collections.abc import Callable, Coroutine
from typing import Any, ClassVar

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from app.api.routing import Call, bounded, require_role
from app.api.service import Service
from app.pages.render import render
from core.errors import FairSPError, ForbiddenError, UnauthorizedError
from core.jobs.validation import describe_errors
from core.store import sign_ins
from core.store.keys import Caller

COOKIE = "fairsp_session"
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "script-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_FROM_SCRIPT = "FairSP-Console"
"""The header on a form that the console's script sends, and whose answer it shows in place."""


def form_token(request: Request) -> str:
    """Each form has it. Another site cannot read the cookie that it comes from."""
    return hmac.new(request.cookies.get(COOKIE, "").encode(), b"form", "sha256").hexdigest()


def chrome(request: Request) -> dict[str, Any]:
    """What every page of the console needs."""
    caller: Caller | None = getattr(request.state, "caller", None)
    return {"role": caller and caller.role, "token": form_token(request), "path": request.url.path}


def html(content: str, status: int = 200) -> HTMLResponse:
    return HTMLResponse(content, status, HEADERS)


def page(request: Request, name: str, status: int = 200, **context: Any) -> HTMLResponse:
    return html(render(f"console/{name}.html", console=chrome(request), **context), status)


def part(request: Request, name: str, **context: Any) -> HTMLResponse:
    """The answer to a form, which the script shows below it. With no script, it is a page."""
    if _FROM_SCRIPT in request.headers:
        return page(request, name, **context)
    return page(request, "answer", part=f"console/{name}.html", **context)


def go_to(request: Request, path: str) -> Response:
    if _FROM_SCRIPT in request.headers:
        return Response(status_code=204, headers={"Location": path})
    return RedirectResponse(path, 303)


def _refusal(request: Request, status: int, message: str) -> Response:
    if _FROM_SCRIPT in request.headers:
        return PlainTextResponse(message, status, HEADERS)
    return page(request, "sign_in" if status == 401 else "refused", status, message=message)


def _require_same_site(request: Request) -> None:
    """Browsers say where a request comes from. Older ones give only its origin."""
    site, origin = request.headers.get("sec-fetch-site"), request.headers.get("origin")
    is_own = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not (site in ("same-origin", "none") if site else is_own):
        raise ForbiddenError("This form came from another site.")


async def signed_in(request: Request) -> Caller | None:
    service: Service = request.app.state.service
    if not (token := request.cookies.get(COOKIE)):
        return None
    settings = service.store.settings
    request.state.caller = await service.read(lambda s: sign_ins.find_caller(s, settings, token))
    caller: Caller | None = request.state.caller
    return caller


class OpenRoute(APIRoute):
    """For the pages that sign a person in."""

    needs_sign_in: ClassVar[bool] = False

    async def _admit(self, request: Request) -> Call:
        is_form = request.method == "POST"
        if is_form:
            _require_same_site(request)
        if not self.needs_sign_in:
            return Call(request.scope, bounded(request, takes_file=False))
        if (caller := await signed_in(request)) is None:
            raise UnauthorizedError("Sign in to go on.")
        require_role(caller, self.openapi_extra)
        call = Call(request.scope, bounded(request, takes_file=True))
        call.caller = caller
        return call

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                call = await self._admit(request)
                if request.method != "POST":
                    return await handler(call)
                async with call.form() as form:  # Any file is closed, and so gone, after this.
                    given = str(form.get("token")).encode()
                    if self.needs_sign_in and not hmac.compare_digest(
                        given, form_token(call).encode()
                    ):
                        raise ForbiddenError("This form is out of date. Load its page again.")
                    return await handler(call)
            except FairSPError as error:
                return _refusal(request, error.status, str(error))
            except RequestValidationError as error:
                return _refusal(request, 422, describe_errors(error.errors()))
            except HTTPException as error:
                return _refusal(request, error.status_code, error.detail)

        return guarded


class SignedInRoute(OpenRoute):
    needs_sign_in = True


def console_router(prefix: str) -> APIRouter:
    return APIRouter(prefix=f"/console{prefix}", route_class=SignedInRoute, include_in_schema=False)

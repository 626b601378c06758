"""The route classes and responses that the console's pages share.

A route checks the browser's sign-in before it reads any of the body, and shows errors as pages.
"The script" is console.js, which sends forms without leaving the page, and so needs other answers
than a plain browser does. A `Call` is a request that also knows its caller and the service.
"""

import hmac
from collections.abc import Callable, Coroutine
from typing import Any, ClassVar, NoReturn

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException

from app.api.routing import Call, bounded_receive, require_role
from app.api.service import Service
from app.console.answers import next_round
from app.pages.render import render
from core.errors import FairSPError, ForbiddenError, InputError, UnauthorizedError
from core.findings import Finding, QuestionsError, questions_in, stop_for_questions
from core.jobs.validation import describe_errors
from core.store import sign_ins
from core.store.keys import Caller

COOKIE = "fairsp_session"
"""The name of the cookie that holds a sign-in's token."""
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; img-src data:; "
    "script-src 'self'; connect-src 'self'; form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
"""The headers of every page. It may load nothing from another site, and is never framed or
cached."""
_SCRIPT_HEADER = "FairSP-Console"
"""The header that marks a request from the script, which shows the answer in place."""


def form_token(request: Request) -> str:
    """Return the token that each form must send back, against cross-site request forgery.

    It is derived from the sign-in's cookie, which another site cannot read.
    """
    return hmac.new(request.cookies.get(COOKIE, "").encode(), b"form", "sha256").hexdigest()


def console_context(request: Request) -> dict[str, Any]:
    """Return what every template of the console gets as `console`: the caller's role, the form
    token and the path."""
    caller: Caller | None = getattr(request.state, "caller", None)
    role = caller.role if caller else None
    return {"role": role, "token": form_token(request), "path": request.url.path}


def html(content: str, status: int = 200) -> HTMLResponse:
    """Return HTML as a response with the console's headers."""
    return HTMLResponse(content, status, HEADERS)


def page(request: Request, name: str, status: int = 200, **context: Any) -> HTMLResponse:
    """Respond with the template `console/NAME.html`, rendered with this context."""
    return html(render(f"console/{name}.html", console=console_context(request), **context), status)


def part(request: Request, name: str, **context: Any) -> HTMLResponse:
    """Respond to a form with a part of a page, which the script shows below it. Without the script,
    the part is wrapped in a whole page."""
    if _SCRIPT_HEADER in request.headers:
        return page(request, name, **context)
    return page(request, "answer", part=f"console/{name}.html", **context)


def go_to(request: Request, path: str) -> Response:
    """Send the browser to a path. The script gets a 204, since `fetch` would follow a redirect
    without changing the page."""
    if _SCRIPT_HEADER in request.headers:
        return Response(status_code=204, headers={"Location": path})
    return RedirectResponse(path, 303)


def _refusal(request: Request, status: int, message: str) -> Response:
    """Respond with an error: as plain text for the script, and otherwise as a page."""
    if _SCRIPT_HEADER in request.headers:
        return PlainTextResponse(message, status, HEADERS)
    return page(request, "sign_in" if status == 401 else "refused", status, message=message)


def raise_failure(error: str | None, findings: list[Finding]) -> NoReturn:
    """Raise a failed upload's or job's questions, or else its error, for its form to show."""
    stop_for_questions(findings)
    raise InputError(error)


def _ask(request: Request, form: FormData, error: QuestionsError) -> Response:
    """Respond with questions: as inputs that the script adds to the form, or else as an error."""
    if _SCRIPT_HEADER not in request.headers:
        return _refusal(request, error.status, str(error))
    questions = questions_in(error.findings)
    return page(request, "questions", error.status, questions=questions, round=next_round(form))


def _require_same_site(request: Request) -> None:
    """Refuse a request that another site made.

    Browsers say where a request comes from in Sec-Fetch-Site. Older ones give only its origin.
    """
    origin = request.headers.get("origin")
    if site := request.headers.get("sec-fetch-site"):
        is_same_site = site in ("same-origin", "none")
    else:
        is_same_site = origin is None or origin.partition("://")[2] == request.headers.get("host")
    if not is_same_site:
        raise ForbiddenError("This form came from another site.")


async def signed_in(request: Request) -> Caller | None:
    """Return the caller whom the cookie signs in, or None, and keep that on the request's state."""
    service: Service = request.app.state.service
    if not (token := request.cookies.get(COOKIE)):
        return None
    settings = service.store.settings
    request.state.caller = await service.read(
        lambda session: sign_ins.find_caller(session, settings, token)
    )
    caller: Caller | None = request.state.caller
    return caller


class OpenRoute(APIRoute):
    """A console route that needs no sign-in, for the pages that sign a person in."""

    needs_sign_in: ClassVar[bool] = False
    """Whether the route checks the sign-in, its role and the form token."""

    async def _admit(self, request: Request) -> Call:
        """Check a request's site, sign-in and role, and return it with a limit on its body's
        size."""
        is_form = request.method == "POST"
        if is_form:
            _require_same_site(request)
        if not self.needs_sign_in:
            return Call(request.scope, bounded_receive(request, takes_file=False))
        if (caller := await signed_in(request)) is None:
            raise UnauthorizedError("Sign in to go on.")
        require_role(caller, self.openapi_extra)
        call = Call(request.scope, bounded_receive(request, takes_file=True))
        call.caller = caller
        return call

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        """Wrap FastAPI's handler, to admit the request, check a form's token and show any
        refusal."""
        handler = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                call = await self._admit(request)
                if request.method != "POST":
                    return await handler(call)
                async with call.form() as form:  # Any file is closed, and so gone, after this.
                    sent_token = str(form.get("token")).encode()
                    if self.needs_sign_in and not hmac.compare_digest(
                        sent_token, form_token(call).encode()
                    ):
                        raise ForbiddenError("This form is out of date. Load its page again.")
                    try:
                        return await handler(call)
                    except QuestionsError as error:
                        return _ask(request, form, error)
            except FairSPError as error:
                return _refusal(request, error.status, str(error))
            except RequestValidationError as error:
                return _refusal(request, 422, describe_errors(error.errors()))
            except HTTPException as error:
                return _refusal(request, error.status_code, error.detail)

        return guarded


class SignedInRoute(OpenRoute):
    """A console route that only a signed-in person with the right role may use."""

    needs_sign_in = True


def console_router(prefix: str) -> APIRouter:
    """Return a router under `/console` whose routes need a sign-in and are left out of OpenAPI."""
    return APIRouter(prefix=f"/console{prefix}", route_class=SignedInRoute, include_in_schema=False)

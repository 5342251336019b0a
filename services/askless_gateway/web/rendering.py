"""What all pages share: their templates, their headers, and errors that people can read."""

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from askless.api.problems import status_for
from askless.errors import AsklessError, UnauthenticatedError
from askless.report.page import environment
from askless_gateway.access import GuardedRoute
from askless_gateway.gatekeeper import SESSION_COOKIE, csrf_token

_TEMPLATES = environment("askless_gateway.web")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}


def render(request: Request, template: str, code: int = 200, /, **context: Any) -> HTMLResponse:
    caller = getattr(request.state, "caller", None)
    session = getattr(request.state, "session", None)
    html = _TEMPLATES.get_template(template).render(
        key=caller and caller.key,
        csrf_token=csrf_token(session) if caller and session else None,
        has_staff_session=SESSION_COOKIE in request.cookies,
        **context,
    )
    return HTMLResponse(html, code, _HEADERS)


class PageRoute(GuardedRoute):
    """A browser that came to read gets its error as a page, and a script gets it as JSON."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def readable(request: Request) -> Response:
            try:
                return await handle(request)
            except AsklessError as error:
                if "text/html" not in request.headers.get("accept", ""):
                    raise
                return _error_page(request, error)

        return readable


def page_router() -> APIRouter:
    return APIRouter(route_class=PageRoute, include_in_schema=False)


def _error_page(request: Request, error: AsklessError) -> HTMLResponse:
    code = status_for(error)
    if isinstance(error, UnauthenticatedError):
        return render(request, "sign_in.html", code)
    return render(request, "error.html", code, title=HTTPStatus(code).phrase, detail=str(error))

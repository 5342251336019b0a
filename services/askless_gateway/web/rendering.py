"""What all pages share: their templates, their headers, and errors that people can read."""

from http import HTTPStatus
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from askless.report.page import environment
from askless_gateway.access import GuardedRoute, Who
from askless_gateway.gatekeeper import csrf_token

_TEMPLATES = environment("askless_gateway.web")
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'none'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
}
_TITLES = {403: "This is not open to you", 404: "Not found", 405: "Not found", 422: "Not found"}


def render(request: Request, template: str, code: int = 200, /, **context: Any) -> HTMLResponse:
    caller = getattr(request.state, "caller", None)
    html = _TEMPLATES.get_template(template).render(
        key=caller and caller.key,
        csrf_token=caller and caller.session and csrf_token(caller.session),
        is_admin=bool(caller and caller.has_role(Who.ADMIN)),
        sign_in=request.app.state.backend.sign_in,
        **context,
    )
    return HTMLResponse(html, code, _HEADERS)


def page_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=GuardedRoute, include_in_schema=False)


def error_page(request: Request, code: int, detail: str) -> HTMLResponse:
    if code == HTTPStatus.UNAUTHORIZED:
        return render(request, "sign_in.html", code)
    title = _TITLES.get(code, "That did not work")
    return render(request, "error.html", code, title=title, detail=detail)

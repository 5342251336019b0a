"""Errors as RFC 9457 problems."""

import math
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from askless.api.problems import InvalidField, Problem, status_for
from askless.errors import AsklessError, RateLimitedError, describe_invalid
from askless_gateway.web.rendering import error_page

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}
_NO_PAGE = "There is no page at this address."
# For a form, which shows the cause beside its own name for the field.
_CAUSES = {
    "missing": "fill this in",
    "string_too_short": "fill this in",
    "string_too_long": "use {max_length:,} characters at most",
    "string_pattern_mismatch": "it is empty, or holds a character that is not allowed",
    "too_short": "give at least {min_length:,}",
    "too_long": "give {max_length:,} at most",
    "greater_than": "it must be more than {gt:,.15g}",
    "greater_than_equal": "it cannot be under {ge:,.15g}",
    "less_than": "it must be less than {lt:,.15g}",
    "less_than_equal": "it cannot be over {le:,.15g}",
    "value_error": "{error}",
}


def problem(
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
    invalid: Sequence[InvalidField] = (),
) -> JSONResponse:
    title = HTTPStatus(status).phrase
    body = Problem(title=title, status=status, detail=_whole(detail), invalid=list(invalid))
    content = body.model_dump(exclude=None if invalid else {"invalid"})
    return JSONResponse(content, status, headers or _HEADERS.get(status), MEDIA_TYPE)


def _whole(text: str) -> str:
    """It may quote the request, and JSON can carry halves of characters that UTF-8 cannot."""
    return text.encode(errors="replace").decode()


def _invalid_field(finding: Mapping[str, Any]) -> InvalidField:
    field = next(part for part in reversed(finding["loc"]) if isinstance(part, str))
    cause = _CAUSES.get(finding["type"], "it is not valid").format_map(finding.get("ctx", {}))
    return InvalidField(field=_whole(field), cause=_whole(cause).rstrip("."))


def _is_past_a_batch_limit(finding: Mapping[str, Any]) -> bool:
    is_batch = finding["loc"][-1] in ("answers", "tasks", "items", "count")
    return is_batch and finding["type"] in ("too_long", "less_than_equal")


def _came_to_read(request: Request) -> bool:
    """A person in a browser gets the error as a page, and a script gets it as JSON."""
    return request.method == "GET" and "text/html" in request.headers.get("accept", "")


def install(app: FastAPI) -> None:
    @app.exception_handler(AsklessError)
    async def known(request: Request, error: AsklessError) -> Response:
        status = status_for(error)
        if _came_to_read(request):
            return error_page(request, status, str(error))
        if isinstance(error, RateLimitedError):
            return problem(status, str(error), {"Retry-After": str(math.ceil(error.retry_after))})
        return problem(status, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(request: Request, error: RequestValidationError) -> Response:
        if _came_to_read(request):
            return error_page(request, 422, _NO_PAGE)
        if isinstance(error.body, bytes):
            return problem(422, "Send the body as JSON, with `Content-Type: application/json`.")
        findings = error.errors()
        status = 413 if any(map(_is_past_a_batch_limit, findings)) else 422
        fields = [_invalid_field(finding) for finding in findings[:5]]
        return problem(status, describe_invalid(findings), invalid=fields)

    @app.exception_handler(HTTPException)
    async def from_framework(request: Request, error: HTTPException) -> Response:
        if _came_to_read(request):
            return error_page(request, error.status_code, _NO_PAGE)
        return problem(error.status_code, error.detail, error.headers)

"""Errors as RFC 9457 problems."""

import math
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from starlette.exceptions import HTTPException

from askless.api.problems import Problem, status_for
from askless.errors import AsklessError, RateLimitedError, describe_invalid

MEDIA_TYPE = "application/problem+json"

_HEADERS = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": "1"}}


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> JSONResponse:
    # A detail may quote the request, and JSON can carry halves of characters that UTF-8 cannot.
    detail = detail.encode(errors="replace").decode()
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(body.model_dump(), status, headers or _HEADERS.get(status), MEDIA_TYPE)


def _is_past_a_batch_limit(finding: Mapping[str, Any]) -> bool:
    is_batch = finding["loc"][-1] in ("answers", "tasks", "items", "count")
    return is_batch and finding["type"] in ("too_long", "less_than_equal")


def install(app: FastAPI) -> None:
    @app.exception_handler(AsklessError)
    async def known(_: Request, error: AsklessError) -> JSONResponse:
        status = status_for(error)
        if isinstance(error, RateLimitedError):
            return problem(status, str(error), {"Retry-After": str(math.ceil(error.retry_after))})
        return problem(status, str(error))

    @app.exception_handler(RequestValidationError)
    async def invalid(_: Request, error: RequestValidationError) -> JSONResponse:
        if isinstance(error.body, bytes):
            return problem(422, "Send the body as JSON, with `Content-Type: application/json`.")
        too_many = any(map(_is_past_a_batch_limit, error.errors()))
        return problem(413 if too_many else 422, describe_invalid(error.errors()))

    @app.exception_handler(HTTPException)
    async def from_framework(_: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, error.detail, error.headers)

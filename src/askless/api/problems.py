"""Errors over HTTP, and the one table of their statuses, which the client reads backwards."""

from pydantic import Field

from askless import errors
from askless.api.base import Reply

STATUSES: dict[type[errors.AsklessError], int] = {
    errors.UnauthenticatedError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    errors.TooLargeError: 413,
    errors.InvalidInputError: 422,
    errors.RateLimitedError: 429,
    errors.AsklessError: 500,
    errors.UnavailableError: 503,
}


def status_for(error: errors.AsklessError) -> int:
    return next(STATUSES[kind] for kind in type(error).__mro__ if kind in STATUSES)


class InvalidField(Reply):
    field: str
    cause: str


class Problem(Reply):
    """An error, as RFC 9457 describes it."""

    type: str = "about:blank"
    title: str
    status: int
    detail: str
    invalid: list[InvalidField] = Field([], description="What is wrong with which field.")

"""Errors whose messages are written for the user, and so may be shown as they are."""

from collections.abc import Mapping, Sequence
from typing import Any


class AsklessError(Exception):
    """The message names the cause and, where there is one, the way out."""


class InvalidInputError(AsklessError):
    """The request or file is wrong; trying it again will not help."""


class TooLargeError(InvalidInputError):
    """The input is past a stated limit."""


class NotFoundError(AsklessError):
    """The thing named does not exist."""


class ConflictError(AsklessError):
    """The request clashes with the present state."""


class UnauthenticatedError(AsklessError):
    """The key is missing, unknown or revoked."""


class ForbiddenError(AsklessError):
    """The key is valid, but may not do this."""


class UnavailableError(AsklessError):
    """Something that this depends on is down; trying again later may work."""


class RateLimitedError(UnavailableError):
    """Too many requests; `retry_after` is in seconds."""

    def __init__(self, message: str, retry_after: float = 1) -> None:
        super().__init__(message)
        self.retry_after = retry_after


def describe_invalid(problems: Sequence[Mapping[str, Any]]) -> str:
    """pydantic's findings in a line. It never quotes the input, which may be secret."""
    causes = []
    for problem in problems[:5]:
        place = ".".join(str(part) for part in problem["loc"] if part != "body")
        cause = problem["msg"].removeprefix("Value error, ").rstrip(".")
        causes.append(f"{place}: {cause}" if place else cause)
    return "; ".join(causes) + "."

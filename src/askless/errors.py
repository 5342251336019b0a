"""Errors whose messages are written for the user, and so may be shown as they are."""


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

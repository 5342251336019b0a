"""What both ends of a call agree on."""

from contextvars import ContextVar

import grpc

from askless import errors

# Who asked, for the store's log of changes.
actor: ContextVar[str] = ContextVar("actor", default="askless")

TOKEN_HEADER = "authorization"
REQUEST_ID_HEADER = "x-request-id"
ACTOR_HEADER = "askless-actor-bin"

# A snapshot of a million answers is past gRPC's own 4 MiB.
MESSAGE_OPTIONS = [
    ("grpc.max_receive_message_length", 256 << 20),
    ("grpc.max_send_message_length", 256 << 20),
]

CODES: dict[type[errors.AsklessError], grpc.StatusCode] = {
    errors.InvalidInputError: grpc.StatusCode.INVALID_ARGUMENT,
    errors.TooLargeError: grpc.StatusCode.OUT_OF_RANGE,
    errors.NotFoundError: grpc.StatusCode.NOT_FOUND,
    errors.ConflictError: grpc.StatusCode.FAILED_PRECONDITION,
    errors.UnauthenticatedError: grpc.StatusCode.UNAUTHENTICATED,
    errors.ForbiddenError: grpc.StatusCode.PERMISSION_DENIED,
    # Not UNAVAILABLE, which gRPC itself uses when nobody answers.
    errors.UnavailableError: grpc.StatusCode.ABORTED,
    errors.AsklessError: grpc.StatusCode.INTERNAL,
}


def code_for(error: errors.AsklessError) -> grpc.StatusCode:
    return next(CODES[kind] for kind in type(error).__mro__ if kind in CODES)


def error_for(failure: grpc.RpcError, service: str) -> errors.AsklessError:
    for kind, code in CODES.items():
        if code == failure.code():
            return kind(failure.details())
    return errors.UnavailableError(f"The {service} service is not answering.")

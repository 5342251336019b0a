"""Marks the functions that serve the store's calls, and those that apply a job's output.

An operation takes a transaction and its gRPC request. If that is a `Call` with a document, a third
parameter takes the document, validated as its annotation says. It returns a message, a model that
goes back as a document, or nothing. `create_project` serves `CreateProject`, and so on.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from google.protobuf.message import Message
from pydantic import BaseModel

Operation = Callable[..., Message | BaseModel | None]
F = TypeVar("F", bound=Operation)

READS: list[Operation] = []
WRITES: list[Operation] = []
SHARED_WRITES: list[Operation] = []
OUTPUTS: dict[str, Operation] = {}


def reads(operation: F) -> F:
    READS.append(operation)
    return operation


def writes(operation: F) -> F:
    WRITES.append(operation)
    return operation


def writes_together(operation: F) -> F:
    """For a frequent write to one project, which may share its transaction with others."""
    SHARED_WRITES.append(operation)
    return operation


def applies(kind: str) -> Callable[[F], F]:
    """For `apply(db, project, job, output)`, in the transaction that ends a job of this kind."""
    return partial(OUTPUTS.setdefault, kind)  # type: ignore[return-value]

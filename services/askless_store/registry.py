"""Marks the functions that serve the store's calls, and those that apply a job's output.

`create_project` serves `CreateProject`, and so on. It gets what its annotations ask for:

    Db            the transaction
    Project       the one that the request names, locked unless the operation only reads
    a message     the gRPC request
    a model       the request's document, validated

It returns a message, a model that goes back as a document, or nothing.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])


class Access(Enum):
    READS = auto()
    WRITES = auto()
    WRITES_TOGETHER = auto()  # a frequent write, which may share its project's transaction

    def __call__(self, operation: F) -> F:
        OPERATIONS[operation.__name__.title().replace("_", "")] = operation, self
        return operation


reads, writes, writes_together = Access.READS, Access.WRITES, Access.WRITES_TOGETHER
OPERATIONS: dict[str, tuple[Callable[..., Any], Access]] = {}
OUTPUTS: dict[str, Any] = {}


def applies(kind: str) -> Callable[[F], F]:
    """For `apply(db, project, job, output)`, in the transaction that ends a job of this kind."""
    return lambda apply: OUTPUTS.setdefault(kind, apply)

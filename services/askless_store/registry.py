"""Turns the functions under operations/ into the store's gRPC handlers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from google.protobuf.message import Message

from askless_store.database import Database, Db
from askless_store.work.schedule import advance

Operation = Callable[[Db, Any], Message]
F = TypeVar("F", bound=Operation)

_READS: list[Operation] = []
_WRITES: list[Operation] = []


def reads(operation: F) -> F:
    _READS.append(operation)
    return operation


def writes(operation: F) -> F:
    _WRITES.append(operation)
    return operation


@contextmanager
def changing(database: Database) -> Iterator[Db]:
    """A transaction that also writes the jobs which its changes call for."""
    with database.writing() as db:
        yield db
        for project in db.locked.values():
            advance(db, project)


def handlers(database: Database) -> dict[str, Callable[[Any], Message]]:
    """`create_project` serves `CreateProject`, and so on."""

    def run(transaction: Callable[[], Any], operation: Operation, request: Any) -> Message:
        with transaction() as db:
            return operation(db, request)

    kinds: list[tuple[list[Operation], Callable[[], Any]]] = [(_READS, database.reading), (_WRITES, partial(changing, database))]
    return {
        operation.__name__.title().replace("_", ""): partial(run, transaction, operation)
        for operations, transaction in kinds
        for operation in operations
    }

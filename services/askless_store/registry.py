"""Turns the functions under operations/ into the store's gRPC handlers."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from google.protobuf.message import Message
from sqlalchemy import select

from askless_store.database import Database, Db
from askless_store.group_commit import GroupCommit, Operation
from askless_store.records import lock_project_by_id
from askless_store.tables import Project
from askless_store.work.schedule import advance

F = TypeVar("F", bound=Operation)

_READS: list[Operation] = []
_WRITES: list[Operation] = []
_SHARED_WRITES: list[Operation] = []


def reads(operation: F) -> F:
    _READS.append(operation)
    return operation


def writes(operation: F) -> F:
    _WRITES.append(operation)
    return operation


def writes_together(operation: F) -> F:
    """For a frequent write to one project, which may share its transaction with others."""
    _SHARED_WRITES.append(operation)
    return operation


@contextmanager
def changing(database: Database) -> Iterator[Db]:
    """A transaction that also writes the jobs which its changes call for."""
    with database.writing() as db:
        yield db
        for project in db.locked.values():
            advance(db, project)


def advance_all(database: Database) -> None:
    """After a migration or a restore, a project may need work that no change has called for."""
    with database.reading() as db:
        projects = db.scalars(select(Project.id)).all()
    for project_id in projects:
        with changing(database) as db:
            lock_project_by_id(db, project_id)


def handlers(database: Database) -> dict[str, Callable[[Any], Message]]:
    """`create_project` serves `CreateProject`, and so on."""

    def read(operation: Operation, request: Any) -> Message:
        with database.reading() as db:
            return operation(db, request)

    def write(operation: Operation, request: Any) -> Message:
        with changing(database) as db:
            return operation(db, request)

    together = GroupCommit(partial(changing, database))
    kinds = [(_READS, read), (_WRITES, write), (_SHARED_WRITES, together.write)]
    return {
        operation.__name__.title().replace("_", ""): partial(run, operation)
        for operations, run in kinds
        for operation in operations
    }

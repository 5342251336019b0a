"""Runs each operation in a transaction, as a gRPC handler."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from inspect import signature
from typing import Any

from google.protobuf.message import Message
from pydantic import BaseModel
from sqlalchemy import select

from askless.runtime.rpc.server import Handler
from askless.v1 import store_pb2 as pb
from askless_store import registry
from askless_store.database import Database, Db
from askless_store.group_commit import GroupCommit, Operation
from askless_store.projects.queries import lock_project_by_id
from askless_store.projects.tables import Project
from askless_store.rounds.schedule import advance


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


def handlers(database: Database) -> dict[str, Handler]:
    def run(transaction: Callable[[], Any], operation: Operation, request: Any) -> Message:
        with transaction() as db:
            return operation(db, request)

    writing = partial(changing, database)
    kinds: list[tuple[list[registry.Operation], Callable[..., Message]]] = [
        (registry.READS, partial(run, database.reading)),
        (registry.WRITES, partial(run, writing)),
        (registry.SHARED_WRITES, GroupCommit(writing).write),
    ]
    return {
        method_of(operation): partial(runner, _with_documents(operation))
        for operations, runner in kinds
        for operation in operations
    }


def method_of(operation: registry.Operation) -> str:
    return operation.__name__.title().replace("_", "")


def _with_documents(operation: registry.Operation) -> Operation:
    _, _, *bodies = (one.annotation for one in signature(operation).parameters.values())

    def adapted(db: Db, request: Any) -> Message:
        reply = operation(db, request, *(kind.model_validate_json(request.body) for kind in bodies))
        if isinstance(reply, BaseModel):
            return pb.Document(json=reply.model_dump_json())
        return pb.Empty() if reply is None else reply

    return adapted

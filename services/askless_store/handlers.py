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
from askless_store.database import Database, Db
from askless_store.group_commit import GroupCommit, Operation
from askless_store.ledger.allowance import keep_calendar, projects_due
from askless_store.projects.queries import find_project, lock_project, lock_project_by_id
from askless_store.projects.tables import Project
from askless_store.registry import OPERATIONS, Access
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


def renew_budgets(database: Database) -> None:
    with database.reading() as db:
        projects = projects_due(db)
    for project_id in projects:
        with changing(database) as db:
            keep_calendar(db, lock_project_by_id(db, project_id))


def handlers(database: Database) -> dict[str, Handler]:
    def run(transaction: Callable[[], Any], operation: Operation, request: Any) -> Message:
        with transaction() as db:
            return operation(db, request)

    writing = partial(changing, database)
    runners: dict[Access, Callable[..., Message]] = {
        Access.READS: partial(run, database.reading),
        Access.WRITES: partial(run, writing),
        Access.WRITES_TOGETHER: GroupCommit(writing).write,
    }
    return {
        method: partial(runners[access], _supplied(operation, access))
        for method, (operation, access) in OPERATIONS.items()
    }


def _supplied(operation: Callable[..., Any], access: Access) -> Operation:
    kinds = [parameter.annotation for parameter in signature(operation).parameters.values()]
    get_project = find_project if access == Access.READS else lock_project

    def argument(kind: Any, db: Db, request: Any) -> Any:
        if kind is Project:
            return get_project(db, request.project)
        if issubclass(kind, BaseModel):
            return kind.model_validate_json(request.body)
        return db if kind is Db else request

    def supplied(db: Db, request: Any) -> Message:
        reply = operation(*(argument(kind, db, request) for kind in kinds))
        if isinstance(reply, BaseModel):
            return pb.Document(json=reply.model_dump_json())
        return pb.Empty() if reply is None else reply

    return supplied

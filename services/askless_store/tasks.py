"""Which tasks are open, who may take them, and taking them back."""

import time
from collections.abc import Iterable

from sqlalchemy import ColumnElement, and_, exists
from sqlalchemy.orm import aliased

from askless_store import money
from askless_store.database import Db
from askless_store.records import note_change, rows_of
from askless_store.tables import Annotator, Lease, Project, Task

OPEN_STATES = ("queued", "leased")
IS_OPEN = Task.state.in_(OPEN_STATES)


def is_free(now: float) -> ColumnElement[bool]:
    """Open and held by nobody. A lease ends by time alone."""
    return and_(IS_OPEN, Task.free_at <= now)


def is_held_by(annotator: Annotator, now: float) -> ColumnElement[bool]:
    return and_(Task.state == "leased", Task.holder == annotator.number, Task.free_at > now)


def suits(annotator: Annotator) -> ColumnElement[bool]:
    """The task was planned for this annotator, or for a peer whose place it can take."""
    conditions = [Task.price == annotator.price]
    if not annotator.expert:
        conditions.append(~Task.needs_expert)
    if annotator.external:
        conditions.append(Task.for_external.expression)
    if annotator.restricted:
        conditions.append(Task.shareable.expression)
    return and_(*conditions)


_Other = aliased(Task)


def is_new_to(annotator: Annotator, worker: str) -> ColumnElement[bool]:
    """No other task on the item is or was this worker's. The audit stands apart from the rest."""
    return ~exists().where(
        Lease.project_id == Task.project_id,
        Lease.item == Task.item,
        Lease.annotator == annotator.number,
        Lease.worker == worker,
        Lease.task_id != Task.id,
        _Other.id == Lease.task_id,
        _Other.lease == Lease.token,
        _Other.state.in_(("leased", "answered")),
        _Other.purpose != "audit",
        Task.purpose != "audit",
    )


def withdraw(project: Project, tasks: Iterable[Task]) -> None:
    for task in tasks:
        money.release(project, task.price)
        task.state = "withdrawn"


def withdraw_free(db: Db, project: Project, *where: ColumnElement[bool]) -> None:
    """Take back tasks that nobody holds, so that the next round plans afresh."""
    withdraw(project, rows_of(db, Task, project, is_free(time.time()), *where))
    note_change(project)

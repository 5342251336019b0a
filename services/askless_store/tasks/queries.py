"""Which tasks are open, who may take them, and taking them back."""

import time
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    BindParameter,
    ColumnElement,
    and_,
    bindparam,
    exists,
    func,
    literal,
    select,
    true,
    update,
)
from sqlalchemy.orm import aliased

from askless.domain.states import TaskState
from askless.errors import NotFoundError
from askless_store.database import Db
from askless_store.ledger import budget
from askless_store.projects.tables import Project
from askless_store.queries import NO_FLUSH, rows_of
from askless_store.rounds.phases import Change, note
from askless_store.tasks.tables import Annotator, Answer, Lease, Task

IS_OPEN = Task.open == true()
# Every item has these. A file's further columns may hold anything, such as a name.
OWN_FIELDS = ("id", "amount", "date")

# Leases and answers run statements that are built once, with these in place of the values.
PROJECT: BindParameter[int] = bindparam("project")
ANNOTATOR: BindParameter[int] = bindparam("annotator")
WORKER: BindParameter[str] = bindparam("worker")
NOW: BindParameter[float] = bindparam("now")
IS_HELD = and_(Task.state == TaskState.LEASED, Task.holder == ANNOTATOR, Task.free_at > NOW)


def is_free(now: float | ColumnElement[Any]) -> ColumnElement[bool]:
    """Open and held by nobody. A lease ends by time alone."""
    return and_(IS_OPEN, Task.free_at <= now)


def in_force(project: Project) -> ColumnElement[bool]:
    """The project's answers that nothing has superseded."""
    own = Answer.project_id == project.id
    superseded = select(Answer.supersedes).where(own, Answer.supersedes.is_not(None))
    return and_(own, Answer.kind != "undo", Answer.sequence.not_in(superseded.correlate(None)))


def suits(annotator: Annotator) -> ColumnElement[bool]:
    """The task was planned for this annotator, or for a peer whose place it can take."""
    return _suits(annotator.price, annotator.expert, annotator.external, annotator.restricted)


@lru_cache(256)
def _suits(price: int, expert: bool, external: bool, restricted: bool) -> ColumnElement[bool]:
    conditions = [Task.price == price]
    if not expert:
        conditions.append(~Task.needs_expert)
    if external:
        conditions.append(Task.for_external.expression)
    if restricted:
        conditions.append(Task.shareable.expression)
    return and_(*conditions)


_Other = aliased(Task)
# No other task on the item is or was this worker's. The audit stands apart from the rest,
# and a reviewer may look again.
_IS_NEW_TO_WORKER = ~exists().where(
    Lease.project_id == Task.project_id,
    Lease.item == Task.item,
    Lease.annotator == ANNOTATOR,
    Lease.worker == WORKER,
    Lease.task_id != Task.id,
    _Other.id == Lease.task_id,
    _Other.lease == Lease.token,
    _Other.state.in_([literal(TaskState.LEASED), literal(TaskState.ANSWERED)]),
    _Other.purpose != "audit",
    Task.purpose != "audit",
    Task.purpose != "review",
)
_HELD = select(func.count()).where(Task.project_id == PROJECT, IS_HELD)
_FREE = select(func.count()).where(Task.project_id == PROJECT, is_free(NOW))
_FREE_BEYOND = (
    select(literal(1))
    .where(Task.project_id == PROJECT, is_free(NOW), ~Task.passed_over)
    .offset(bindparam("count"))
    .limit(1)
)


@lru_cache(256)
def _takeable(suitable: ColumnElement[bool]) -> Any:
    mine = select(Task).where(Task.project_id == PROJECT, is_free(NOW), suitable, _IS_NEW_TO_WORKER)
    return mine.order_by(Task.id).limit(bindparam("count"))


def values(annotator: Annotator, now: float, **more: Any) -> dict[str, Any]:
    return {"project": annotator.project_id, "annotator": annotator.number, "now": now, **more}


def next_for(db: Db, annotator: Annotator, worker: str, count: int, now: float) -> list[Task]:
    """The first free tasks that this worker may take."""
    query = _takeable(suits(annotator))
    # Two opinions on one item must not go to one worker in one batch either.
    first_of_each: dict[tuple[int, bool], Task] = {}
    for task in db.scalars(query, values(annotator, now, worker=worker, count=count)):
        first_of_each.setdefault((task.item, task.purpose == "audit"), task)
    return list(first_of_each.values())


def pass_over(db: Db, project: Project, annotator: Annotator, now: float) -> None:
    """One of its workers can take none of its queue, which must not keep new tasks from coming."""
    for task in rows_of(db, Task, project, is_free(now), suits(annotator), ~Task.passed_over):
        task.passed_over = True


def room_for(db: Db, annotator: Annotator, now: float) -> int:
    """How many more tasks the annotator may hold."""
    return annotator.max_open_leases - db.execute(_HELD, values(annotator, now)).scalar_one()


def count_free(db: Db, project: Project) -> int:
    return db.execute(_FREE, {"project": project.id, "now": time.time()}).scalar_one()


def has_free(db: Db, project: Project, count: int) -> bool:
    """Whether so many tasks are free, and not passed over. Unlike counting, it stops there."""
    given = {"project": project.id, "now": time.time(), "count": count - 1}
    return db.scalar(_FREE_BEYOND, given) is not None


def withdraw(project: Project, tasks: Iterable[Task]) -> None:
    for task in tasks:
        budget.release(project, task.price)
        task.state = TaskState.WITHDRAWN


def withdraw_free(db: Db, project: Project, *where: ColumnElement[bool]) -> None:
    """Take back tasks that nobody holds, so that the next round plans afresh."""
    withdraw(project, rows_of(db, Task, project, is_free(time.time()), *where))
    note(project, Change.PLAN_OUTDATED)


def blank(db: Db, project: Project, *where: ColumnElement[bool]) -> None:
    withdraw(project, rows_of(db, Task, project, IS_OPEN, *where))
    db.execute(
        update(Task)
        .where(Task.project_id == project.id, *where)
        .values(state=TaskState.ERASED, text="", fields="{}", item_id="", account=None, payee=None)
    )


def stop_sharing(db: Db, project: Project) -> None:
    """Rows have gone, so fewer holders may share a text than when its task was planned."""
    vendors = [row.number for row in rows_of(db, Annotator, project) if row.restricted]
    theirs = Task.annotator.in_(vendors) | Task.holder.in_(vendors)
    withdraw(project, rows_of(db, Task, project, IS_OPEN, theirs))
    shared = update(Task).filter_by(project_id=project.id, shareable=True)
    db.execute(shared.values(shareable=False, shared_fields=[], payee=None))


_ANNOTATOR_BY = {
    kind: select(Annotator)
    .where(Annotator.project_id == bindparam("project"), column == bindparam("which"))
    .execution_options(**NO_FLUSH)
    for kind, column in ((str, Annotator.name), (int, Annotator.number))
}


def find_annotator(db: Db, project: Project, which: int | str) -> Annotator:
    found = db.scalar(_ANNOTATOR_BY[type(which)], {"project": project.id, "which": which})
    # A name in brackets is one of askless's own, such as the one that stands for feedback.
    if found is None or (isinstance(which, str) and (found.removed or which.startswith("("))):
        raise NotFoundError(f"The project has no annotator {which!r}.")
    return found

"""Handing tasks to one holder at a time."""

import json
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sqlalchemy import bindparam, select

from askless.errors import ConflictError, ForbiddenError
from askless.v1 import store_pb2 as pb
from askless_store import tasks
from askless_store.activity import why_waiting
from askless_store.class_list import class_list
from askless_store.database import Db
from askless_store.records import (
    NO_FLUSH,
    find_annotator,
    find_project,
    insert_all,
    lock_project,
    note_change,
    rows_of,
)
from askless_store.registry import reads, writes, writes_together
from askless_store.tables import Annotator, Lease, Project, Task

_BLOCKED = "No more tasks go to you, as your answers disagree with others'."

Held = tuple[Lease, Task]
Shown = tuple[dict[str, Any], Task]  # a lease's columns, and its task

_LEASES = select(Lease, Task).join(Task, Task.id == Lease.task_id).order_by(Lease.id)
_BY_TOKEN = _LEASES.where(Lease.token.in_(bindparam("tokens"))).execution_options(**NO_FLUSH)
_HELD = _LEASES.where(Task.project_id == tasks.PROJECT, tasks.IS_HELD, Task.lease == Lease.token)
_BY_KEY = _LEASES.where(
    Lease.project_id == tasks.PROJECT,
    Lease.annotator == tasks.ANNOTATOR,
    Lease.idempotency_key == bindparam("key"),
)


@writes_together
def lease(db: Db, request: pb.LeaseRequest) -> pb.Leases:
    project = lock_project(db, request.project)
    annotator = active_annotator(db, project, request.annotator)
    now = time.time()
    if request.idempotency_key and (repeat := _repeat(db, project, annotator, request, now)):
        return repeat
    _note_presence(db, project, annotator, now)
    if project.state in ("paused", "finished"):
        return pb.Leases(state=project.state)
    if annotator.is_blocked(request.worker):
        return _waiting(_BLOCKED, 300)

    room = tasks.room_for(db, annotator, now)
    if room <= 0:
        limit = annotator.max_open_leases
        return _waiting(f"You hold {limit} tasks, which is your limit: answer or release some.", 5)
    count = min(request.count, room)
    chosen = tasks.next_for(db, annotator, request.worker, count, now)
    if len(chosen) < count and _more_is_coming(project):
        project.starved = True
        if request.gather:
            project.demand = count
            return _waiting("The batch is being gathered.", 1)
    if not chosen:
        _reassign_untaken(db, project, annotator, now)
        return _waiting(*why_waiting(db, project))
    project.demand = 0 if request.count >= project.demand else project.demand
    held = [(_hand_out(project, annotator, task, request, now), task) for task in chosen]
    insert_all(db, Lease, [row for row, _ in held])
    return _working(db, project, annotator, held)


@reads
def list_leases(db: Db, request: pb.LeaseIds) -> pb.Leases:
    project = find_project(db, request.project)
    annotator = active_annotator(db, project, request.annotator)
    held = db.execute(_HELD, tasks.values(annotator, time.time()))
    return _working(db, project, annotator, [(vars(row), task) for row, task in held])


@writes
def renew_leases(db: Db, request: pb.LeaseIds) -> pb.TaskResults:
    def renew(project: Project, annotator: Annotator, lease: Lease, task: Task) -> pb.TaskResult:
        if annotator.is_blocked(lease.worker):
            return conflict(lease.token, _BLOCKED)
        task.state = "leased"
        task.free_at = time.time() + (request.lease_seconds or project.lease_seconds)
        return pb.TaskResult(task=lease.token, status="renewed", expires_at=task.free_at)

    return _for_each_open(db, request, renew)


@writes
def release_leases(db: Db, request: pb.LeaseIds) -> pb.TaskResults:
    def release(project: Project, annotator: Annotator, lease: Lease, task: Task) -> pb.TaskResult:
        task.state, task.free_at = "queued", time.time()
        return pb.TaskResult(task=lease.token, status="released")

    return _for_each_open(db, request, release)


def active_annotator(db: Db, project: Project, number: int) -> Annotator:
    annotator = find_annotator(db, project, number)
    if not annotator.active:
        raise ForbiddenError("This annotator is switched off.")
    return annotator


def find_leases(db: Db, annotator: Annotator, tokens: Iterable[str]) -> dict[str, Held]:
    found = db.execute(_BY_TOKEN, {"tokens": list(tokens)})
    # Checked here: in the query, it would tempt the database to go through all of their leases.
    own = (annotator.project_id, annotator.number)
    return {row.token: (row, task) for row, task in found if (row.project_id, row.annotator) == own}


def refusal(token: str, held: Held | None) -> pb.TaskResult | None:
    """Why this lease no longer gives its holder a say, if it does not."""
    if held is None:
        return pb.TaskResult(task=token, status="not_found", detail="You have no such task.")
    if held[1].state == "erased":
        return conflict(token, "The task's item was erased.")
    if held[1].lease != token:
        return conflict(token, "The lease ended, and the task went to someone else.")
    return None


def conflict(token: str, detail: str) -> pb.TaskResult:
    return pb.TaskResult(task=token, status="conflict", detail=detail)


def _for_each_open(
    db: Db, request: pb.LeaseIds, act: Callable[[Project, Annotator, Lease, Task], pb.TaskResult]
) -> pb.TaskResults:
    project = lock_project(db, request.project)
    annotator = active_annotator(db, project, request.annotator)
    now = time.time()
    by_token = find_leases(db, annotator, request.tasks)
    room = tasks.room_for(db, annotator, now)
    results = []
    for token in request.tasks:
        if refused := refusal(token, by_token.get(token)):
            results.append(refused)
        elif not (task := by_token[token][1]).open:
            results.append(conflict(token, f"The task is {task.state}."))
        elif task.free_at <= now and (room := room - 1) < 0:
            results.append(conflict(token, "The lease ended, and you hold your limit of tasks."))
        else:
            results.append(act(project, annotator, *by_token[token]))
    return pb.TaskResults(results=results)


def _repeat(
    db: Db, project: Project, annotator: Annotator, request: pb.LeaseRequest, now: float
) -> pb.Leases | None:
    earlier = db.execute(_BY_KEY, tasks.values(annotator, now, key=request.idempotency_key)).all()
    if not earlier:
        return None
    if (earlier[0][0].worker, earlier[0][0].count) != (request.worker, request.count):
        raise ConflictError("This Idempotency-Key was used for a different request.")
    still_theirs = [
        (vars(row), task)
        for row, task in earlier
        if task.lease == row.token
        and (task.state == "answered" or (task.state == "leased" and task.free_at > now))
    ]
    if not still_theirs:
        return _waiting("The leases under this Idempotency-Key have ended: use a new key.", 1)
    return _working(db, project, annotator, still_theirs)


def _note_presence(db: Db, project: Project, annotator: Annotator, now: float) -> None:
    if now - annotator.last_seen > db.settings.absent_seconds / 20:
        annotator.last_seen = now
    if annotator.away and project.state != "finished":
        annotator.away = False
        note_change(project)


def _more_is_coming(project: Project) -> bool:
    return project.buffer != 0 and project.changes != project.planned_changes


def _hand_out(
    project: Project, annotator: Annotator, task: Task, request: pb.LeaseRequest, now: float
) -> dict[str, Any]:
    task.state, task.holder, task.answers = "leased", annotator.number, 0
    task.lease = f"t{secrets.token_hex(12)}"  # The letter keeps a spreadsheet from seeing a number.
    task.free_at = now + (request.lease_seconds or project.lease_seconds)
    shared = () if annotator.external else (*tasks.OWN_FIELDS, *project.fields)
    wanted = dict.fromkeys((*shared, *annotator.fields))
    return {
        "project_id": project.id,
        "created_at": now,
        "token": task.lease,
        "task_id": task.id,
        "item": task.item,
        "annotator": annotator.number,
        "worker": request.worker,
        "idempotency_key": request.idempotency_key or None,
        "count": request.count,
        "masked": annotator.external,
        "fields": [name for name in wanted if _may_see(annotator, task, name)],
    }


def _may_see(annotator: Annotator, task: Task, field: str) -> bool:
    return not annotator.restricted or field in (*tasks.OWN_FIELDS, *task.shared_fields)


def _reassign_untaken(db: Db, project: Project, waiting: Annotator, now: float) -> None:
    """While someone waits, work that its annotator has left lying goes back to routing."""
    cutoff = now - db.settings.absent_seconds
    untaken = rows_of(db, Task, project, tasks.is_free(cutoff))
    planned_for = Annotator.number.in_({task.annotator for task in untaken})
    for annotator in rows_of(db, Annotator, project, planned_for) if untaken else ():
        if annotator is waiting:  # It suits none of this annotator's workers.
            tasks.withdraw_free(
                db, project, Task.annotator == waiting.number, Task.free_at < cutoff
            )
        elif annotator.last_seen < cutoff:
            annotator.away = True
            tasks.withdraw_free(db, project, Task.annotator == annotator.number)


def _waiting(reason: str, retry_after: float) -> pb.Leases:
    return pb.Leases(state="waiting", reason=reason, retry_after=retry_after)


def _working(db: Db, project: Project, annotator: Annotator, held: Sequence[Shown]) -> pb.Leases:
    reply = pb.Leases(
        state="working",
        external=annotator.external,
        guidelines=project.guidelines,
        classes=class_list(db, project).as_json,
    )
    for row, task in held:
        # Checked whenever a task goes out, since rows may have gone after it was leased.
        if annotator.restricted and not task.shareable:
            continue
        fields = json.loads(task.fields)
        seen = (name for name in row["fields"] if _may_see(annotator, task, name))
        shown = json.dumps({name: fields[name] for name in seen if name in fields})
        reply.tasks.add(id=row["token"], text=task.text, fields=shown, expires_at=task.free_at)
    return reply

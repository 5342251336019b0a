"""Handing tasks to one holder at a time."""

import json
import secrets
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from sqlalchemy import bindparam, select

from askless.api import people as api
from askless.domain.states import ProjectState, TaskState
from askless.errors import ConflictError, ForbiddenError
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.disclosures.operations import log_leases
from askless_store.projects.activity import why_waiting
from askless_store.projects.class_list import class_list
from askless_store.projects.queries import lock_project
from askless_store.projects.tables import Project
from askless_store.queries import NO_FLUSH, insert_all, rows_of
from askless_store.registry import reads, writes, writes_together
from askless_store.rounds.phases import Change, is_planned, note
from askless_store.tasks import queries as tasks
from askless_store.tasks.queries import find_annotator
from askless_store.tasks.tables import Annotator, Lease, Task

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
def lease_tasks(db: Db, call: pb.Call, request: api.LeaseRequest) -> pb.Leased:
    return _lease(db, call, request, gather=False)


@writes_together
def gather_tasks(db: Db, call: pb.Call, request: api.LeaseRequest) -> pb.Leased:
    """Hands out nothing while further rounds could still fill the count."""
    return _lease(db, call, request, gather=True)


def _lease(db: Db, call: pb.Call, request: api.LeaseRequest, *, gather: bool) -> pb.Leased:
    project, key, worker = lock_project(db, call.project), call.name, request.worker or ""
    annotator = active_annotator(db, project, call.caller.annotator)
    now = time.time()
    if key and (repeat := _repeat(db, project, annotator, request, key)):
        return repeat
    _note_presence(db, project, annotator, now)
    if project.state in (ProjectState.PAUSED, ProjectState.FINISHED):
        return pb.Leased(leases=api.Leases(state=project.state.value).model_dump_json())
    if annotator.is_blocked(worker):
        return _waiting(_BLOCKED, 300)

    room = tasks.room_for(db, annotator, now)
    if room <= 0:
        limit = annotator.max_open_leases
        return _waiting(f"You hold {limit} tasks, which is your limit: answer or release some.", 5)
    count = min(request.count, room)
    chosen = tasks.next_for(db, annotator, worker, count, now)
    if len(chosen) < count and _more_is_coming(project):
        project.planning.starved = True
        if gather:
            project.planning.demand = count
            return _waiting("The batch is being gathered.", 1)
    if not chosen:
        tasks.pass_over(db, project, annotator, now)
        _reassign_untaken(db, project, annotator, now)
        return _waiting(*why_waiting(db, project))
    project.planning.demand = (
        0 if request.count >= project.planning.demand else project.planning.demand
    )
    held = [(_hand_out(project, annotator, task, request, key, now), task) for task in chosen]
    insert_all(db, Lease, [row for row, _ in held])
    log_leases(db, annotator, [row for row, _ in held])
    return _working(db, project, annotator, held)


@reads
def list_leases(db: Db, project: Project, call: pb.Call) -> pb.Leased:
    annotator = active_annotator(db, project, call.caller.annotator)
    held = db.execute(_HELD, tasks.values(annotator, time.time()))
    return _working(db, project, annotator, [(vars(row), task) for row, task in held])


@writes
def renew_leases(db: Db, call: pb.Call, request: api.Renewal) -> api.TaskResults:
    def renew(project: Project, annotator: Annotator, lease: Lease, task: Task) -> api.TaskResult:
        if annotator.is_blocked(lease.worker):
            return conflict(lease.token, _BLOCKED)
        task.state = TaskState.LEASED
        task.free_at = time.time() + (request.lease_seconds or project.settings.lease_seconds)
        return api.TaskResult(task=lease.token, status="renewed", expires_at=task.free_at)

    return _for_each_open(db, call, request, renew)


@writes
def release_leases(db: Db, call: pb.Call, request: api.LeaseIds) -> api.TaskResults:
    def release(project: Project, annotator: Annotator, lease: Lease, task: Task) -> api.TaskResult:
        task.state, task.free_at = TaskState.QUEUED, time.time()
        return api.TaskResult(task=lease.token, status="released")

    return _for_each_open(db, call, request, release)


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


def refusal(token: str, held: Held | None) -> api.TaskResult | None:
    """Why this lease no longer gives its holder a say, if it does not."""
    if held is None:
        return api.TaskResult(task=token, status="not_found", detail="You have no such task.")
    if held[1].state == "erased":
        return conflict(token, "The task's item was erased.")
    if held[1].lease != token:
        return conflict(token, "The lease ended, and the task went to someone else.")
    return None


def conflict(token: str, detail: str) -> api.TaskResult:
    return api.TaskResult(task=token, status="conflict", detail=detail)


def _for_each_open(
    db: Db,
    call: pb.Call,
    request: api.LeaseIds,
    act: Callable[[Project, Annotator, Lease, Task], api.TaskResult],
) -> api.TaskResults:
    project = lock_project(db, call.project)
    annotator = active_annotator(db, project, call.caller.annotator)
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
    return api.TaskResults(results=results)


def _repeat(
    db: Db, project: Project, annotator: Annotator, request: api.LeaseRequest, key: str
) -> pb.Leased | None:
    now = time.time()
    earlier = db.execute(_BY_KEY, tasks.values(annotator, now, key=key)).all()
    if not earlier:
        return None
    if (earlier[0][0].worker, earlier[0][0].count) != (request.worker or "", request.count):
        raise ConflictError("This Idempotency-Key was used for a different request.")
    still_theirs = [
        (vars(row), task)
        for row, task in earlier
        if task.lease == row.token
        and (
            task.state == TaskState.ANSWERED
            or (task.state == TaskState.LEASED and task.free_at > now)
        )
    ]
    if not still_theirs:
        return _waiting("The leases under this Idempotency-Key have ended: use a new key.", 1)
    return _working(db, project, annotator, still_theirs)


def _note_presence(db: Db, project: Project, annotator: Annotator, now: float) -> None:
    if now - annotator.last_seen > db.settings.absent_seconds / 20:
        annotator.last_seen = now
    if annotator.away and project.state != ProjectState.FINISHED:
        annotator.away = False
        note(project, Change.PLAN_OUTDATED)


def _more_is_coming(project: Project) -> bool:
    return project.settings.buffer != 0 and not is_planned(project)


def _hand_out(
    project: Project,
    annotator: Annotator,
    task: Task,
    request: api.LeaseRequest,
    key: str,
    now: float,
) -> dict[str, Any]:
    task.state, task.holder, task.answers = TaskState.LEASED, annotator.number, 0
    task.lease = f"t{secrets.token_hex(12)}"  # The letter keeps a spreadsheet from seeing a number.
    task.free_at = now + (request.lease_seconds or project.settings.lease_seconds)
    shared = () if annotator.external else (*tasks.OWN_FIELDS, *project.settings.fields)
    code = ("mcc",) if annotator.restricted and task.payee else ()
    wanted = dict.fromkeys((*shared, *code, *annotator.fields))
    return {
        "project_id": project.id,
        "created_at": now,
        "token": task.lease,
        "task_id": task.id,
        "item": task.item,
        "annotator": annotator.number,
        "worker": request.worker or "",
        "idempotency_key": key or None,
        "count": request.count,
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


def _waiting(reason: str, retry_after: float) -> pb.Leased:
    leases = api.Leases(state="waiting", reason=reason, retry_after=retry_after)
    return pb.Leased(leases=leases.model_dump_json())


def _working(db: Db, project: Project, annotator: Annotator, held: Sequence[Shown]) -> pb.Leased:
    classes = class_list(db, project).live
    leases = api.Leases(state="working", guidelines=project.settings.guidelines, classes=classes)
    for row, task in held:
        # Checked whenever a task goes out, since rows may have gone after it was leased.
        if annotator.restricted and not task.shareable:
            continue
        own = json.loads(task.fields)
        seen = {n: own[n] for n in row["fields"] if n in own and _may_see(annotator, task, n)}
        text = task.payee if annotator.restricted and task.payee else task.text
        leases.tasks.append(
            api.Task(id=row["token"], text=text, fields=seen, expires_at=task.free_at)
        )
    return pb.Leased(leases=leases.model_dump_json(), external=annotator.external)

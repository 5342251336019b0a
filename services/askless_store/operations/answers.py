"""Answers are only appended, and a task is charged once however often it is answered."""

import time
from collections import defaultdict
from dataclasses import dataclass
from difflib import get_close_matches

from sqlalchemy import select

from askless.classes import class_key
from askless.errors import ForbiddenError, InvalidInputError, NotFoundError
from askless.v1 import store_pb2 as pb
from askless_store import money, tasks
from askless_store.database import Db
from askless_store.operations.annotators import admin_annotator
from askless_store.operations.leases import conflict, find_leases, refusal
from askless_store.operations.snapshots import item_exists
from askless_store.records import (
    classes_by_key,
    find_annotator,
    lock_project,
    log_event,
    note_evidence,
    row_of,
)
from askless_store.registry import writes
from askless_store.tables import Annotator, Answer, Charge, Class, Lease, Project, Task

_PAID_KINDS = ("class", "cannot_tell")


@writes
def record_answers(db: Db, request: pb.AnswersRequest) -> pb.TaskResults:
    project = lock_project(db, request.project)
    annotator = find_annotator(db, project, request.annotator)
    tokens = Lease.token.in_({answer.task for answer in request.answers})
    held = {row.token: (row, task) for row, task in find_leases(db, project, annotator, tokens)}
    history = defaultdict(list)
    # A task that was never answered has no history to read.
    if answered := [task.id for _, task in held.values() if task.answers]:
        for row in db.scalars(select(Answer).where(Answer.task_id.in_(answered))):
            history[row.task_id].append(row)
    batch = _Batch(db, project, annotator, classes_by_key(db, project), time.time())
    results = []
    for answer in request.answers:
        if refused := refusal(answer.task, held.get(answer.task)):
            results.append(refused)
        else:
            lease, task = held[answer.task]
            results.append(batch.record(answer, lease, task, history[task.id]))
    return pb.TaskResults(results=results)


@dataclass
class _Batch:
    db: Db
    project: Project
    annotator: Annotator
    classes: dict[str, Class]
    now: float

    def record(
        self, new: pb.NewAnswer, lease: Lease, task: Task, history: list[Answer]
    ) -> pb.TaskResult:
        try:
            label = find_class(self.classes, new.label) if new.kind == "class" else None
        except InvalidInputError as error:
            return pb.TaskResult(task=new.task, status="invalid", detail=str(error))
        class_id = label.id if label else None
        history.sort(key=lambda row: row.sequence)
        if self._is_repeat(new, class_id, task, history):
            return pb.TaskResult(task=new.task, status="repeat")
        if task.state == "withdrawn" and self._was_planned_again(task):
            return conflict(new.task, "The lease ended, and the item went to someone else.")
        charged = self._settle(task, new.kind)
        if charged is None:
            return conflict(new.task, "The budget no longer has the money for this task.")

        answer = _append(self.db, self.project, self.annotator, task.item, new.kind, class_id)
        answer.worker, answer.purpose, answer.task_id = lease.worker, task.purpose, task.id
        answer.price = task.price if task.charged else 0
        answer.supersedes = history[-1].sequence if history else None
        history.append(answer)
        task.answers += 1
        if charged:
            self._charge(lease, task, label, charged)
        if new.kind == "undo":
            task.state, task.free_at = "leased", self.now + self.project.lease_seconds
            return pb.TaskResult(
                task=new.task, status="undone", charged=charged, expires_at=task.free_at
            )
        corrects = task.state == "answered"
        task.state = "answered"
        status = "corrected" if corrects else "accepted"
        return pb.TaskResult(task=new.task, status=status, charged=charged)

    def _is_repeat(
        self, new: pb.NewAnswer, class_id: int | None, task: Task, history: list[Answer]
    ) -> bool:
        if new.kind == "undo" or task.state != "answered":
            return new.kind == "undo" and task.state != "answered"
        # A retry that arrives after a correction must not turn it back.
        earlier = history[-1:] if new.correction else history
        return any((row.kind, row.class_id) == (new.kind, class_id) for row in earlier)

    def _was_planned_again(self, task: Task) -> bool:
        later = (Task.item == task.item) & (Task.id > task.id) & (Task.state != "withdrawn")
        return row_of(self.db, Task, self.project, later) is not None

    def _settle(self, task: Task, kind: str) -> int | None:
        """Move the task's price to where this kind of answer puts it; return what was charged."""
        paid = kind in _PAID_KINDS
        if task.charged and paid:
            return 0
        refund = task.price if task.charged else 0
        if task.charged:
            money.spend(self.project, -refund)
        elif task.state not in tasks.OPEN_STATES:
            if kind == "skip":
                return 0
            if not money.reserve(self.db, self.project, task.price):
                return None
        # From here on the price is reserved, which is where an undo leaves it.
        task.charged = paid
        if paid:
            money.spend(self.project, task.price)
            return task.price
        if kind == "skip":
            money.release(self.project, task.price)
        return -refund

    def _charge(self, lease: Lease, task: Task, label: Class | None, price: int) -> None:
        self.db.add(
            Charge(
                project_id=self.project.id,
                created_at=self.now,
                item=task.item,
                item_id=task.item_id,
                source=self.annotator.name,
                annotator=self.annotator.number,
                worker=lease.worker,
                task=lease.token,
                label=label and label.name,
                price=price,
            )
        )


@writes
def correct_item(db: Db, request: pb.CorrectionRequest) -> pb.Empty:
    project = lock_project(db, request.project)
    if request.HasField("annotator"):
        annotator = find_annotator(db, project, request.annotator)
        if annotator.external or not (annotator.expert and annotator.active):
            raise ForbiddenError("Only an admin or an in-house expert may correct an item.")
    else:
        annotator = admin_annotator(db, project)
    if not item_exists(db, project, request.item):
        raise NotFoundError(f"The project has no item {request.item}.")
    label = find_class(classes_by_key(db, project), request.label)
    corrections = select(Answer).filter_by(
        project_id=project.id, item=request.item, purpose="correction"
    )
    last = db.scalar(corrections.order_by(Answer.sequence.desc()).limit(1))
    answer = _append(db, project, annotator, request.item, "class", label.id)
    answer.supersedes = last.sequence if last else None
    project.refit_now = True
    log_event(db, project, "item.corrected", item=request.item, label=label.name)
    return pb.Empty()


def find_class(classes: dict[str, Class], name: str) -> Class:
    if found := classes.get(class_key(name)):
        return found
    near = get_close_matches(class_key(name), classes, n=1)
    hint = f" Did you mean {classes[near[0]].name!r}?" if near else ""
    raise InvalidInputError(f"{name!r} is not one of the project's classes.{hint}")


def _append(
    db: Db, project: Project, annotator: Annotator, item: int, kind: str, class_id: int | None
) -> Answer:
    project.sequence += 1
    note_evidence(project)
    answer = Answer(
        project_id=project.id,
        sequence=project.sequence,
        item=item,
        annotator=annotator.number,
        worker="",
        kind=kind,
        class_id=class_id,
        purpose="correction",
        price=0,
    )
    db.add(answer)
    return answer

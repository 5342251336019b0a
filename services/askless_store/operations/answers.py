"""Answers are only appended, and a task is charged once however often it is answered."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import func, select, update

from askless.errors import ConflictError, ForbiddenError, InvalidInputError, NotFoundError
from askless.v1 import store_pb2 as pb
from askless_store import money
from askless_store.class_list import ClassList, class_list
from askless_store.database import Db
from askless_store.operations.annotators import admin_annotator
from askless_store.operations.leases import active_annotator, conflict, find_leases, refusal
from askless_store.operations.snapshots import item_exists
from askless_store.records import (
    find_annotator,
    insert_all,
    lock_project,
    log_event,
    note_evidence,
    row_of,
    rows_of,
)
from askless_store.registry import writes, writes_together
from askless_store.tables import Annotator, Answer, Charge, Lease, Project, Task

_PAID_KINDS = ("class", "cannot_tell")

Columns = dict[str, Any]


@writes_together
def record_answers(db: Db, request: pb.AnswersRequest) -> pb.TaskResults:
    project = lock_project(db, request.project)
    annotator = active_annotator(db, project, request.annotator)
    held = find_leases(db, annotator, {answer.task for answer in request.answers})
    history = defaultdict(list)
    if answered := [task.id for _, task in held.values() if task.answers]:
        own = select(Answer).filter_by(annotator=annotator.number).order_by(Answer.sequence)
        for row in db.scalars(own.where(Answer.task_id.in_(answered))):
            history[row.task_id].append(vars(row))
    batch = _Batch(db, project, annotator, class_list(db, project))
    results = []
    for answer in request.answers:
        if refused := refusal(answer.task, held.get(answer.task)):
            results.append(refused)
        else:
            lease, task = held[answer.task]
            results.append(batch.record(answer, lease, task, history[task.id]))
            results[-1].revision = task.answers
    insert_all(db, Answer, batch.answers)
    insert_all(db, Charge, batch.charges)
    return pb.TaskResults(results=results)


@dataclass
class _Batch:
    db: Db
    project: Project
    annotator: Annotator
    classes: ClassList
    answers: list[Columns] = field(default_factory=list)
    charges: list[Columns] = field(default_factory=list)

    def record(
        self, new: pb.NewAnswer, lease: Lease, task: Task, history: list[Columns]
    ) -> pb.TaskResult:
        try:
            class_id = self._class_of(new)
        except InvalidInputError as error:
            return pb.TaskResult(task=new.task, status="invalid", detail=str(error))
        if unchanged := self._without_effect(new, class_id, task, history):
            return unchanged
        if task.state == "withdrawn" and self._was_planned_again(task):
            return conflict(new.task, "The lease ended, and the item went to someone else.")
        charged = self._settle(task, new.kind)
        if charged is None:
            return conflict(new.task, "The budget no longer has the money for this task.")

        answer = _next_answer(self.project, self.annotator, task.item, new.kind, class_id) | {
            "worker": lease.worker,
            "purpose": task.purpose,
            "task_id": task.id,
            "price": task.price if task.charged else 0,
            "supersedes": history[-1]["sequence"] if history else None,
        }
        if charged:
            self._charge(lease, task, class_id if charged > 0 else history[-1]["class_id"], charged)
        elif task.charged:
            self._relabel_charge(lease, class_id)
        self.answers.append(answer)
        history.append(answer)
        task.answers = max(task.answers, new.replaces) + 1
        if new.kind == "undo":
            task.state, task.free_at = "leased", time.time() + self.project.lease_seconds
            return pb.TaskResult(
                task=new.task, status="undone", charged=charged, expires_at=task.free_at
            )
        status = "corrected" if task.state == "answered" else "accepted"
        task.state = "answered"
        return pb.TaskResult(task=new.task, status=status, charged=charged)

    def _class_of(self, new: pb.NewAnswer) -> int | None:
        if (new.kind == "class") != bool(new.label):
            raise InvalidInputError("Give either a label, or a kind of skip, cannot_tell or undo.")
        return self.classes.id_of(new.label) if new.label else None

    def _without_effect(
        self, new: pb.NewAnswer, class_id: int | None, task: Task, history: list[Columns]
    ) -> pb.TaskResult | None:
        """The result, if this says what stands already, or comes after what has replaced it."""
        # By name, so that a class is the same before and after a merge.
        said = [(row["kind"], self._name(row["class_id"])) for row in history]
        word, is_answered = (new.kind, self._name(class_id)), task.state == "answered"
        names_revision = new.HasField("replaces")
        if word == (said[-1] if is_answered else ("undo", None)):
            if names_revision:  # Whatever it replaces may still be on its way.
                task.answers = max(task.answers, new.replaces + 1)
            return pb.TaskResult(task=new.task, status="repeat")
        if names_revision:
            is_late = new.replaces < task.answers
        else:
            is_late = is_answered and word in said and new.kind != "undo" and not new.correction
        if not is_late:
            return None
        detail = (
            f'You have changed this task since; to replace that, add "replaces": {task.answers}.'
        )
        status = "repeat" if word in said else "conflict"
        return pb.TaskResult(task=new.task, status=status, detail=detail)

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
        elif not task.open:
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

    def _charge(self, lease: Lease, task: Task, class_id: int | None, price: int) -> None:
        self.charges.append(
            {
                "project_id": self.project.id,
                "item": task.item,
                "item_id": task.item_id,
                "source": self.annotator.name,
                "annotator": self.annotator.number,
                "worker": lease.worker,
                "task": lease.token,
                "label": self._name(class_id),
                "price": price,
            }
        )

    def _relabel_charge(self, lease: Lease, class_id: int | None) -> None:
        """A correction is free, so the line that was paid names the answer that stands."""
        insert_all(self.db, Charge, self.charges)
        self.charges.clear()
        paid = select(func.max(Charge.id)).filter_by(
            project_id=self.project.id, annotator=self.annotator.number, task=lease.token
        )
        line = update(Charge).where(Charge.id == paid.scalar_subquery())
        self.db.execute(line.values(label=self._name(class_id)))

    def _name(self, class_id: int | None) -> str | None:
        return self.classes.names.by_id[class_id] if class_id else None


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
    classes = class_list(db, project)
    class_id = classes.id_of(request.label)
    earlier = rows_of(
        db, Answer, project, Answer.item == request.item, Answer.purpose == "correction"
    )
    if earlier and request.HasField("replaces"):
        standing = classes.names.by_id[earlier[-1].class_id or 0]
        if standing not in (request.replaces, classes.names.by_id[class_id]):
            raise ConflictError(f"The item has since been corrected to {standing!r}.")
    answer = _next_answer(project, annotator, request.item, "class", class_id)
    last = earlier[-1].sequence if earlier else None
    db.add(Answer(**answer, worker="", purpose="correction", price=0, supersedes=last))
    project.refit_now = True
    log_event(db, project, "item.corrected", item=request.item, label=classes.names.by_id[class_id])
    return pb.Empty()


def _next_answer(
    project: Project, annotator: Annotator, item: int, kind: str, class_id: int | None
) -> Columns:
    project.sequence += 1
    note_evidence(project)
    return {
        "project_id": project.id,
        "sequence": project.sequence,
        "item": item,
        "annotator": annotator.number,
        "kind": kind,
        "class_id": class_id,
    }

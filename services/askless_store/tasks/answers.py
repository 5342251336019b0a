"""Answers are only appended, and a task is charged once however often it is answered."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import func, select, update

from askless.api import people as api
from askless.domain.money import to_units
from askless.domain.states import TaskState
from askless.errors import InvalidInputError
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.ledger import budget
from askless_store.ledger.tables import Charge
from askless_store.projects.class_list import ClassList, class_list
from askless_store.projects.tables import Project
from askless_store.queries import insert_all, row_of
from askless_store.registry import writes_together
from askless_store.reviews.queries import set_waiting
from askless_store.rounds.phases import Change, note
from askless_store.tasks.leases import active_annotator, conflict, find_leases, refusal
from askless_store.tasks.tables import Annotator, Answer, Lease, Task

_PAID_KINDS = ("class", "cannot_tell")

Columns = dict[str, Any]


@writes_together
def record_answers(
    db: Db, project: Project, call: pb.Call, request: api.NewAnswers
) -> api.TaskResults:
    annotator = active_annotator(db, project, call.caller.annotator)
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
    return api.TaskResults(results=results)


@dataclass
class _Batch:
    db: Db
    project: Project
    annotator: Annotator
    classes: ClassList
    answers: list[Columns] = field(default_factory=list)
    charges: list[Columns] = field(default_factory=list)

    def record(
        self, new: api.NewAnswer, lease: Lease, task: Task, history: list[Columns]
    ) -> api.TaskResult:
        try:
            class_id = self._class_of(new)
        except InvalidInputError as error:
            return api.TaskResult(task=new.task, status="invalid", detail=str(error))
        if unchanged := self._without_effect(new, class_id, task, history):
            return unchanged
        if task.state == TaskState.WITHDRAWN and self._was_planned_again(task):
            return conflict(new.task, "The lease ended, and the item went to someone else.")
        charged = self._settle(task, new.kind)
        if charged is None:
            return conflict(new.task, "The budget no longer has the money for this task.")

        answer = next_answer(self.project, self.annotator, task.item, new.kind, class_id) | {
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
        task.answers = max(task.answers, new.replaces or 0) + 1
        if task.purpose == "review":
            set_waiting(self.db, self.project, task.item, waiting=new.kind == "undo")
        if new.kind == "undo":
            task.state, task.free_at = (
                TaskState.LEASED,
                time.time() + self.project.settings.lease_seconds,
            )
            return api.TaskResult(
                task=new.task, status="undone", charged=to_units(charged), expires_at=task.free_at
            )
        status = "corrected" if task.state == TaskState.ANSWERED else "accepted"
        task.state = TaskState.ANSWERED
        return api.TaskResult(task=new.task, status=status, charged=to_units(charged))

    def _class_of(self, new: api.NewAnswer) -> int | None:
        if (new.kind == "class") != bool(new.label):
            raise InvalidInputError("Give either a label, or a kind of skip, cannot_tell or undo.")
        return self.classes.id_of(new.label) if new.label else None

    def _without_effect(
        self, new: api.NewAnswer, class_id: int | None, task: Task, history: list[Columns]
    ) -> api.TaskResult | None:
        """The result, if this says what stands already, or comes after what has replaced it."""
        # By name, so that a class is the same before and after a merge.
        said = [(row["kind"], self._name(row["class_id"])) for row in history]
        word, is_answered = (new.kind, self._name(class_id)), task.state == TaskState.ANSWERED
        if word == (said[-1] if is_answered else ("undo", None)):
            if new.replaces is not None:  # Whatever it replaces may still be on its way.
                task.answers = max(task.answers, new.replaces + 1)
            return api.TaskResult(task=new.task, status="repeat")
        if new.replaces is not None:
            is_late = new.replaces < task.answers
        else:
            is_late = is_answered and word in said and new.kind != "undo" and not new.correction
        if not is_late:
            return None
        detail = (
            f'You have changed this task since; to replace that, add "replaces": {task.answers}.'
        )
        status = "repeat" if word in said else "conflict"
        return api.TaskResult(task=new.task, status=status, detail=detail)

    def _was_planned_again(self, task: Task) -> bool:
        later = (Task.item == task.item) & (Task.id > task.id) & (Task.state != TaskState.WITHDRAWN)
        return row_of(self.db, Task, self.project, later) is not None

    def _settle(self, task: Task, kind: str) -> int | None:
        """Move the task's price to where this kind of answer puts it; return what was charged."""
        paid = kind in _PAID_KINDS
        if task.charged and paid:
            return 0
        refund = task.price if task.charged else 0
        if task.charged:
            budget.spend(self.project, -refund)
        elif not task.open:
            if kind == "skip":
                return 0
            if not budget.reserve(self.db, self.project, task.price):
                return None
        # From here on the price is reserved, which is where an undo leaves it.
        task.charged = paid
        if paid:
            budget.spend(self.project, task.price)
            return task.price
        if kind == "skip":
            budget.release(self.project, task.price)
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


def next_answer(
    project: Project, annotator: Annotator, item: int, kind: str, class_id: int | None
) -> Columns:
    project.sequence += 1
    note(project, Change.EVIDENCE)
    return {
        "project_id": project.id,
        "sequence": project.sequence,
        "item": item,
        "annotator": annotator.number,
        "kind": kind,
        "class_id": class_id,
    }

"""Annotators, tasks, leases and answers."""

import time

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column, validates

from askless.domain.states import TaskState
from askless_store.schema import Choice, OfProject


class Annotator(OfProject):
    __tablename__ = "annotators"
    __table_args__ = (
        UniqueConstraint("project_id", "name"),
        UniqueConstraint("project_id", "number"),
    )

    number: Mapped[int]  # its id within the project
    name: Mapped[str]
    price: Mapped[int]
    expert: Mapped[bool]
    external: Mapped[bool] = mapped_column(default=False)
    show_all_texts: Mapped[bool] = mapped_column(default=False)
    fields: Mapped[list[str]] = mapped_column(default=list)
    max_open_leases: Mapped[int]
    active: Mapped[bool] = mapped_column(default=True)
    removed: Mapped[bool] = mapped_column(default=False)  # and so not active
    away: Mapped[bool] = mapped_column(default=False)
    blocked: Mapped[bool] = mapped_column(default=False)
    blocked_workers: Mapped[list[str]] = mapped_column(default=list)
    last_seen: Mapped[float] = mapped_column(default=time.time)

    @property
    def restricted(self) -> bool:
        """Sees only what `privacy.policy` lets leave."""
        return self.external and not self.show_all_texts

    def is_blocked(self, worker: str) -> bool:
        return self.blocked or worker in self.blocked_workers


class Task(OfProject):
    """Its price is reserved while it is queued or leased, and spent while it is charged."""

    __tablename__ = "tasks"
    __table_args__ = (
        Index(None, "project_id", "open", "id", "free_at"),
        Index(None, "project_id", "state", "holder"),
        Index(None, "project_id", "item"),
    )

    item: Mapped[int]
    item_id: Mapped[str]
    purpose: Mapped[str]
    text: Mapped[str]
    fields: Mapped[str]
    account: Mapped[str | None]

    # Who may take it: the annotator that it was planned for, or a peer.
    annotator: Mapped[int]
    price: Mapped[int]
    needs_expert: Mapped[bool]
    for_external: Mapped[bool]
    shareable: Mapped[bool]
    payee: Mapped[str | None]  # of a row that is declared a business's: all that a vendor sees
    shared_fields: Mapped[list[str]] = mapped_column(default=list)

    state: Mapped[TaskState] = mapped_column(Choice(TaskState), default=TaskState.QUEUED)
    open: Mapped[bool] = mapped_column(default=True)  # lets an index hold open tasks in order
    # An idle worker has had its item before. It waits for another, and holds up no round.
    passed_over: Mapped[bool] = mapped_column(default=False)
    charged: Mapped[bool] = mapped_column(default=False)
    answers: Mapped[int] = mapped_column(default=0)  # the latest lease's revision
    lease: Mapped[str | None]  # the latest; no other counts
    holder: Mapped[int | None]
    free_at: Mapped[float]  # when it was queued, or when its lease ends

    @validates("state")
    def _keep_open_in_step(self, _: str, state: TaskState) -> TaskState:
        self.open = state in (TaskState.QUEUED, TaskState.LEASED)
        return state


class Lease(OfProject):
    __tablename__ = "leases"
    __table_args__ = (
        Index(None, "project_id", "annotator", "idempotency_key"),
        Index(None, "project_id", "item"),
    )

    token: Mapped[str] = mapped_column(unique=True)
    task_id: Mapped[int] = mapped_column(ForeignKey("tasks.id"))
    item: Mapped[int | None]
    annotator: Mapped[int]
    worker: Mapped[str]
    idempotency_key: Mapped[str | None]
    count: Mapped[int]  # how many tasks the request asked for
    fields: Mapped[list[str]]


class Answer(OfProject):
    """Only appended. One is in force until another supersedes it."""

    __tablename__ = "answers"
    __table_args__ = (
        UniqueConstraint("project_id", "sequence"),
        Index(None, "project_id", "item"),
        Index(None, "task_id"),
    )

    sequence: Mapped[int]
    item: Mapped[int]
    annotator: Mapped[int]
    worker: Mapped[str]
    kind: Mapped[str]  # class, skip, cannot_tell or undo
    class_id: Mapped[int | None]
    purpose: Mapped[str]
    price: Mapped[int]
    task_id: Mapped[int | None] = mapped_column(ForeignKey("tasks.id"))
    supersedes: Mapped[int | None]  # an earlier answer's sequence number

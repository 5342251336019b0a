"""The schema. Money is whole millionths; times are seconds since 1970."""

import time
from typing import Any, ClassVar

from sqlalchemy import (
    JSON,
    BigInteger,
    CheckConstraint,
    Double,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    Text,
    TypeDecorator,
    UniqueConstraint,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, validates


class SafeText(TypeDecorator[str]):
    """Text without NUL, which PostgreSQL refuses."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Any) -> str | None:
        return value and value.replace("\0", "\ufffd")


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "ck": "ck_%(table_name)s_%(constraint_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        # SQLite numbers rows only in a column declared INTEGER, which has 64 bits there.
        int: BigInteger().with_variant(Integer, "sqlite"),
        float: Double,
        str: SafeText,
        list[str]: JSON,
        dict[str, int]: JSON,
    }


# Without this, SQLite hands a deleted row's id to the next row.
NO_ID_REUSE = {"sqlite_autoincrement": True}


class Row(Base):
    __abstract__ = True

    id: Mapped[int] = mapped_column(primary_key=True, sort_order=-2)
    created_at: Mapped[float] = mapped_column(default=time.time, sort_order=1)


class Project(Row):
    __tablename__ = "projects"
    __table_args__ = (
        CheckConstraint("spent >= 0 AND reserved >= 0 AND spent + reserved <= budget", "budget"),
        NO_ID_REUSE,
    )

    name: Mapped[str] = mapped_column(unique=True)
    folder: Mapped[str]
    state: Mapped[str] = mapped_column(default="draft")  # running, paused, finished, erased
    stop_reason: Mapped[str | None]
    budget: Mapped[int]
    spent: Mapped[int] = mapped_column(default=0)
    reserved: Mapped[int] = mapped_column(default=0)

    options: Mapped[str]
    guidelines: Mapped[str]
    fields: Mapped[list[str]]
    batch_size: Mapped[int]  # the next round's, which grows while people outrun the rounds
    starved: Mapped[bool] = mapped_column(default=False)  # someone waited for the last round
    planned_tasks: Mapped[int] = mapped_column(default=0)
    buffer: Mapped[int | None]
    lease_seconds: Mapped[int]
    demand: Mapped[int] = mapped_column(default=0)  # the size of a batch that is being gathered

    class_revision: Mapped[int] = mapped_column(default=0)
    next_item: Mapped[int] = mapped_column(default=0)
    prepared: Mapped[bool] = mapped_column(default=False)  # the files that a round reads exist
    erasing: Mapped[bool] = mapped_column(default=False)
    space_folder: Mapped[str | None]
    space_items: Mapped[int] = mapped_column(default=0)  # how many items the space was built on
    featured_items: Mapped[int] = mapped_column(default=0)
    groups: Mapped[int] = mapped_column(default=0)
    encoded_groups: Mapped[int] = mapped_column(default=0)
    sharing_folder: Mapped[str | None]
    sharing_items: Mapped[int] = mapped_column(default=0)  # how many items that folder covers
    sharing_fields: Mapped[list[str]] = mapped_column(default=list)  # and which further columns
    shareable_items: Mapped[int] = mapped_column(default=0)

    sequence: Mapped[int] = mapped_column(default=0)  # numbers answers and lookups
    changes: Mapped[int] = mapped_column(default=0)  # counts whatever could change a plan
    planned_changes: Mapped[int] = mapped_column(default=0)
    awaits_answers: Mapped[bool] = mapped_column(default=False)  # the last plan bought nothing
    refit_now: Mapped[bool] = mapped_column(default=False)
    round: Mapped[int] = mapped_column(default=0)
    last_version: Mapped[int] = mapped_column(default=0)
    pinned_version: Mapped[int | None]
    memo: Mapped[str] = mapped_column(default="{}", deferred=True)
    findings: Mapped[str] = mapped_column(default="{}", deferred=True)
    findings_items: Mapped[int] = mapped_column(default=0)
    findings_version: Mapped[int | None]  # the model that they are about


class OfProject(Row):
    __abstract__ = True

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), sort_order=-1)


class Class(Base):
    __tablename__ = "classes"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    name: Mapped[str]
    description: Mapped[str]
    former_names: Mapped[list[str]] = mapped_column(default=list)
    merged_into: Mapped[int | None]  # always a class that is not itself merged


class Import(OfProject):
    __tablename__ = "imports"
    __table_args__ = (Index(None, "project_id"), NO_ID_REUSE)

    name: Mapped[str]
    folder: Mapped[str]
    first_item: Mapped[int]
    items: Mapped[int]
    digest: Mapped[str]
    columns: Mapped[list[str]]
    has_accounts: Mapped[bool]
    layout: Mapped[str] = mapped_column(default="")  # how it was read
    removed: Mapped[bool] = mapped_column(default=False)  # kept for the rows that others hold too


class ErasedAccount(OfProject):
    """Enough to know the account when it comes again, and not to read it."""

    __tablename__ = "erased_accounts"
    __table_args__ = (UniqueConstraint("project_id", "digest"),)

    digest: Mapped[str]


class RuleSystem(OfProject):
    __tablename__ = "rule_systems"
    __table_args__ = (UniqueConstraint("project_id", "number"), NO_ID_REUSE)

    number: Mapped[int]  # its id within the project
    name: Mapped[str]
    price: Mapped[int]
    spec: Mapped[str] = mapped_column(deferred=True)
    public_spec: Mapped[str]
    is_remote: Mapped[bool]
    imported_labels: Mapped[bool] = mapped_column(default=False)
    removed: Mapped[bool] = mapped_column(default=False)
    revision: Mapped[int] = mapped_column(default=1)
    epoch: Mapped[int] = mapped_column(default=1)  # rises when old lookups stop speaking for it
    covered_items: Mapped[int] = mapped_column(default=0)
    code_counts: Mapped[dict[str, int]] = mapped_column(default=dict, deferred=True)
    live_lookups: Mapped[int] = mapped_column(default=0)
    doubt: Mapped[float] = mapped_column(default=0)
    suspended: Mapped[bool] = mapped_column(default=False)

    @property
    def covers_pool(self) -> bool:
        return not self.is_remote and self.price == 0


class Artifact(OfProject):
    """A block of features or, with a rule system, its codes for a range of items."""

    __tablename__ = "artifacts"
    __table_args__ = (Index(None, "project_id"),)

    rule_system_id: Mapped[int | None] = mapped_column(ForeignKey("rule_systems.id"))
    folder: Mapped[str]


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
    away: Mapped[bool] = mapped_column(default=False)
    blocked: Mapped[bool] = mapped_column(default=False)
    blocked_workers: Mapped[list[str]] = mapped_column(default=list)
    last_seen: Mapped[float] = mapped_column(default=time.time)

    @property
    def restricted(self) -> bool:
        """Sees only texts that many account holders share."""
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
    shared_fields: Mapped[list[str]] = mapped_column(default=list)

    state: Mapped[str] = mapped_column(default="queued")  # leased, answered, withdrawn, erased
    open: Mapped[bool] = mapped_column(default=True)  # lets an index hold open tasks in order
    charged: Mapped[bool] = mapped_column(default=False)
    answers: Mapped[int] = mapped_column(default=0)  # the latest lease's revision
    lease: Mapped[str | None]  # the latest; no other counts
    holder: Mapped[int | None]
    free_at: Mapped[float]  # when it was queued, or when its lease ends

    @validates("state")
    def _keep_open_in_step(self, _: str, state: str) -> str:
        self.open = state in ("queued", "leased")
        return state


class Lease(OfProject):
    """Also the record of what was shown to whom."""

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
    masked: Mapped[bool]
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


class Lookup(OfProject):
    """Reserved until it has a sequence number."""

    __tablename__ = "lookups"
    __table_args__ = (
        UniqueConstraint("rule_system_id", "epoch", "item"),
        Index(None, "project_id", "sequence"),
    )

    rule_system_id: Mapped[int] = mapped_column(ForeignKey("rule_systems.id"))
    epoch: Mapped[int]
    item: Mapped[int]
    item_id: Mapped[str]
    price: Mapped[int]
    batch: Mapped[str]  # the idempotency key
    sequence: Mapped[int | None]
    code: Mapped[str | None]


LOOKUP_IS_OPEN = Lookup.sequence.is_(None)


class CachedCode(Base):
    __tablename__ = "cached_codes"

    rule_system_id: Mapped[int] = mapped_column(ForeignKey("rule_systems.id"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    code: Mapped[str | None]


class Charge(OfProject):
    """A line of the ledger. A refund is a line with a negative price."""

    __tablename__ = "charges"
    __table_args__ = (Index(None, "project_id", "annotator"),)

    item: Mapped[int | None]
    item_id: Mapped[str | None]
    source: Mapped[str]
    annotator: Mapped[int | None]
    rule_system: Mapped[int | None]
    worker: Mapped[str] = mapped_column(default="")
    task: Mapped[str | None]
    label: Mapped[str | None]
    price: Mapped[int]


class Round(OfProject):
    __tablename__ = "rounds"
    __table_args__ = (Index(None, "project_id"),)

    number: Mapped[int]
    spent: Mapped[int]
    low: Mapped[float | None]
    high: Mapped[float | None]


class Model(OfProject):
    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("project_id", "version"),)

    version: Mapped[int]
    method: Mapped[str]
    sequence: Mapped[int]
    answers: Mapped[int]
    lookups: Mapped[int]
    folder: Mapped[str]
    space_folder: Mapped[str]
    rule_epochs: Mapped[dict[str, int]]
    final: Mapped[bool] = mapped_column(default=False)  # the project finished with it
    measurement: Mapped[str | None] = mapped_column(deferred=True)
    measured_after: Mapped[int | None]  # the version of the last round before the measurement


class Job(Row):
    __tablename__ = "jobs"
    __table_args__ = (Index(None, "state"), Index(None, "project_id", "lane"), NO_ID_REUSE)

    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id"))
    token: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str]
    lane: Mapped[str | None]  # a project's jobs in one lane run one at a time, in order
    params: Mapped[bytes]
    owner: Mapped[str | None]  # the key that asked; none for the store's own jobs
    request_id: Mapped[str]
    state: Mapped[str] = mapped_column(default="queued")  # running, done, failed, cancelled
    attempt: Mapped[int] = mapped_column(default=0)
    crashes: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[float] = mapped_column(default=0)  # while running: when the claim lapses
    sent_at: Mapped[float] = mapped_column(default=0)
    folder: Mapped[str] = mapped_column(default="")  # its latest attempt's
    error: Mapped[str | None]
    result: Mapped[str | None]
    file: Mapped[str | None]


class Upload(Row):
    __tablename__ = "uploads"

    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id"))
    token: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]


class Key(Row):
    __tablename__ = "keys"

    token: Mapped[str] = mapped_column(unique=True)  # its public id
    digest: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]
    role: Mapped[str]
    kind: Mapped[str] = mapped_column(default="api")
    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id"))
    annotator: Mapped[int | None]
    parent: Mapped[str | None]
    expires_at: Mapped[float | None]  # revoking sets it


class Webhook(OfProject):
    __tablename__ = "webhooks"
    __table_args__ = (Index(None, "project_id"), NO_ID_REUSE)

    url: Mapped[str]
    events: Mapped[list[str]]
    secret: Mapped[str]


class Event(Row):
    """Only appended: who changed, exported or erased what."""

    __tablename__ = "events"
    __table_args__ = (Index(None, "project_id"),)

    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id"))
    actor: Mapped[str]
    action: Mapped[str]
    detail: Mapped[str]

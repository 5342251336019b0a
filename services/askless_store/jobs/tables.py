"""A job is a row. The queue carries only its token."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from askless.domain.states import JobState
from askless_store.schema import NO_ID_REUSE, Choice, Row


class Job(Row):
    __tablename__ = "jobs"
    __table_args__ = (
        Index(None, "state"),
        Index(None, "project_id", "state", "lane", "kind"),
        NO_ID_REUSE,
    )

    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id"))
    token: Mapped[str] = mapped_column(unique=True)
    kind: Mapped[str]
    lane: Mapped[str | None]  # a project's jobs in one lane run one at a time, in order
    params: Mapped[bytes]
    owner: Mapped[str | None]  # the key that asked; none for the store's own jobs
    request_id: Mapped[str]
    state: Mapped[JobState] = mapped_column(Choice(JobState), default=JobState.QUEUED)
    attempt: Mapped[int] = mapped_column(default=0)
    crashes: Mapped[int] = mapped_column(default=0)
    due_at: Mapped[float] = mapped_column(default=0)  # while running: when the claim lapses
    sent_at: Mapped[float] = mapped_column(default=0)
    folder: Mapped[str] = mapped_column(default="")  # its latest attempt's
    error: Mapped[str | None]
    result: Mapped[str | None]
    file: Mapped[str | None]

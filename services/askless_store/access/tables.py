"""Keys, and the log."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from askless_store.schema import Row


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


class Event(Row):
    """Only appended: who changed, exported or erased what."""

    __tablename__ = "events"
    __table_args__ = (Index(None, "project_id"),)

    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id"))
    actor: Mapped[str]
    action: Mapped[str]
    detail: Mapped[str]

"""Imports, and the uploads that they come from."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from askless_store.schema import NO_ID_REUSE, OfProject, Row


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
    answers: Mapped[int] = mapped_column(default=0)  # how many trusted labels it gives
    sequence: Mapped[int] = mapped_column(default=0)  # they are numbered from after this
    origin: Mapped[int | None]  # the project whose answered rows these are copies of
    pushes: Mapped[int] = mapped_column(default=0)  # how many were packed into it
    place: Mapped[int | None]  # a pack stands where its first push stood, whose id this is


class Upload(Row):
    __tablename__ = "uploads"

    project_id: Mapped[int | None] = mapped_column(ForeignKey("projects.id"))
    token: Mapped[str] = mapped_column(unique=True)
    name: Mapped[str]

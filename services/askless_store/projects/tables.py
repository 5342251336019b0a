"""A project, and its classes."""

from functools import lru_cache
from typing import Any

from sqlalchemy import CheckConstraint, ForeignKey, Text, TypeDecorator
from sqlalchemy.orm import Mapped, mapped_column, relationship

from askless.domain.project_settings import ProjectSettings
from askless.domain.states import ProjectState
from askless_store.rounds.tables import Planning, Preparation
from askless_store.schema import NO_ID_REUSE, Base, Choice, Row

_parse_settings = lru_cache(256)(ProjectSettings.model_validate_json)  # Every lease reads them.


class SettingsDocument(TypeDecorator[ProjectSettings]):
    """A new setting needs no migration: where a stored document lacks it, its default holds."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Any) -> str:
        return value.model_dump_json()

    def process_result_value(self, value: Any, dialect: Any) -> ProjectSettings:
        return _parse_settings(value)


class Project(Row):
    __tablename__ = "projects"
    __table_args__ = (
        CheckConstraint("spent >= 0 AND reserved >= 0 AND spent + reserved <= budget", "budget"),
        NO_ID_REUSE,
    )

    name: Mapped[str] = mapped_column(unique=True)
    folder: Mapped[str]
    state: Mapped[ProjectState] = mapped_column(Choice(ProjectState), default=ProjectState.DRAFT)
    stop_reason: Mapped[str | None]
    settings: Mapped[ProjectSettings] = mapped_column(SettingsDocument)
    budget: Mapped[int]
    spent: Mapped[int] = mapped_column(default=0)
    reserved: Mapped[int] = mapped_column(default=0)
    class_revision: Mapped[int] = mapped_column(default=0)
    next_item: Mapped[int] = mapped_column(default=0)
    sequence: Mapped[int] = mapped_column(default=0)  # numbers answers and lookups
    last_version: Mapped[int] = mapped_column(default=0)
    pinned_version: Mapped[int | None]

    # An inner join, so that locking the project locks this row too, and reads it afresh.
    planning: Mapped[Planning] = relationship(lazy="joined", innerjoin=True)
    preparation: Mapped[Preparation] = relationship()


class Class(Base):
    __tablename__ = "classes"

    project_id: Mapped[int] = mapped_column(ForeignKey("projects.id"), primary_key=True)
    id: Mapped[int] = mapped_column(primary_key=True, autoincrement=False)
    name: Mapped[str]
    description: Mapped[str]
    former_names: Mapped[list[str]] = mapped_column(default=list)
    merged_into: Mapped[int | None]  # always a class that is not itself merged
    parent: Mapped[str | None]

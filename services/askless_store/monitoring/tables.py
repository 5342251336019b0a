"""Sums and doubts. Nothing here is about a single row."""

from typing import Any

from sqlalchemy import JSON, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from askless_store.schema import OfProject


class WatchedPeriod(OfProject):
    """A day's predictions, or a sample of an import."""

    __tablename__ = "watched_periods"
    __table_args__ = (Index(None, "project_id"),)

    origin: Mapped[str]
    day: Mapped[str]
    version: Mapped[int]
    sums: Mapped[dict[str, Any]] = mapped_column(JSON)  # by signal: rows, total, expected


class Watch(OfProject):
    __tablename__ = "watches"
    __table_args__ = (UniqueConstraint("project_id"),)

    next_item: Mapped[int | None]  # the first that has been neither sampled nor passed over
    doubts: Mapped[list[dict[str, Any]]] = mapped_column(JSON)  # the fields of each `Signal`
    since: Mapped[float | None]  # the start of the episode

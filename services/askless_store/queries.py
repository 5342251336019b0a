"""Finding a project's rows in any table, and showing one as the API does."""

import operator
from collections.abc import Iterator, Sequence
from datetime import UTC
from functools import cache
from typing import Any, TypeVar

from pydantic import BaseModel
from sqlalchemy import ColumnElement, delete, func, insert, select

from askless.api.access import Period
from askless_store.database import Db
from askless_store.projects.tables import Project
from askless_store.schema import OfProject

B = TypeVar("B", bound=BaseModel)
R = TypeVar("R", bound=OfProject)

# For queries by columns that never change, so that changes can wait and be written together.
NO_FLUSH: dict[str, Any] = {"autoflush": False}


def rows_of(db: Db, table: type[R], project: Project, *where: ColumnElement[bool]) -> Sequence[R]:
    query = select(table).where(table.project_id == project.id, *where).order_by(table.id)
    return db.scalars(query).all()


def row_of(db: Db, table: type[R], project: Project, *where: ColumnElement[bool]) -> R | None:
    query = select(table).where(table.project_id == project.id, *where).order_by(table.id)
    return db.scalar(query.limit(1))


def count_of(db: Db, table: type[R], project: Project, *where: ColumnElement[bool]) -> int:
    return db.execute(
        select(func.count()).where(table.project_id == project.id, *where)
    ).scalar_one()


def delete_of(db: Db, table: Any, project: Project, *where: ColumnElement[bool]) -> None:
    db.execute(delete(table).where(table.project_id == project.id, *where))


def insert_all(db: Db, table: type[OfProject], rows: list[dict[str, Any]]) -> None:
    """One statement for all rows; the session would send one for each to learn its id."""
    if rows:
        db.connection().execute(_insert_into(table), rows)


_insert_into = cache(insert)


def within(table: Any, period: Period) -> Iterator[ColumnElement[bool]]:
    """A period includes its start and not its end, so that adjacent periods add up."""
    for end, holds in ((period.since, operator.ge), (period.until, operator.lt)):
        if end:
            yield holds(table.created_at, end.replace(tzinfo=end.tzinfo or UTC).timestamp())


def shown(kind: type[B], row: object, **given: Any) -> B:
    """Fields that are not given are the row's attributes. One that neither has is an error."""
    return kind(**{name: getattr(row, name) for name in kind.model_fields.keys() - given}, **given)

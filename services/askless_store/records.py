"""Finding a project's rows, and the small steps that every operation shares."""

import json
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeVar

from google.protobuf.message import Message
from sqlalchemy import ColumnElement, bindparam, delete, func, insert, select

from askless.errors import ConflictError, NotFoundError
from askless.runtime.rpc.wire import actor
from askless_store.database import Db
from askless_store.tables import Annotator, Class, Event, OfProject, Project, RuleSystem

M = TypeVar("M", bound=Message)
R = TypeVar("R", bound=OfProject)


# For queries by columns that never change, so that changes can wait and be written together.
NO_FLUSH: dict[str, Any] = {"autoflush": False}

_PROJECT = select(Project).where(Project.name == bindparam("name"))
_LOCKED_PROJECT = _PROJECT.with_for_update(key_share=True)
_ANNOTATOR_BY = {
    kind: select(Annotator)
    .where(Annotator.project_id == bindparam("project"), column == bindparam("which"))
    .execution_options(**NO_FLUSH)
    for kind, column in ((str, Annotator.name), (int, Annotator.number))
}


def find_project(db: Db, name: str) -> Project:
    return _project(db.scalar(_PROJECT, {"name": name}), name)


def lock_project(db: Db, name: str) -> Project:
    """Every change to a project starts here, so its changes happen one after another."""
    held = next((project for project in db.locked.values() if project.name == name), None)
    project = held or _project(db.scalar(_LOCKED_PROJECT, {"name": name}), name)
    if project.state == "erased":
        raise ConflictError(f"The project {name!r} was erased.")
    db.locked[project.id] = project
    return project


def lock_project_by_id(db: Db, project_id: int) -> Project:
    db.locked[project_id] = db.get_one(Project, project_id, with_for_update={"key_share": True})
    return db.locked[project_id]


def _project(project: Project | None, name: str) -> Project:
    if project is None:
        raise NotFoundError(f"There is no project {name!r}.")
    return project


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


def classes_of(db: Db, project: Project) -> Sequence[Class]:
    return db.scalars(select(Class).where(Class.project_id == project.id).order_by(Class.id)).all()


def rule_systems_of(db: Db, project: Project) -> Sequence[RuleSystem]:
    return rows_of(db, RuleSystem, project, ~RuleSystem.removed)


def find_rule_system(db: Db, project: Project, number: int) -> RuleSystem:
    found = row_of(db, RuleSystem, project, RuleSystem.number == number, ~RuleSystem.removed)
    if found is None:
        raise NotFoundError(f"The project has no rule system {number}.")
    return found


def find_annotator(db: Db, project: Project, which: int | str) -> Annotator:
    found = db.scalar(_ANNOTATOR_BY[type(which)], {"project": project.id, "which": which})
    if found is None:
        raise NotFoundError(f"The project has no annotator {which!r}.")
    return found


def note_evidence(project: Project) -> None:
    """An answer or a lookup came in; a finished project looks again."""
    project.changes += 1
    project.stop_reason = None
    if project.state == "finished":
        project.state = "running"


def note_change(project: Project, *, refit_now: bool = False) -> None:
    """Something else happened that could change the next plan."""
    note_evidence(project)
    project.awaits_answers = False
    project.refit_now |= refit_now


def log_event(db: Db, project: Project | None, action: str, **detail: Any) -> None:
    db.add(
        Event(
            project_id=project.id if project else None,
            actor=actor.get(),
            action=action,
            detail=json.dumps(detail),
        )
    )


def to_message(kind: type[M], row: object, **fields: Any) -> M:
    """A message with `fields`, and otherwise the row's attributes of the same names."""
    names = (field.name for field in kind.DESCRIPTOR.fields if field.name not in fields)
    return kind(**{name: getattr(row, name, None) for name in names}, **fields)


def given(request: Message, *names: str) -> dict[str, Any]:
    """Those of a request's optional fields that are set."""
    values = {name: getattr(request, name) for name in names if request.HasField(name)}
    return {name: list(v.names) if hasattr(v, "names") else v for name, v in values.items()}

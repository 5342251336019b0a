"""A project's classes, kept in memory from one change to the next: every request needs them."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import select

from askless.api import projects as api
from askless.domain.classes import ClassNames, class_key
from askless.errors import InvalidInputError
from askless.loading.catalog import class_names
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.projects.tables import Class, Project
from askless_store.queries import shown


@dataclass(frozen=True)
class ClassList:
    rows: list[pb.Class]
    names: ClassNames
    live: list[api.Class]  # those not merged

    def id_of(self, name: str) -> int:
        key, ids = class_key(name), self.names.ids
        if key in ids:
            return ids[key]
        near = get_close_matches(key, ids, n=1)
        hint = f" Did you mean {self.names.by_id[ids[near[0]]]!r}?" if near else ""
        raise InvalidInputError(f"{name!r} is not one of the project's classes.{hint}")


@cached(LRUCache(64), key=lambda _, project: (project.folder, project.class_revision), lock=Lock())
def class_list(db: Db, project: Project) -> ClassList:
    rows = classes_of(db, project)
    messages = [
        pb.Class(
            id=row.id,
            name=row.name,
            description=row.description,
            parent=row.parent or "",
            former_names=row.former_names,
            merged_into=row.merged_into,
        )
        for row in rows
    ]
    live = [shown(api.Class, row) for row in rows if row.merged_into is None]
    return ClassList(messages, class_names(pb.Catalog(classes=messages)), live)


def note_class_change(project: Project) -> None:
    """Random, not counted: a change that is rolled back must not leave its number to another."""
    project.class_revision = secrets.randbits(62)


def classes_of(db: Db, project: Project) -> Sequence[Class]:
    return db.scalars(select(Class).where(Class.project_id == project.id).order_by(Class.id)).all()

"""A project's classes, kept in memory from one change to the next: every request needs them."""

import json
import secrets
from dataclasses import asdict, dataclass
from difflib import get_close_matches
from threading import Lock

from cachetools import LRUCache, cached

from askless.domain.classes import ClassNames, class_key
from askless.errors import InvalidInputError
from askless.loading.catalog import class_names, live_classes
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.records import classes_of, to_message
from askless_store.tables import Project


@dataclass(frozen=True)
class ClassList:
    rows: list[pb.Class]
    names: ClassNames
    as_json: str  # those not merged, as they are served with tasks

    def id_of(self, name: str) -> int:
        key, ids = class_key(name), self.names.ids
        if key in ids:
            return ids[key]
        near = get_close_matches(key, ids, n=1)
        hint = f" Did you mean {self.names.by_id[ids[near[0]]]!r}?" if near else ""
        raise InvalidInputError(f"{name!r} is not one of the project's classes.{hint}")


@cached(LRUCache(64), key=lambda _, project: (project.folder, project.class_revision), lock=Lock())
def class_list(db: Db, project: Project) -> ClassList:
    rows = [to_message(pb.Class, row) for row in classes_of(db, project)]
    message = pb.Project(classes=rows)
    return ClassList(
        rows, class_names(message), json.dumps(list(map(asdict, live_classes(message))))
    )


def note_class_change(project: Project) -> None:
    """Random, not counted: a change that is rolled back must not leave its number to another."""
    project.class_revision = secrets.randbits(62)

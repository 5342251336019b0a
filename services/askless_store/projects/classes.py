"""Classes have stable ids. Their old names keep working, and a merge is an alias."""

from collections.abc import Sequence

from sqlalchemy import func, select

from askless.api import projects as api
from askless.domain.classes import class_key
from askless.errors import ConflictError, InvalidInputError, NotFoundError
from askless.learning.labels import UNCLASSIFIABLE
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.projects.class_list import class_list, classes_of, note_class_change
from askless_store.projects.tables import Class, Project
from askless_store.queries import shown
from askless_store.registry import reads, writes
from askless_store.rounds.phases import Change, note

MAX_CLASSES = 1_000


def insert_classes(db: Db, project: Project, classes: Sequence[api.NewClass]) -> None:
    for new in classes:
        insert_class(db, project, new)


def insert_class(db: Db, project: Project, new: api.NewClass) -> Class:
    _claim_name(db, project, new.name)
    last = db.scalar(select(func.max(Class.id)).filter_by(project_id=project.id)) or 0
    if last >= MAX_CLASSES:
        raise InvalidInputError(f"A project can have {MAX_CLASSES:,} classes at most.")
    row = Class(
        project_id=project.id,
        id=last + 1,
        name=new.name.strip(),
        description=new.description,
        former_names=[],
    )
    db.add(row)
    note_class_change(project)
    return row


@reads
def list_classes(db: Db, project: Project) -> api.ClassList:
    return api.ClassList(
        classes=class_list(db, project).live, guidelines=project.settings.guidelines
    )


@writes
def add_class(db: Db, project: Project, new: api.NewClass) -> api.Class:
    row = insert_class(db, project, new)
    note(project, Change.MODEL_OUTDATED)
    log_event(db, project, "class.added", name=row.name)
    return shown(api.Class, row)


@writes
def change_class(db: Db, project: Project, call: pb.Call, change: api.ClassChange) -> api.Class:
    row = _find_class(db, project, call.id)
    log_event(db, project, "class.changed", name=row.name, new_name=change.name or row.name)
    if change.name is not None:
        _claim_name(db, project, change.name, row)
        row.former_names = sorted({*row.former_names, row.name} - {change.name.strip()})
        row.name = change.name.strip()
    if change.description is not None:
        row.description = change.description
    note_class_change(project)
    note(project, Change.MODEL_OUTDATED)
    return shown(api.Class, row)


@writes
def merge_class(db: Db, project: Project, call: pb.Call, merge: api.ClassMerge) -> api.Class:
    merged, kept = _find_class(db, project, call.id), _find_class(db, project, merge.into)
    classes = classes_of(db, project)
    if merged is kept:
        raise InvalidInputError("A class cannot be merged into itself.")
    if sum(row.merged_into is None for row in classes) <= 2:
        raise ConflictError("A project needs at least two classes.")
    for row in classes:
        if row is merged or row.merged_into == merged.id:
            row.merged_into = kept.id
    note_class_change(project)
    note(project, Change.MODEL_OUTDATED)
    log_event(db, project, "class.merged", name=merged.name, into=kept.name)
    return shown(api.Class, kept)


def _find_class(db: Db, project: Project, class_id: int) -> Class:
    row = db.get(Class, (project.id, class_id))
    if row is None or row.merged_into is not None:
        raise NotFoundError(f"The project has no class {class_id}.")
    return row


def _claim_name(db: Db, project: Project, name: str, owner: Class | None = None) -> None:
    """A name stays with its class for good, since rule systems and vendors may still use it."""
    key = class_key(name)
    if not key:
        raise InvalidInputError("A class needs a name.")
    if key == UNCLASSIFIABLE:
        raise InvalidInputError(
            f"No class can be called {name!r}: that is the label of items that nobody could tell."
        )
    for row in classes_of(db, project):
        if row is not owner and key in map(class_key, (row.name, *row.former_names)):
            raise ConflictError(f"The name {name!r} is, or was, that of the class {row.name!r}.")

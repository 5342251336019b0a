"""Classes have stable ids. Their old names keep working, and a merge is an alias."""

from sqlalchemy import func, select

from askless.domain.classes import class_key
from askless.errors import ConflictError, InvalidInputError, NotFoundError
from askless.v1 import store_pb2 as pb
from askless_store.class_list import note_class_change
from askless_store.database import Db
from askless_store.records import classes_of, lock_project, log_event, note_change, to_message
from askless_store.registry import writes
from askless_store.tables import Class, Project

MAX_CLASSES = 1_000


def insert_class(db: Db, project: Project, name: str, description: str) -> Class:
    _claim_name(db, project, name)
    last = db.scalar(select(func.max(Class.id)).filter_by(project_id=project.id)) or 0
    if last >= MAX_CLASSES:
        raise InvalidInputError(f"A project can have {MAX_CLASSES:,} classes at most.")
    row = Class(
        project_id=project.id,
        id=last + 1,
        name=name.strip(),
        description=description,
        former_names=[],
    )
    db.add(row)
    note_class_change(project)
    return row


@writes
def add_class(db: Db, request: pb.AddClassRequest) -> pb.Class:
    project = lock_project(db, request.project)
    row = insert_class(db, project, request.name, request.description)
    note_change(project, refit_now=True)
    log_event(db, project, "class.added", name=row.name)
    return to_message(pb.Class, row)


@writes
def update_class(db: Db, request: pb.UpdateClassRequest) -> pb.Class:
    project = lock_project(db, request.project)
    row = _find_class(db, project, request.id)
    log_event(db, project, "class.changed", name=row.name, new_name=request.name or row.name)
    if request.HasField("name"):
        _claim_name(db, project, request.name, row)
        row.former_names = sorted({*row.former_names, row.name} - {request.name.strip()})
        row.name = request.name.strip()
    if request.HasField("description"):
        row.description = request.description
    note_class_change(project)
    note_change(project, refit_now=True)
    return to_message(pb.Class, row)


@writes
def merge_class(db: Db, request: pb.MergeClassRequest) -> pb.Class:
    project = lock_project(db, request.project)
    merged, kept = _find_class(db, project, request.id), _find_class(db, project, request.into)
    classes = classes_of(db, project)
    if merged is kept:
        raise InvalidInputError("A class cannot be merged into itself.")
    if sum(row.merged_into is None for row in classes) <= 2:
        raise ConflictError("A project needs at least two classes.")
    for row in classes:
        if row is merged or row.merged_into == merged.id:
            row.merged_into = kept.id
    note_class_change(project)
    note_change(project, refit_now=True)
    log_event(db, project, "class.merged", name=merged.name, into=kept.name)
    return to_message(pb.Class, kept)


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
    for row in classes_of(db, project):
        if row is not owner and key in map(class_key, (row.name, *row.former_names)):
            raise ConflictError(f"The name {name!r} is, or was, that of the class {row.name!r}.")

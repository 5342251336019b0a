"""Classes have stable ids. Their old names keep working, and a merge is an alias."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from askless.api import projects as api
from askless.domain.classes import UNCLASSIFIABLE, ClassInfo, class_key, split_path, with_parents
from askless.errors import ConflictError, InvalidInputError, NotFoundError
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.projects.class_list import ClassList, class_list, classes_of, note_class_change
from askless_store.projects.tables import Class, Project
from askless_store.queries import shown
from askless_store.registry import reads, writes
from askless_store.rounds.phases import Change, note

MAX_CLASSES = 1_000
_LONGEST_NAME = 200  # as an answer may give it


def insert_classes(db: Db, project: Project, classes: Sequence[api.NewClass]) -> None:
    """A new project's."""
    given = [_info(number, new) for number, new in enumerate(classes, start=1)]
    owners: dict[str, ClassInfo] = {}
    for info in with_parents(given):
        _check_name(info)
        for name in (info.name, info.path):
            if (owner := owners.setdefault(class_key(name), info)) is not info:
                raise _taken(name, owner.name)
        db.add(Class(project_id=project.id, former_names=[], **asdict(info)))
    note_class_change(project)


@reads
def list_classes(db: Db, project: Project) -> api.ClassList:
    return api.ClassList(
        classes=class_list(db, project).live, guidelines=project.settings.guidelines
    )


@writes
def add_class(db: Db, project: Project, new: api.NewClass) -> api.Class:
    classes = class_list(db, project)
    if len(classes.rows) >= MAX_CLASSES:
        raise InvalidInputError(f"A project can have {MAX_CLASSES:,} classes at most.")
    info = _placed(classes, _info(classes.rows[-1].id + 1, new))
    db.add(row := Class(project_id=project.id, former_names=[], **asdict(info)))
    note_class_change(project)
    note(project, Change.MODEL_OUTDATED)
    log_event(db, project, "class.added", name=row.name)
    return shown(api.Class, row)


@writes
def change_class(db: Db, project: Project, call: pb.Call, change: api.ClassChange) -> api.Class:
    row, classes = _find_class(db, project, call.id), class_list(db, project)
    old = ClassInfo(row.id, row.name, parent=row.parent)
    new = _placed(classes, _changed(old, change))
    log_event(db, project, "class.changed", name=old.path, new_name=new.path)
    if new != old:
        spellings = (old.name, old.leaf, old.path)
        former = {name for name in spellings if classes.names.ids.get(class_key(name)) == row.id}
        row.former_names = sorted({*row.former_names, *former} - {new.name, new.leaf, new.path})
        row.name, row.parent = new.name, new.parent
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


def _info(number: int, new: api.NewClass) -> ClassInfo:
    return ClassInfo(number, new.name.strip(), new.description, new.parent)


def _changed(old: ClassInfo, change: api.ClassChange) -> ClassInfo:
    """A name that spells out its parent moves the class, and changes when the class is moved."""
    new = replace(old, name=(change.name or old.name).strip())
    if change.parent is None:
        moves = new.name != old.name and split_path(new.name)[0]
        return replace(new, parent=None if moves else old.parent or "")
    moved = replace(new, parent=change.parent.strip())
    if moved.parent and new.leaf != new.name:
        return replace(moved, name=replace(moved, name=new.leaf).path)
    return moved


def _placed(classes: ClassList, info: ClassInfo) -> ClassInfo:
    """The class among the others. A name that another has or had is given its parent's too.

    A name stays with its class for good, since rule systems and vendors may still use it.
    """
    others = [one.parent for one in classes.live if one.parent and one.id != info.id]
    parent = info.parent
    if parent is None:  # In a list of one level, ">" is only a sign.
        parent = split_path(info.name)[0] if classes.names.parents else ""
    spelled = (other for other in others if class_key(other) == class_key(parent))
    info = replace(info, parent=next(spelled, parent.strip()) or None)

    def owner(name: str) -> int:
        return classes.names.ids.get(class_key(name), info.id)

    if owner(info.path) != info.id:
        raise _taken(info.path, classes.names.by_id[owner(info.path)])
    info = info if owner(info.name) == info.id else replace(info, name=info.path)
    _check_name(info)
    return info


def _check_name(info: ClassInfo) -> None:
    if not info.name:
        raise InvalidInputError("A class needs a name.")
    if len(info.name) > _LONGEST_NAME:
        raise InvalidInputError(f"{info.name!r} has more than {_LONGEST_NAME} characters.")
    for name in (info.name, info.parent or ""):
        if class_key(name) == UNCLASSIFIABLE:
            raise InvalidInputError(
                f"No class can be called {name!r}: "
                "that is the label of items that nobody could tell."
            )


def _taken(name: str, owner: str) -> ConflictError:
    return ConflictError(f"The name {name!r} is, or was, that of the class {owner!r}.")

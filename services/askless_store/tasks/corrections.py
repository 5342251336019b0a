"""An admin's or an expert's own word on an item. It is free, and outranks all other evidence."""

from askless.api import people as api
from askless.errors import ConflictError, ForbiddenError, NotFoundError
from askless.loading.rows import find_items
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.projects.catalog import manifest_of
from askless_store.projects.class_list import class_list
from askless_store.projects.queries import has_items
from askless_store.projects.tables import Project
from askless_store.queries import rows_of
from askless_store.registry import writes
from askless_store.reviews.queries import set_waiting
from askless_store.rounds.phases import Change, note
from askless_store.tasks import queries as tasks
from askless_store.tasks.annotators import admin_annotator
from askless_store.tasks.answers import next_answer
from askless_store.tasks.tables import Annotator, Answer, Task


@writes
def correct_item(db: Db, project: Project, call: pb.Call, request: api.Correction) -> None:
    annotator = _corrector(db, project, call)
    if not _item_exists(db, project, call.id):
        raise NotFoundError(f"The project has no item {call.id}.")
    classes = class_list(db, project)
    class_id, last = classes.id_of(request.label), _last_correction(db, project, call.id)
    label = classes.names.by_id[class_id]
    if last and last.class_id and request.replaces:
        standing = classes.names.by_id[last.class_id]
        if standing not in (request.replaces, label):
            raise ConflictError(f"The item has since been corrected to {standing!r}.")
    _append(db, project, annotator, call.id, class_id, last)
    set_waiting(db, project, call.id, waiting=False)
    tasks.withdraw_free(db, project, Task.item == call.id, Task.purpose == "review")
    log_event(db, project, "item.corrected", item=call.id, label=label)


@writes
def withdraw_correction(db: Db, project: Project, call: pb.Call) -> None:
    annotator, last = _corrector(db, project, call), _last_correction(db, project, call.id)
    if last is None:
        raise NotFoundError(f"Item {call.id} has no correction to take back.")
    if last.kind != "undo":
        _append(db, project, annotator, call.id, None, last)
        log_event(db, project, "correction.withdrawn", item=call.id)


def _corrector(db: Db, project: Project, call: pb.Call) -> Annotator:
    if not call.caller.HasField("annotator"):
        return admin_annotator(db, project)
    annotator = tasks.find_annotator(db, project, call.caller.annotator)
    if annotator.external or not (annotator.expert and annotator.active):
        raise ForbiddenError("Only an admin or an in-house expert may correct an item.")
    return annotator


def _last_correction(db: Db, project: Project, item: int) -> Answer | None:
    earlier = rows_of(db, Answer, project, Answer.item == item, Answer.purpose == "correction")
    return earlier[-1] if earlier else None


def _append(
    db: Db, project: Project, by: Annotator, item: int, class_id: int | None, last: Answer | None
) -> None:
    answer = next_answer(project, by, item, "class" if class_id else "undo", class_id)
    supersedes = last.sequence if last else None
    db.add(Answer(**answer, worker="", purpose="correction", price=0, supersedes=supersedes))
    note(project, Change.MODEL_OUTDATED)


def _item_exists(db: Db, project: Project, item: int) -> bool:
    if item >= project.next_item or not has_items(db, project):
        return False
    return not find_items(db.storage, manifest_of(db, project), [item]).collect().is_empty()

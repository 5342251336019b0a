"""Annotators: a person or a vendor, with one price."""

from askless.api import people as api
from askless.domain.money import format_money, to_millionths, to_units
from askless.domain.states import TaskState
from askless.errors import ConflictError, InvalidInputError
from askless.v1 import store_pb2 as pb
from askless_store.access.keys import issue_key
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.jobs.queue import cancel_round
from askless_store.projects.tables import Project
from askless_store.queries import count_of, row_of, rows_of, shown
from askless_store.registry import reads, writes
from askless_store.rounds.phases import Change, note
from askless_store.tasks import queries as tasks
from askless_store.tasks.queries import find_annotator
from askless_store.tasks.tables import Annotator, Task

ADMIN = "(admin)"  # No annotator can be given this name.


@writes
def add_annotator(db: Db, project: Project, new: api.NewAnnotator) -> api.AddedAnnotator:
    if row_of(db, Annotator, project, Annotator.name == new.name):
        raise ConflictError(f"The project already has an annotator {new.name!r}.")
    annotator = _insert(db, project, **dict(new, price=to_millionths(new.price)))
    if annotator.restricted:
        _require_accounts(db, project)
        note(project, Change.FILES_OUTDATED)
    # A newcomer who can take none of the queue would otherwise wait for others to empty it.
    tasks.withdraw_free(db, project, ~tasks.suits(annotator))
    key = issue_key(db, new.name, "annotator", project, annotator.number)
    log_event(db, project, "annotator.added", **dict(new, price=format_money(annotator.price)))
    return api.AddedAnnotator(**dict(shown_annotator(annotator)), key=key.key, key_id=key.id)


@reads
def list_annotators(db: Db, project: Project) -> api.Annotators:
    rows = rows_of(db, Annotator, project, Annotator.name != ADMIN)
    return api.Annotators(annotators=list(map(shown_annotator, rows)))


@writes
def change_annotator(
    db: Db, project: Project, call: pb.Call, change: api.AnnotatorChange
) -> api.Annotator:
    annotator = find_annotator(db, project, call.name)
    changes = change.model_dump(exclude_none=True)
    if change.price is not None:
        changes["price"] = to_millionths(change.price)
    for name, value in changes.items():
        setattr(annotator, name, value)
    if not annotator.active:
        held = (Task.state == TaskState.LEASED, Task.holder == annotator.number)
        tasks.withdraw(project, rows_of(db, Task, project, *held))
    if changes.keys() & {"price", "expert", "active"} or (
        "fields" in changes and annotator.restricted
    ):
        tasks.withdraw_free(db, project, Task.annotator == annotator.number)
        cancel_round(db, project)
        note(project, Change.FILES_OUTDATED)
    log_event(db, project, "annotator.changed", name=annotator.name, **changes)
    return shown_annotator(annotator)


def shown_annotator(row: Annotator) -> api.Annotator:
    return shown(api.Annotator, row, price=to_units(row.price))


def admin_annotator(db: Db, project: Project) -> Annotator:
    """Stands for admins' corrections: an expert who is never given a task."""
    return row_of(db, Annotator, project, Annotator.name == ADMIN) or _insert(
        db, project, name=ADMIN, price=0, expert=True, active=False, max_open_leases=0
    )


def _insert(db: Db, project: Project, **columns: object) -> Annotator:
    number = count_of(db, Annotator, project) + 1
    annotator = Annotator(project_id=project.id, number=number, **columns)
    db.add(annotator)
    db.flush()
    return annotator


def _require_accounts(db: Db, project: Project) -> None:
    if row_of(db, Import, project, Import.has_accounts.expression) is None:
        raise InvalidInputError(
            "A vendor gets only texts that many account holders share, but no imported item has "
            "an account. Import with --account COLUMN first, or state with --show-all-texts "
            "that every text may be shown."
        )

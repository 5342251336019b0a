"""Annotators: a person or a vendor, with one price."""

from typing import Any

from askless.api import people as api
from askless.domain.money import format_money, to_millionths, to_units
from askless.domain.states import TaskState
from askless.errors import ConflictError, InvalidInputError
from askless.learning.snapshot import FEEDBACK
from askless.v1 import store_pb2 as pb
from askless_store.access.keys import end_keys, issue_key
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
from askless_store.webhooks.operations import remove_webhooks_of

ADMIN = "(admin)"  # No annotator can be given this name, or `FEEDBACK`.


@writes
def add_annotator(db: Db, project: Project, new: api.NewAnnotator) -> api.AddedAnnotator:
    annotator = enrol(db, project, **dict(new))
    key = issue_key(db, new.name, "annotator", project, annotator.number)
    return api.AddedAnnotator(**dict(shown_annotator(annotator)), key=key.key, key_id=key.id)


def enrol(db: Db, project: Project, name: str, **settings: Any) -> Annotator:
    """A new annotator, or the removed one of that name, whose answers are then its own again."""
    new = api.NewAnnotator(name=name, **settings)
    columns = dict(new, price=to_millionths(new.price))
    annotator = ever_named(db, project, name)
    if annotator is None:
        annotator = _insert(db, project, **columns)
    elif not annotator.removed:
        raise ConflictError(f"The project already has an annotator {name!r}.")
    elif annotator.external != new.external:
        kind = "a vendor" if annotator.external else "in-house"
        raise ConflictError(f"The removed annotator {name!r} was {kind}: choose another name.")
    else:
        _change(db, project, annotator, columns | {"active": True, "removed": False})
    if annotator.restricted:
        _require_accounts(db, project)
        note(project, Change.FILES_OUTDATED)
    # A newcomer who can take none of the queue would otherwise wait for others to empty it.
    tasks.withdraw_free(db, project, ~tasks.suits(annotator))
    log_event(db, project, "annotator.added", **dict(new, price=format_money(annotator.price)))
    return annotator


def ever_named(db: Db, project: Project, name: str) -> Annotator | None:
    return row_of(db, Annotator, project, Annotator.name == name)


@reads
def list_annotators(db: Db, project: Project) -> api.Annotators:
    is_added = Annotator.name.not_in((ADMIN, FEEDBACK))
    rows = rows_of(db, Annotator, project, is_added, ~Annotator.removed)
    return api.Annotators(annotators=list(map(shown_annotator, rows)))


@writes
def change_annotator(
    db: Db, project: Project, call: pb.Call, change: api.AnnotatorChange
) -> api.Annotator:
    annotator = find_annotator(db, project, call.name)
    columns = change.model_dump(exclude_none=True)
    logged = dict(columns)
    if change.price is not None:
        columns["price"] = to_millionths(change.price)
        logged["price"] = format_money(columns["price"])
    _change(db, project, annotator, columns)
    log_event(db, project, "annotator.changed", name=annotator.name, **logged)
    return shown_annotator(annotator)


@writes
def remove_annotator(db: Db, project: Project, call: pb.Call) -> None:
    """Its answers and ledger lines stay."""
    annotator = find_annotator(db, project, call.name)
    _change(db, project, annotator, {"active": False, "removed": True})
    end_keys(db, project, annotator.number, "api", "link", "session")
    remove_webhooks_of(db, project, annotator)
    log_event(db, project, "annotator.removed", name=annotator.name)


def _change(db: Db, project: Project, annotator: Annotator, columns: dict[str, Any]) -> None:
    for name, value in columns.items():
        setattr(annotator, name, value)
    if not annotator.active:
        held = (Task.state == TaskState.LEASED, Task.holder == annotator.number)
        tasks.withdraw(project, rows_of(db, Task, project, *held))
    if columns.keys() & {"price", "expert", "active"} or (
        "fields" in columns and annotator.restricted
    ):
        tasks.withdraw_free(db, project, Task.annotator == annotator.number)
        cancel_round(db, project)
        note(project, Change.FILES_OUTDATED)


def shown_annotator(row: Annotator) -> api.Annotator:
    return shown(api.Annotator, row, price=to_units(row.price))


def admin_annotator(db: Db, project: Project) -> Annotator:
    """Stands for admins' corrections."""
    return _built_in(db, project, ADMIN, expert=True)


def feedback_annotator(db: Db, project: Project) -> Annotator:
    """Stands for customers' and clerks' own corrections."""
    return _built_in(db, project, FEEDBACK, expert=False)


def _built_in(db: Db, project: Project, name: str, *, expert: bool) -> Annotator:
    """It is never given a task."""
    return ever_named(db, project, name) or _insert(
        db, project, name=name, price=0, expert=expert, active=False, max_open_leases=0
    )


def _insert(db: Db, project: Project, **columns: object) -> Annotator:
    number = count_of(db, Annotator, project) + 1
    annotator = Annotator(project_id=project.id, number=number, **columns)
    db.add(annotator)
    db.flush()
    return annotator


def _require_accounts(db: Db, project: Project) -> None:
    has_accounts = row_of(db, Import, project, Import.has_accounts.expression) is not None
    if not (has_accounts or project.settings.share_when):
        raise InvalidInputError(
            "A vendor gets only texts that many account holders share, but no imported item has "
            "an account. Import with --account COLUMN first, declare the rows whose payee is a "
            "business with `askless configure --share-when`, or state with --show-all-texts that "
            "every text may be shown."
        )

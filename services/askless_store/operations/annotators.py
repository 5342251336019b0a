"""Annotators: a person or a vendor, with one price."""

from askless.domain.money import format_money
from askless.errors import ConflictError, InvalidInputError
from askless.v1 import store_pb2 as pb
from askless_store import tasks
from askless_store.database import Db
from askless_store.messages import annotator_message
from askless_store.operations.keys import issue_key
from askless_store.records import (
    count_of,
    find_annotator,
    find_project,
    given,
    lock_project,
    log_event,
    row_of,
    rows_of,
)
from askless_store.registry import reads, writes
from askless_store.tables import Annotator, Import, Project, Task
from askless_store.work.queue import cancel_round

ADMIN = "(admin)"  # No annotator can be given this name.


@writes
def add_annotator(db: Db, request: pb.AddAnnotatorRequest) -> pb.AddedAnnotator:
    project = lock_project(db, request.project)
    if row_of(db, Annotator, project, Annotator.name == request.name):
        raise ConflictError(f"The project already has an annotator {request.name!r}.")
    annotator = _insert(
        db,
        project,
        name=request.name,
        price=request.price,
        expert=request.expert,
        external=request.external,
        show_all_texts=request.show_all_texts,
        fields=list(request.fields),
        max_open_leases=request.max_open_leases,
    )
    if annotator.restricted:
        _require_accounts(db, project)
        project.prepared = False
    # A newcomer who can take none of the queue would otherwise wait for others to empty it.
    tasks.withdraw_free(db, project, ~tasks.suits(annotator))
    key = issue_key(db, request.name, "annotator", project, annotator.number)
    log_event(
        db,
        project,
        "annotator.added",
        name=annotator.name,
        price=format_money(annotator.price),
        external=annotator.external,
        show_all_texts=annotator.show_all_texts,
        fields=annotator.fields,
    )
    return pb.AddedAnnotator(
        annotator=annotator_message(annotator),
        key=key.secret,
        key_id=key.id,
    )


@reads
def list_annotators(db: Db, request: pb.ProjectRef) -> pb.Annotators:
    rows = rows_of(db, Annotator, find_project(db, request.project), Annotator.name != ADMIN)
    return pb.Annotators(annotators=map(annotator_message, rows))


@writes
def update_annotator(db: Db, request: pb.UpdateAnnotatorRequest) -> pb.Annotator:
    project = lock_project(db, request.project)
    annotator = find_annotator(db, project, request.name)
    changes = given(request, "price", "expert", "fields", "max_open_leases", "active")
    for name, value in changes.items():
        setattr(annotator, name, value)
    if not annotator.active:
        held = (Task.state == "leased", Task.holder == annotator.number)
        tasks.withdraw(project, rows_of(db, Task, project, *held))
    if changes.keys() & {"price", "expert", "active"} or (
        "fields" in changes and annotator.restricted
    ):
        tasks.withdraw_free(db, project, Task.annotator == annotator.number)
        cancel_round(db, project)
        project.prepared = False
    log_event(db, project, "annotator.changed", name=annotator.name, **changes)
    return annotator_message(annotator)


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

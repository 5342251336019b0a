"""What changes when rows come, go or are read again."""

import json

from sqlalchemy import ColumnElement, delete, update

from askless.api import files as api
from askless.errors import ConflictError, NotFoundError
from askless.sources.rows import IMPORTED_LABELS
from askless.sources.specs import ColumnRules
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.disclosures.operations import forget_disclosed_items
from askless_store.imports.answers import imported_answers
from askless_store.imports.packing import is_packed, pack_if_due
from askless_store.imports.queries import imports_of
from askless_store.imports.tables import Import, Upload
from askless_store.jobs.operations import shown_job
from askless_store.jobs.queue import PREPARING_KINDS, cancel, cancel_round, enqueue, params_of
from askless_store.jobs.tables import Job
from askless_store.ledger.tables import Charge
from askless_store.lookups.operations import forget_lookups, send_lookups
from askless_store.lookups.queries import set_spec, uncover
from askless_store.lookups.tables import Lookup, RuleSystem
from askless_store.models.measuring import forget_measurements
from askless_store.monitoring.operations import watch_import
from askless_store.projects.queries import lock_project
from askless_store.projects.tables import Project
from askless_store.queries import count_of, delete_of, row_of, rows_of
from askless_store.registry import applies, writes
from askless_store.reviews.tables import Review
from askless_store.rounds.pacing import spares_audit
from askless_store.rounds.phases import Change, note
from askless_store.rounds.tables import Artifact
from askless_store.tasks import queries as tasks
from askless_store.tasks.annotators import admin_annotator
from askless_store.tasks.tables import Answer, Lease, Task

# A file's name may hold the account or its holder's name.
_NAME_AFTER_ERASURE = "(name erased)"
_ITEMS_A_STATEMENT = 10_000


@writes
def remove_import(db: Db, call: pb.Call) -> api.Job:
    return _request(db, call, "remove", pb.JobParams(import_id=call.id))


@writes
def reread_import(db: Db, call: pb.Call, request: api.RereadRequest) -> api.Job:
    params = pb.JobParams(import_id=call.id, read_options=request.options.model_dump_json())
    return _request(db, call, "reread", params)


def _request(db: Db, call: pb.Call, kind: str, params: pb.JobParams) -> api.Job:
    project = lock_project(db, call.project)
    if row_of(db, Import, project, Import.id == call.id) is None:
        if not is_packed(db, project, call.id):
            raise NotFoundError(f"The project has no import {call.id}.")
        if kind == "reread":
            raise ConflictError("That push is part of a pack, which is read again as a whole.")
    job = enqueue(db, project, kind, params, lane="files", owner=call.caller.key)
    log_event(db, project, f"{kind}.requested", job=job.token, import_id=call.id)
    return shown_job(job, project)


@applies("import")
def _imported(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    rows = add_imports(db, project, job, output)
    ids = {int(staged.subfolder): row.id for staged, row in zip(output.imports, rows, strict=True)}
    files = json.loads(output.result or "{}").get("files", [])
    job.result = json.dumps({"files": [f | {"import_id": ids.get(n)} for n, f in enumerate(files)]})
    used = [upload.id for upload in params_of(job).uploads]
    db.execute(delete(Upload).where(Upload.token.in_(used)))
    if rows:
        watch_import(db, project, rows[0].first_item)
    if any(row.name == api.PUSHED for row in rows):
        pack_if_due(db, project)


def add_imports(db: Db, project: Project, job: Job, output: pb.JobOutput) -> list[Import]:
    rows = []
    for staged in output.imports:
        if staged.first_item != project.next_item:
            raise ConflictError("Another import came first; import the file again.")
        rows.append(
            Import(
                project_id=project.id,
                name=_name(staged.name, staged),
                folder=f"{job.folder}/{staged.subfolder}",
                first_item=staged.first_item,
                items=staged.items,
                digest=staged.digest,
                columns=list(staged.columns),
                has_accounts=staged.has_accounts,
                layout=staged.layout,
                answers=staged.answers,
                sequence=project.sequence,
            )
        )
        db.add(rows[-1])
        project.next_item += staged.items
        project.sequence += staged.answers
        if staged.has_labels:
            _cover_imported_labels(db, project)
        if staged.items and not spares_audit(db, project):
            tasks.withdraw_free(db, project)
        if staged.items or staged.has_labels or staged.answers:
            forget_measurements(db, project)
            note(project, Change.FILES_OUTDATED)
    db.flush()
    if answers := sum(row.answers for row in rows):
        _take_answers(db, project)
        log_event(db, project, "answers.imported", answers=answers)
    return rows


def _take_answers(db: Db, project: Project) -> None:
    """What was planned without them is planned again, and nobody is asked what they answer."""
    admin_annotator(db, project)
    cancel_round(db, project)
    tasks.withdraw_free(db, project)
    if held := rows_of(db, Task, project, tasks.IS_OPEN):
        answered = set(imported_answers(db, project)["item"])
        tasks.withdraw(project, (task for task in held if task.item in answered))


def _name(name: str, staged: pb.StagedImport) -> str:
    return _NAME_AFTER_ERASURE if staged.held_erased and name != api.PUSHED else name


@applies("remove")
def _removed(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    number = params_of(job).import_id
    if row := db.get(Import, number):  # A push in a pack has no row.
        row.removed, row.digest = True, ""
    rewritten(db, project, job, output)
    log_event(db, project, "import.removed", import_id=number, items=len(output.erased_items))


@applies("reread")
def _read_again(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    """Answers stay. Open tasks and lookups were about the text as it was read before."""
    row = db.get_one(Import, params_of(job).import_id)
    imports = imports_of(db, project)
    following = imports[imports.index(row) + 1 :]
    last = (following[0].first_item if following else project.next_item) - 1
    own_tasks, own_lookups = (table.item.between(row.first_item, last) for table in (Task, Lookup))
    tasks.withdraw(project, rows_of(db, Task, project, tasks.IS_OPEN, own_tasks))
    forget_lookups(db, project, own_lookups)
    rewritten(db, project, job, output)


def rewritten(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    """Switch to the job's files, forget the items that they lack, and compute the rest again."""
    for staged in output.imports:
        row = db.get_one(Import, staged.replaces)
        row.folder, row.items = f"{job.folder}/{staged.subfolder}", staged.items
        row.name, row.answers, row.pushes = _name(row.name, staged), staged.answers, staged.pushes
        if row.place is not None and not row.pushes:
            row.removed = True
        if staged.layout:
            row.layout, row.has_accounts = staged.layout, staged.has_accounts
        if staged.has_labels:
            _cover_imported_labels(db, project)
    delete_of(db, Import, project, Import.removed.expression, Import.items == 0)
    items = list(output.erased_items)
    for start in range(0, len(items), _ITEMS_A_STATEMENT):
        forget_evidence(db, project, items[start : start + _ITEMS_A_STATEMENT])
    drop_derived(db, project)
    if not spares_audit(db, project):
        tasks.withdraw_free(db, project)
    send_lookups(db, project)


def drop_derived(db: Db, project: Project) -> None:
    """Drop what was computed from the rows as they were, but for the model versions."""
    cancel(db, project, Job.kind.in_(PREPARING_KINDS))
    cancel_round(db, project)
    forget_measurements(db, project)
    tasks.stop_sharing(db, project)
    delete_of(db, Artifact, project)
    for rules in rows_of(db, RuleSystem, project):
        uncover(db, project, rules)
    files = project.preparation
    files.space_folder = files.sharing_folder = None
    files.featured_items = files.groups = files.encoded_groups = files.sharing_items = 0
    project.planning.findings, project.planning.findings_version = "{}", None
    note(project, Change.FILES_OUTDATED)


def forget_evidence(db: Db, project: Project, items: list[int] | None = None) -> None:
    """Forget all that is known about these items, or about every item. The ledger's sums stay."""

    def about(
        table: type[Task | Lookup | Answer | Review | Charge | Lease],
    ) -> list[ColumnElement[bool]]:
        return [table.project_id == project.id] + ([] if items is None else [table.item.in_(items)])

    tasks.blank(db, project, *about(Task))
    forget_lookups(db, project, *about(Lookup))
    db.execute(delete(Answer).where(*about(Answer)))
    db.execute(delete(Review).where(*about(Review)))
    db.execute(update(Charge).where(*about(Charge)).values(item=None, item_id=None, label=None))
    db.execute(update(Lease).where(*about(Lease)).values(item=None))
    forget_disclosed_items(db, project, items)


def _cover_imported_labels(db: Db, project: Project) -> None:
    """From the first item on, since a file may bring labels for rows that were known."""
    rules = row_of(db, RuleSystem, project, RuleSystem.imported_labels & ~RuleSystem.removed)
    if rules is None:
        number = count_of(db, RuleSystem, project) + 1
        rules = RuleSystem(
            project_id=project.id,
            number=number,
            name="imported labels",
            price=0,
            imported_labels=True,
        )
        set_spec(rules, ColumnRules(column=IMPORTED_LABELS))
        db.add(rules)
    else:
        cancel_round(db, project)
        uncover(db, project, rules)

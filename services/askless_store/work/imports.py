"""What changes when rows come, go or are read again."""

from sqlalchemy import ColumnElement, delete, func, select, update

from askless.errors import ConflictError
from askless.loading.rows import IMPORTED_LABELS
from askless.sources.specs import ColumnRules
from askless.v1 import store_pb2 as pb
from askless_store import money, tasks
from askless_store.database import Db
from askless_store.records import count_of, delete_of, log_event, note_change, row_of, rows_of
from askless_store.specs import set_spec
from askless_store.tables import (
    LOOKUP_IS_OPEN,
    Answer,
    Artifact,
    Charge,
    Import,
    Job,
    Lease,
    Lookup,
    Project,
    RuleSystem,
    Task,
    Upload,
)
from askless_store.work.measuring import forget_measurements
from askless_store.work.queue import PREPARING_KINDS, cancel, cancel_round, params_of
from askless_store.work.schedule import send_lookups, spares_audit

# A file's name may hold the account or its holder's name.
_NAME_AFTER_ERASURE = "(name erased)"
_ITEMS_A_STATEMENT = 10_000


def imported(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    for staged in output.imports:
        if staged.first_item != project.next_item:
            raise ConflictError("Another import came first; import the file again.")
        db.add(
            Import(
                project_id=project.id,
                name=_NAME_AFTER_ERASURE if staged.held_erased else staged.name,
                folder=f"{job.folder}/{staged.subfolder}",
                first_item=staged.first_item,
                items=staged.items,
                digest=staged.digest,
                columns=list(staged.columns),
                has_accounts=staged.has_accounts,
                layout=staged.layout,
            )
        )
        project.next_item += staged.items
        if staged.has_labels:
            _cover_imported_labels(db, project)
        if staged.items and not spares_audit(db, project):
            tasks.withdraw_free(db, project)
        if staged.items or staged.has_labels:
            project.prepared = False
            forget_measurements(db, project)
            note_change(project, refit_now=True)
    used = [upload.id for upload in params_of(job).uploads]
    db.execute(delete(Upload).where(Upload.token.in_(used)))


def removed(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    row = db.get_one(Import, params_of(job).import_id)
    row.removed, row.digest = True, ""
    rewritten(db, project, job, output)
    log_event(db, project, "import.removed", import_id=row.id, items=len(output.erased_items))


def read_again(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    """Answers stay. Open tasks and lookups were about the text as it was read before."""
    row = db.get_one(Import, params_of(job).import_id)
    later = select(func.min(Import.first_item)).where(
        Import.project_id == project.id, Import.id > row.id
    )
    last = (db.scalar(later) or project.next_item) - 1
    own_tasks, own_lookups = (table.item.between(row.first_item, last) for table in (Task, Lookup))
    tasks.withdraw(project, rows_of(db, Task, project, tasks.IS_OPEN, own_tasks))
    _forget_lookups(db, project, own_lookups)
    rewritten(db, project, job, output)


def rewritten(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    """Switch to the job's files, forget the items that they lack, and compute the rest again."""
    for staged in output.imports:
        row = db.get_one(Import, staged.replaces)
        row.folder, row.items = f"{job.folder}/{staged.subfolder}", staged.items
        if staged.layout:
            row.layout, row.has_accounts = staged.layout, staged.has_accounts
        if staged.held_erased:
            row.name = _NAME_AFTER_ERASURE
        if staged.has_labels:
            _cover_imported_labels(db, project)
    delete_of(db, Import, project, Import.removed.expression, Import.items == 0)
    items = list(output.erased_items)
    for start in range(0, len(items), _ITEMS_A_STATEMENT):
        forget_evidence(db, project, items[start : start + _ITEMS_A_STATEMENT])
    drop_derived(db, project)
    if not spares_audit(db, project):
        tasks.withdraw_free(db, project)
    note_change(project, refit_now=True)
    send_lookups(db, project)


def drop_derived(db: Db, project: Project) -> None:
    """Drop what was computed from the rows as they were, but for the model versions."""
    cancel(db, project, Job.kind.in_(PREPARING_KINDS))
    cancel_round(db, project)
    forget_measurements(db, project)
    tasks.stop_sharing(db, project)
    delete_of(db, Artifact, project)
    for rules in rows_of(db, RuleSystem, project):
        rules.covered_items, rules.code_counts = 0, {}
    project.space_folder = project.sharing_folder = project.findings_version = None
    project.featured_items = project.groups = project.encoded_groups = project.sharing_items = 0
    project.prepared, project.findings = False, "{}"


def forget_evidence(db: Db, project: Project, items: list[int] | None = None) -> None:
    """Forget all that is known about these items, or about every item. The ledger's sums stay."""

    def about(table: type[Task | Lookup | Answer | Charge | Lease]) -> list[ColumnElement[bool]]:
        return [table.project_id == project.id] + ([] if items is None else [table.item.in_(items)])

    tasks.blank(db, project, *about(Task))
    _forget_lookups(db, project, *about(Lookup))
    db.execute(delete(Answer).where(*about(Answer)))
    db.execute(update(Charge).where(*about(Charge)).values(item=None, item_id=None, label=None))
    db.execute(update(Lease).where(*about(Lease)).values(item=None))


def _forget_lookups(db: Db, project: Project, *where: ColumnElement[bool]) -> None:
    unsent = rows_of(db, Lookup, project, LOOKUP_IS_OPEN, *where)
    money.release(project, sum(lookup.price for lookup in unsent))
    # The rest of such a batch is another request now, and must not go under the old key.
    shortened = Lookup.batch.in_({lookup.batch for lookup in unsent})
    db.execute(update(Lookup).where(shortened).values(batch=Lookup.batch + "e"))
    delete_of(db, Lookup, project, *where)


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
        cancel(db, project, Job.lane == f"cover:{rules.number}")
        cancel_round(db, project)
        delete_of(db, Artifact, project, Artifact.rule_system_id == rules.id)
        rules.covered_items, rules.code_counts = 0, {}

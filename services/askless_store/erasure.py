"""Erasure, the one exception to "only appended". The ledger keeps its sums."""

from sqlalchemy import ColumnElement, delete, select, update

from askless.v1 import store_pb2 as pb
from askless_store import money, tasks
from askless_store.database import Db
from askless_store.records import delete_of, log_event, note_change, rows_of
from askless_store.tables import (
    LOOKUP_IS_OPEN,
    Answer,
    Artifact,
    CachedCode,
    Charge,
    Import,
    Job,
    Lease,
    Lookup,
    Model,
    Project,
    RuleSystem,
    Task,
    Upload,
)
from askless_store.work.queue import IS_LIVE, cancel, continue_as, params_of, pending_job
from askless_store.work.schedule import send_lookups

_ITEMS_A_STATEMENT = 10_000


def blank_tasks(db: Db, project: Project, *where: ColumnElement[bool]) -> None:
    tasks.withdraw(project, rows_of(db, Task, project, tasks.IS_OPEN, *where))
    db.execute(
        update(Task)
        .where(Task.project_id == project.id, *where)
        .values(state="erased", text="", fields="{}", item_id="", account=None)
    )


def drop_derived(db: Db, project: Project) -> None:
    """Drop everything that was computed from the rows, so that it is computed again."""
    coming_import = (Job.kind == "import") & IS_LIVE
    cancel(db, project, Job.kind.not_in(("erase", "purge", "webhook")), ~coming_import)
    delete_of(db, Model, project)
    delete_of(db, Artifact, project)
    own_rules = select(RuleSystem.id).where(RuleSystem.project_id == project.id)
    db.execute(delete(CachedCode).where(CachedCode.rule_system_id.in_(own_rules)))
    for rules in rows_of(db, RuleSystem, project):
        rules.covered_items, rules.code_counts = 0, {}
    project.space_folder = project.sharing_folder = project.pinned_version = None
    project.featured_items = project.groups = project.encoded_groups = project.sharing_items = 0
    project.prepared, project.findings = False, "{}"
    _drop_idle_uploads(db)


def _drop_idle_uploads(db: Db) -> None:
    """An upload belongs to no project until it is used, so any of them may hold the rows."""
    live = db.scalars(select(Job).where(IS_LIVE))
    in_use = [upload.id for job in live for upload in params_of(job).uploads]
    db.execute(delete(Upload).where(Upload.token.not_in(in_use)))
    db.execute(delete(Job).where(Job.kind == "inspect", ~IS_LIVE))


def forget_evidence(db: Db, project: Project, items: list[int] | None = None) -> None:
    """Forget all that is known about these items, or about every item."""

    def about(table: type[Task | Lookup | Answer | Charge | Lease]) -> list[ColumnElement[bool]]:
        return [table.project_id == project.id] + ([] if items is None else [table.item.in_(items)])

    blank_tasks(db, project, *about(Task))
    unsent = rows_of(db, Lookup, project, LOOKUP_IS_OPEN, *about(Lookup))
    money.release(project, sum(lookup.price for lookup in unsent))
    # The rest of such a batch is another request now, and must not go under the old key.
    shortened = Lookup.batch.in_({lookup.batch for lookup in unsent})
    db.execute(update(Lookup).where(shortened).values(batch=Lookup.batch + "e"))
    db.execute(delete(Lookup).where(*about(Lookup)))
    db.execute(delete(Answer).where(*about(Answer)))
    db.execute(update(Charge).where(*about(Charge)).values(item=None, item_id=None, label=None))
    db.execute(update(Lease).where(*about(Lease)).values(item=None))


def forget_items(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    """Switch to the rewritten files, then have the old ones deleted."""
    for rewritten in output.imports:
        row = db.get_one(Import, rewritten.replaces)
        row.folder, row.items = f"{job.folder}/{rewritten.subfolder}", rewritten.items
    items = list(output.erased_items)
    for start in range(0, len(items), _ITEMS_A_STATEMENT):
        forget_evidence(db, project, items[start : start + _ITEMS_A_STATEMENT])
    drop_derived(db, project)
    log_event(db, project, "items.erased", items=len(items), job=job.token)
    continue_as(db, job, "purge", pb.JobParams())
    project.erasing = pending_job(db, project, Job.kind == "erase") is not None
    note_change(project, refit_now=True)
    send_lookups(db, project)

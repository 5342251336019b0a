"""Requests to erase an account's items, or a whole project."""

import polars as pl

from askless.errors import NotFoundError
from askless.stored.rows import account_key, scan_items
from askless.v1 import store_pb2 as pb
from askless_store import erasure
from askless_store.class_list import note_class_change
from askless_store.database import Db
from askless_store.operations.jobs import job_message
from askless_store.operations.snapshots import manifest_of
from askless_store.records import delete_of, lock_project, log_event, rows_of
from askless_store.registry import writes
from askless_store.tables import Class, Import, Round, RuleSystem, Task, Webhook
from askless_store.work.queue import cancel, enqueue


@writes
def erase_account(db: Db, request: pb.SubmitJobRequest) -> pb.Job:
    """The items are hidden by this transaction; the job then rewrites the files."""
    project = lock_project(db, request.project)
    account = pl.select(account_key(pl.lit(request.params.account))).item()
    imports = manifest_of(db, project).imports
    theirs = account_key(pl.col("account")) == account
    if not imports or not scan_items(db.storage, imports).select(theirs.any()).collect().item():
        raise NotFoundError("The project has no item of that account; nothing was erased.")
    project.erasing = True
    erasure.blank_tasks(db, project, Task.account == account)
    erasure.drop_derived(db, project)
    params = pb.JobParams(account=account)
    job = enqueue(db, project, "erase", params, lane="files", owner=request.owner)
    log_event(db, project, "erasure.requested", job=job.token, account_ends_in=account[-3:])
    return job_message(job, project)


@writes
def erase_project(db: Db, request: pb.SubmitJobRequest) -> pb.Job:
    """The ledger and the log stay, under a name that leaves the old one free."""
    project = lock_project(db, request.project)
    cancel(db, project)
    erasure.forget_evidence(db, project)
    erasure.drop_derived(db, project)
    for table in (Import, Class, Webhook, Round):
        delete_of(db, table, project)
    note_class_change(project)
    for rules in rows_of(db, RuleSystem, project):
        rules.removed, rules.spec, rules.public_spec = True, "{}", "{}"
    log_event(db, project, "project.erased", name=project.name)
    project.name = f"{project.name}~{project.id}"
    project.state, project.erasing, project.guidelines, project.memo = "erased", False, "", "{}"
    job = enqueue(db, project, "purge", pb.JobParams(), owner=request.owner)
    return job_message(job, project)

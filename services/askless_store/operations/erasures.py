"""Requests to erase an account's items, or a whole project."""

from sqlalchemy import func, select

from askless.domain.accounts import account_digest, key_of
from askless.errors import NotFoundError
from askless.files.imports import items_of_account
from askless.loading.rows import open_import
from askless.v1 import store_pb2 as pb
from askless_store import erasure, tasks
from askless_store.class_list import note_class_change
from askless_store.database import Db
from askless_store.operations.jobs import job_message
from askless_store.operations.snapshots import manifest_of
from askless_store.records import delete_of, lock_project, log_event, row_of, rows_of
from askless_store.registry import writes
from askless_store.tables import (
    Class,
    ErasedAccount,
    Event,
    Import,
    Model,
    Project,
    Round,
    RuleSystem,
    Task,
    Upload,
    Webhook,
)
from askless_store.work.cleanup import upload_folder
from askless_store.work.imports import forget_evidence
from askless_store.work.queue import cancel, enqueue


@writes
def erase_account(db: Db, request: pb.SubmitJobRequest) -> pb.Job:
    """The items are hidden by this transaction; the job then rewrites the files."""
    project, account = lock_project(db, request.project), key_of(request.params.account)
    if not account or not (_has_items(db, project, account) or _had_other_items(db, project)):
        raise NotFoundError("The project has no item of that account; nothing was erased.")
    project.erasing = True
    if _erased(db, project, account) is None:
        db.add(ErasedAccount(project_id=project.id, digest=account_digest(account, project.folder)))
    tasks.blank(db, project, Task.account == account)
    erasure.drop_copies(db, project)
    params = pb.JobParams(account=account)
    for upload in db.scalars(select(Upload).filter_by(project_id=None)):
        params.uploads.add(id=upload.token, name=upload.name, folder=upload_folder(upload.token))
    job = enqueue(db, project, "erase", params, lane="files", owner=request.owner)
    log_event(db, project, "erasure.requested", job=job.token, account_ends_in=account[-3:])
    return job_message(job, project)


@writes
def readmit_account(db: Db, request: pb.SubmitJobRequest) -> pb.Empty:
    project, account = lock_project(db, request.project), key_of(request.params.account) or ""
    if (erased := _erased(db, project, account)) is None:
        raise NotFoundError("That account is not one that the project leaves out.")
    db.delete(erased)
    log_event(db, project, "account.readmitted", account_ends_in=account[-3:])
    return pb.Empty()


@writes
def erase_project(db: Db, request: pb.SubmitJobRequest) -> pb.Job:
    """The ledger and the log stay, under a name that leaves the old one free."""
    project = lock_project(db, request.project)
    cancel(db, project)
    forget_evidence(db, project)
    erasure.drop_copies(db, project)
    for table in (Import, Class, Webhook, Round, ErasedAccount):
        delete_of(db, table, project)
    note_class_change(project)
    for rules in rows_of(db, RuleSystem, project):
        rules.removed, rules.spec, rules.public_spec = True, "{}", "{}"
    log_event(db, project, "project.erased", name=project.name)
    project.name = f"{project.name}~{project.id}"
    project.state, project.erasing, project.guidelines, project.memo = "erased", False, "", "{}"
    job = enqueue(db, project, "purge", pb.JobParams(), owner=request.owner)
    return job_message(job, project)


def _erased(db: Db, project: Project, account: str) -> ErasedAccount | None:
    digest = account_digest(account, project.folder)
    return row_of(db, ErasedAccount, project, ErasedAccount.digest == digest)


def _has_items(db: Db, project: Project, account: str) -> bool:
    imports = [open_import(db.storage, row) for row in manifest_of(db, project).imports]
    return len(items_of_account(imports, account)) > 0


def _had_other_items(db: Db, project: Project) -> bool:
    """Whether a model that is kept learned from an import that has since been removed."""
    removals = select(func.max(Event.created_at)).filter_by(
        project_id=project.id, action="import.removed"
    )
    return row_of(db, Model, project, Model.created_at < removals.scalar_subquery()) is not None

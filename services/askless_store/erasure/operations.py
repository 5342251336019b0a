"""Erasing an account's items or a whole project: what goes at once, and what after the job."""

from sqlalchemy import delete, func, select

from askless.api import files as api
from askless.domain.accounts import account_digest, key_of
from askless.domain.states import ProjectState
from askless.errors import NotFoundError
from askless.files.imports import items_of_account
from askless.loading.rows import open_import
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.access.tables import Event
from askless_store.carrying.relatives import list_relatives, with_relatives
from askless_store.database import Database, Db
from askless_store.disclosures.operations import forget_predicted_ids
from askless_store.erasure.tables import ErasedAccount
from askless_store.handlers import changing
from askless_store.imports.operations import drop_derived, forget_evidence, rewritten
from askless_store.imports.searching import search_imports
from askless_store.imports.tables import Import, Upload
from askless_store.jobs.cleanup import upload_folder
from askless_store.jobs.operations import shown_job
from askless_store.jobs.queue import IS_LIVE, cancel, continue_as, enqueue, params_of, pending_job
from askless_store.jobs.tables import Job
from askless_store.ledger.tables import Allowance
from askless_store.lookups.tables import CachedCode, RuleSystem
from askless_store.models.tables import Model
from askless_store.monitoring.operations import forget_monitoring
from askless_store.projects.class_list import note_class_change
from askless_store.projects.queries import lock_project
from askless_store.projects.tables import Class, Project
from askless_store.queries import delete_of, row_of, rows_of
from askless_store.registry import applies, reads, writes
from askless_store.rounds.phases import Change, move
from askless_store.rounds.tables import Round
from askless_store.tasks import queries as tasks
from askless_store.tasks.tables import Task
from askless_store.webhooks.tables import Webhook


@reads
def erase_account(db: Db, project: Project, call: pb.Call, request: api.ErasureRequest) -> api.Job:
    """Searching the files takes long, so no transaction is open until the account is found."""
    account, had_others = key_of(request.account), _had_other_items(db, project)
    db.close()
    if not account or not (had_others or _has_items(db.database, call.project, account)):
        raise NotFoundError("The project has no item of that account; nothing was erased.")
    with changing(db.database) as writing:
        return _begin_erasure(writing, lock_project(writing, call.project), call, account)


def _begin_erasure(db: Db, project: Project, call: pb.Call, account: str) -> api.Job:
    """The items are hidden by this transaction; the job then rewrites the files."""
    move(project, Change.ERASURE_BEGAN)
    if _erased(db, project, account) is None:
        db.add(ErasedAccount(project_id=project.id, digest=account_digest(account, project.folder)))
    tasks.blank(db, project, Task.account == account)
    _drop_copies(db, project)
    params = pb.JobParams(account=account)
    for upload in db.scalars(select(Upload).filter_by(project_id=None)):
        params.uploads.add(id=upload.token, name=upload.name, folder=upload_folder(upload.token))
    job = enqueue(db, project, "erase", params, lane="files", owner=call.caller.key)
    log_event(db, project, "erasure.requested", job=job.token, account_ends_in=account[-3:])
    return shown_job(job, project)


@writes
def readmit_account(db: Db, project: Project, request: api.ErasureRequest) -> None:
    account = key_of(request.account) or ""
    if (erased := _erased(db, project, account)) is None:
        raise NotFoundError("That account is not one that the project leaves out.")
    db.delete(erased)
    log_event(db, project, "account.readmitted", account_ends_in=account[-3:])


@writes
def erase_project(db: Db, project: Project, call: pb.Call) -> api.Job:
    """The ledger and the log stay, under a name that leaves the old one free."""
    relatives = list_relatives(db, project)
    cancel(db, project)
    forget_evidence(db, project)
    _drop_copies(db, project)
    for table in (Import, Class, Webhook, Round, ErasedAccount, Allowance):
        delete_of(db, table, project)
    forget_monitoring(db, project)
    note_class_change(project)
    for rules in rows_of(db, RuleSystem, project):
        rules.removed, rules.spec, rules.public_spec = True, "{}", "{}"
    log_event(db, project, "project.erased", name=project.name)
    project.name = f"{project.name}~{project.id}"
    project.state, project.planning.memo = ProjectState.ERASED, "{}"
    project.settings = project.settings.changed({"guidelines": ""})
    job = enqueue(db, project, "purge", pb.JobParams(), owner=call.caller.key)
    with_relatives(job, relatives)
    return shown_job(job, project)


def _erased(db: Db, project: Project, account: str) -> ErasedAccount | None:
    digest = account_digest(account, project.folder)
    return row_of(db, ErasedAccount, project, ErasedAccount.digest == digest)


def _has_items(database: Database, project: str, account: str) -> bool:
    def search(imports: list[pb.Import]) -> bool:
        files = [open_import(database.storage, row) for row in imports]
        return len(items_of_account(files, account)) > 0

    found, _ = search_imports(database, project, search)
    return found


def _had_other_items(db: Db, project: Project) -> bool:
    """Whether a model that is kept learned from an import that has since been removed."""
    removals = select(func.max(Event.created_at)).filter_by(
        project_id=project.id, action="import.removed"
    )
    return row_of(db, Model, project, Model.created_at < removals.scalar_subquery()) is not None


@applies("erase")
def _rows_erased(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    """Switch to the rewritten files, then have the old ones deleted."""
    rewritten(db, project, job, output)
    _drop_copies(db, project)
    db.execute(delete(Upload).where(Upload.token.in_(list(output.erased_uploads))))
    log_event(db, project, "items.erased", items=len(output.erased_items), job=job.token)
    with_relatives(job, list_relatives(db, project))
    continue_as(db, job, "purge", pb.JobParams())
    if pending_job(db, project, Job.kind == "erase") is None:
        move(project, Change.ERASURE_ENDED)


def _drop_copies(db: Db, project: Project) -> None:
    """Drop all that may hold the project's texts beside its rows."""
    changes_rows = Job.kind.in_(("import", "remove", "reread")) & IS_LIVE
    cancel(db, project, Job.kind.not_in(("erase", "purge", "webhook")), ~changes_rows)
    drop_derived(db, project)
    delete_of(db, Model, project)
    project.pinned_version = None
    forget_predicted_ids(db, project)
    own_rules = select(RuleSystem.id).where(RuleSystem.project_id == project.id)
    db.execute(delete(CachedCode).where(CachedCode.rule_system_id.in_(own_rules)))
    coming = db.scalars(select(Job).where(IS_LIVE, Job.kind == "import"))
    in_use = [upload.id for job in coming for upload in params_of(job).uploads]
    delete_of(db, Upload, project, Upload.token.not_in(in_use))
    db.execute(delete(Job).where(Job.kind == "inspect", Job.project_id.is_(None), ~IS_LIVE))

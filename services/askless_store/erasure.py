"""Erasure, the one exception to "only appended". The ledger keeps its sums."""

from sqlalchemy import delete, select

from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.records import delete_of, log_event
from askless_store.tables import CachedCode, Job, Model, Project, RuleSystem, Upload
from askless_store.work import imports
from askless_store.work.queue import IS_LIVE, cancel, continue_as, params_of, pending_job


def drop_copies(db: Db, project: Project) -> None:
    """Drop all that may hold the project's texts beside its rows."""
    changes_rows = Job.kind.in_(("import", "remove", "reread")) & IS_LIVE
    cancel(db, project, Job.kind.not_in(("erase", "purge", "webhook")), ~changes_rows)
    imports.drop_derived(db, project)
    delete_of(db, Model, project)
    project.pinned_version = None
    own_rules = select(RuleSystem.id).where(RuleSystem.project_id == project.id)
    db.execute(delete(CachedCode).where(CachedCode.rule_system_id.in_(own_rules)))
    coming = db.scalars(select(Job).where(IS_LIVE, Job.kind == "import"))
    in_use = [upload.id for job in coming for upload in params_of(job).uploads]
    delete_of(db, Upload, project, Upload.token.not_in(in_use))
    db.execute(delete(Job).where(Job.kind == "inspect", Job.project_id.is_(None), ~IS_LIVE))


def erased(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    """Switch to the rewritten files, then have the old ones deleted."""
    imports.rewritten(db, project, job, output)
    drop_copies(db, project)
    db.execute(delete(Upload).where(Upload.token.in_(list(output.erased_uploads))))
    log_event(db, project, "items.erased", items=len(output.erased_items), job=job.token)
    continue_as(db, job, "purge", pb.JobParams())
    project.erasing = pending_job(db, project, Job.kind == "erase") is not None

"""A consistent view of a project's files and evidence, for the jobs to work from."""

import io

import polars as pl
from sqlalchemy import Executable, select

from askless.errors import ConflictError, UnavailableError
from askless.learning import snapshot as tables
from askless.loading.evidence import STORED_LOOKUPS
from askless.loading.rows import find_items
from askless.v1 import store_pb2 as pb
from askless_store import tasks
from askless_store.database import Db
from askless_store.messages import annotator_message, project_message
from askless_store.records import find_project, rows_of, rule_systems_of, to_message
from askless_store.registry import reads
from askless_store.tables import (
    LOOKUP_IS_OPEN,
    Annotator,
    Answer,
    Artifact,
    ErasedAccount,
    Import,
    Job,
    Lookup,
    Project,
    Task,
)
from askless_store.tables import RuleSystem as Rules
from askless_store.work.queue import PREPARING_KINDS, pending_job
from askless_store.work.schedule import has_items

_PREPARING = Job.kind.in_(PREPARING_KINDS)


@reads
def get_manifest(db: Db, request: pb.ProjectRef) -> pb.Manifest:
    return manifest_of(db, find_project(db, request.project))


@reads
def get_snapshot(db: Db, request: pb.SnapshotRequest) -> pb.Snapshot:
    project = find_project(db, request.project)
    _require_prepared(db, project, all_features=request.all_features)
    superseded = select(Answer.supersedes).filter_by(project_id=project.id)
    answers = (
        select(*(getattr(Answer, name) for name in tables.ANSWERS))
        .filter_by(project_id=project.id)
        .where(Answer.kind != "undo")
        .where(Answer.sequence.not_in(superseded.where(Answer.supersedes.is_not(None))))
    )
    current = (Lookup.rule_system_id == Rules.id) & (Lookup.epoch == Rules.epoch)
    lookups = select(Lookup.sequence, Lookup.item, Rules.number, Lookup.code).where(
        Lookup.project_id == project.id, current
    )
    open_lookups = lookups.with_only_columns(Lookup.item, Rules.number)
    open_tasks = select(*(getattr(Task, name) for name in tables.OPEN_TASKS))
    return pb.Snapshot(
        manifest=manifest_of(db, project),
        annotators=map(annotator_message, rows_of(db, Annotator, project)),
        committed=project.spent + project.reserved,
        round=project.round,
        sequence=project.sequence,
        changes=project.changes,
        memo=project.memo,
        batch_size=project.batch_size,
        answers=_table(db, answers, tables.ANSWERS),
        lookups=_table(db, lookups.where(~LOOKUP_IS_OPEN), STORED_LOOKUPS),
        open_lookups=_table(db, open_lookups.where(LOOKUP_IS_OPEN), tables.OPEN_LOOKUPS),
        open_tasks=_table(
            db, open_tasks.where(Task.project_id == project.id, tasks.IS_OPEN), tables.OPEN_TASKS
        ),
    )


def manifest_of(db: Db, project: Project) -> pb.Manifest:
    artifacts = rows_of(db, Artifact, project)
    sharing = project.sharing_items == project.next_item and project.sharing_folder
    return pb.Manifest(
        project=project_message(db, project),
        imports=[to_message(pb.Import, row) for row in rows_of(db, Import, project)],
        space_folder=project.space_folder or "",
        feature_folders=[row.folder for row in artifacts if row.rule_system_id is None],
        coverage=[
            pb.Coverage(
                rule_system=rules.number,
                folders=[row.folder for row in artifacts if row.rule_system_id == rules.id],
            )
            for rules in rule_systems_of(db, project)
            if rules.covers_pool
        ],
        sharing_folder=sharing or "",
        next_item=project.next_item,
        account_salt=project.folder,
        erased_accounts=[row.digest for row in rows_of(db, ErasedAccount, project)],
    )


def item_exists(db: Db, project: Project, item: int) -> bool:
    if item >= project.next_item or not has_items(db, project):
        return False
    return not find_items(db.storage, manifest_of(db, project), [item]).collect().is_empty()


def _require_prepared(db: Db, project: Project, *, all_features: bool) -> None:
    if project.state in ("draft", "erased"):
        raise ConflictError("The project has not been started.")
    if project.prepared and not (all_features and project.encoded_groups < project.groups):
        return
    if not has_items(db, project):
        raise ConflictError("The project has no items.")
    if all_features and (job := pending_job(db, project, _PREPARING, Job.state == "failed")):
        raise ConflictError(f"The items could not be prepared: {job.error}")
    raise UnavailableError("The project's items are still being prepared.")


def _table(db: Db, query: Executable, schema: pl.Schema) -> bytes:
    rows = [tuple(row) for row in db.execute(query)]
    buffer = io.BytesIO()
    pl.DataFrame(rows, schema=schema, orient="row").sort(schema.names()[:2]).write_ipc(buffer)
    return buffer.getvalue()

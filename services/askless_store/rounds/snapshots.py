"""A consistent view of a project's evidence, for the jobs to work from."""

import polars as pl
from sqlalchemy import Executable, select

from askless.domain.states import JobState, ProjectState
from askless.errors import ConflictError, UnavailableError
from askless.learning import snapshot as tables
from askless.loading.evidence import STORED_LOOKUPS
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.imports.answers import imported_answers
from askless_store.jobs.queue import PREPARING_KINDS, pending_job
from askless_store.jobs.tables import Job
from askless_store.ledger.allowance import allowance_of
from askless_store.lookups.tables import LOOKUP_IS_OPEN, Lookup, RuleSystem
from askless_store.projects.catalog import manifest_of
from askless_store.projects.queries import has_items
from askless_store.projects.tables import Project
from askless_store.queries import rows_of
from askless_store.registry import reads
from askless_store.reviews.queries import waiting_items
from askless_store.rounds.phases import is_prepared
from askless_store.tasks import queries as tasks
from askless_store.tasks.tables import Annotator, Answer, Task

_PREPARING = Job.kind.in_(PREPARING_KINDS)


@reads
def get_snapshot(db: Db, project: Project, request: pb.SnapshotRequest) -> pb.Snapshot:
    _require_prepared(db, project, all_features=request.all_features)
    current = (Lookup.rule_system_id == RuleSystem.id) & (Lookup.epoch == RuleSystem.epoch)
    lookups = select(Lookup.sequence, Lookup.item, RuleSystem.number, Lookup.code).where(
        Lookup.project_id == project.id, current
    )
    open_lookups = lookups.with_only_columns(Lookup.item, RuleSystem.number)
    open_tasks = select(*(getattr(Task, name) for name in tables.OPEN_TASKS))
    allowance = allowance_of(db, project)
    return pb.Snapshot(
        allowance=allowance.amount if allowance else None,
        new_from=allowance.new_from if allowance and allowance.kept_until else 0,
        reviews=waiting_items(db, project),
        manifest=manifest_of(db, project),
        annotators=map(_annotator, rows_of(db, Annotator, project)),
        committed=project.spent + project.reserved,
        round=project.planning.round,
        sequence=project.sequence,
        memo=project.planning.memo,
        batch_size=project.planning.batch_size,
        answers=_serialised(answers_in_force(db, project)),
        lookups=_table(db, lookups.where(~LOOKUP_IS_OPEN), STORED_LOOKUPS),
        open_lookups=_table(db, open_lookups.where(LOOKUP_IS_OPEN), tables.OPEN_LOOKUPS),
        open_tasks=_table(
            db, open_tasks.where(Task.project_id == project.id, tasks.IS_OPEN), tables.OPEN_TASKS
        ),
    )


def answers_in_force(db: Db, project: Project) -> pl.DataFrame:
    given = select(*(getattr(Answer, name) for name in tables.ANSWERS))
    own = _frame(db, given.where(tasks.in_force(project)), tables.ANSWERS)
    return pl.concat([own, imported_answers(db, project)]).sort("sequence")


def _require_prepared(db: Db, project: Project, *, all_features: bool) -> None:
    if project.state in (ProjectState.DRAFT, ProjectState.ERASED):
        raise ConflictError("The project has not been started.")
    if is_prepared(project) and not (
        all_features and project.preparation.encoded_groups < project.preparation.groups
    ):
        return
    if not has_items(db, project):
        raise ConflictError("The project has no items.")
    if all_features and (job := pending_job(db, project, _PREPARING, Job.state == JobState.FAILED)):
        raise ConflictError(f"The items could not be prepared: {job.error}")
    raise UnavailableError("The project's items are still being prepared.")


def _table(db: Db, query: Executable, schema: pl.Schema) -> bytes:
    return _serialised(_frame(db, query, schema).sort(schema.names()[:2]))


def _frame(db: Db, query: Executable, schema: pl.Schema) -> pl.DataFrame:
    return pl.DataFrame([tuple(row) for row in db.execute(query)], schema=schema, orient="row")


def _serialised(table: pl.DataFrame) -> bytes:
    return table.write_ipc(None, compression="lz4").getvalue()


def _annotator(row: Annotator) -> pb.Annotator:
    return pb.Annotator(
        id=row.number,
        name=row.name,
        price=row.price,
        expert=row.expert,
        restricted=row.restricted,
        available=row.active and not row.away,
    )

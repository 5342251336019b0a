"""What a project needs next, worked out from its phase after every change."""

from askless.domain.states import ProjectState
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.jobs.queue import enqueue, pending_job
from askless_store.jobs.tables import Job
from askless_store.ledger.allowance import note_new_items
from askless_store.models.measuring import measure
from askless_store.models.tables import Model
from askless_store.projects.tables import Project
from askless_store.queries import count_of, row_of
from askless_store.rounds.pacing import has_room, resize_batch
from askless_store.rounds.phases import Change, Phase, is_prepared, move
from askless_store.rounds.preparing import prepare
from askless_store.tasks import queries as tasks
from askless_store.tasks.tables import Task
from askless_store.webhooks.operations import announce


def advance(db: Db, project: Project) -> None:
    if project.state == ProjectState.ERASED:
        return
    if project.planning.phase == Phase.PREPARING and prepare(db, project):
        move(project, Change.FILES_READY)
        note_new_items(db, project)
    if not is_prepared(project):
        return
    if _round_is_due(db, project):
        resize_batch(project)
        enqueue(db, project, "fit", pb.JobParams(), lane="round")
        move(project, Change.ROUND_BEGAN)
    is_measured = measure(db, project)
    if (
        project.planning.phase == Phase.MEASURING
        and project.state == ProjectState.RUNNING
        and is_measured
    ):
        _finish(db, project)


def _round_is_due(db: Db, project: Project) -> bool:
    match project.planning.phase:
        case Phase.DUE:
            return pending_job(db, project, Job.lane == "round") is None
        case Phase.WAITING_FOR_ROOM:
            return has_room(db, project)
        case Phase.GATHERING:
            # With nothing left to buy, refit for each batch of answers rather than for each answer.
            is_batch = project.sequence - project.planning.sequence >= project.planning.batch_size
            return (is_batch or not count_of(db, Task, project, tasks.IS_OPEN)) and has_room(
                db, project
            )
    return False


def _finish(db: Db, project: Project) -> None:
    project.state, project.planning.demand = ProjectState.FINISHED, 0
    move(project, Change.MEASURED)
    if model := row_of(db, Model, project, Model.version == project.last_version):
        # Pushes and feedback finish a project again and again, which must not pile up versions.
        same = (Model.answers == model.answers, Model.lookups == model.lookups)
        model.final = (
            model.final or row_of(db, Model, project, Model.final.expression, *same) is None
        )
    announce(db, project, "project.stopped", reason=project.stop_reason)

"""Job rows. Each is written in the transaction that calls for it."""

import secrets
import time

from sqlalchemy import ColumnElement, and_, delete, exists, select, update
from sqlalchemy.orm import aliased

from askless.domain.states import JobState
from askless.runtime.logs import request_id
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.jobs.tables import Job
from askless_store.projects.tables import Project
from askless_store.rounds.phases import Change, move

MAX_CRASHES = 5
PREPARING_KINDS = ("prepare", "encode", "cover", "share")
MODEL_KINDS = ("export", "predict", "bundle", "rule_errors", "rule_fixes", "evaluate", "review")
REQUESTED_KINDS = ("inspect", "import", "remove", "reread", "answers", "carry", *MODEL_KINDS)
# When one of these fails, the project goes on. Any other kind holds it up until `start`.
SIDE_KINDS = (*REQUESTED_KINDS, "webhook", "watch", "compact")
IS_LIVE = Job.state.in_((JobState.QUEUED, JobState.RUNNING))

_Earlier = aliased(Job)
IS_NEXT_IN_LANE = ~exists().where(
    _Earlier.project_id == Job.project_id,
    _Earlier.lane == Job.lane,
    _Earlier.id < Job.id,
    _Earlier.state.in_((JobState.QUEUED, JobState.RUNNING)),
)


def is_due(now: float) -> ColumnElement[bool]:
    return and_(Job.state == JobState.QUEUED, Job.due_at <= now, IS_NEXT_IN_LANE)


def enqueue(
    db: Db,
    project: Project | None,
    kind: str,
    params: pb.JobParams,
    *,
    lane: str | None = None,
    owner: str | None = None,
) -> Job:
    job = Job(
        project_id=project.id if project else None,
        token=secrets.token_hex(12),
        kind=kind,
        lane=lane,
        params=params.SerializeToString(),
        owner=owner,
        request_id=request_id.get(),
        state=JobState.QUEUED,
        due_at=time.time(),
    )
    db.add(job)
    db.jobs_changed = True
    return job


def ensure(db: Db, project: Project, kind: str, params: pb.JobParams, lane: str) -> None:
    if pending_job(db, project, Job.lane == lane) is None:
        enqueue(db, project, kind, params, lane=lane)


def pending_job(db: Db, project: Project, *where: ColumnElement[bool]) -> Job | None:
    """A job that is not done. One that gave up counts too: it must not be replaced in a loop."""
    query = select(Job).where(Job.project_id == project.id, Job.state != JobState.DONE, *where)
    return db.scalar(query.order_by(Job.id).limit(1))


def cancel(db: Db, project: Project, *where: ColumnElement[bool]) -> None:
    """A running job leaves the project at once, and the table when its worker has let go of it."""
    chosen = (Job.project_id == project.id, *where)
    running = update(Job).where(*chosen, Job.state == JobState.RUNNING)
    db.execute(running.values(state=JobState.CANCELLED, project_id=None, params=b"", result=None))
    db.execute(delete(Job).where(*chosen))


def cancel_round(db: Db, project: Project) -> None:
    """The round in flight read files or settings that have since been replaced."""
    cancel(db, project, Job.lane == "round")
    move(project, Change.MODEL_OUTDATED)


def requeue(db: Db, job: Job, delay: float = 0) -> None:
    job.state, job.due_at, job.sent_at = JobState.QUEUED, time.time() + delay, 0
    db.jobs_changed = True


def continue_as(db: Db, job: Job, kind: str, params: pb.JobParams) -> None:
    """The next step of the same piece of work."""
    job.kind, job.params, job.crashes = kind, params.SerializeToString(), 0
    requeue(db, job)


def count_crash(db: Db, job: Job, error: str) -> None:
    job.crashes += 1
    job.error = error
    if job.crashes < MAX_CRASHES:
        requeue(db, job, delay=job.crashes / 2)
    else:
        give_up(db, job, f"{error} (tried {MAX_CRASHES} times)")


def give_up(db: Db, job: Job, error: str) -> None:
    job.state, job.error = JobState.FAILED, error
    db.jobs_changed = True


def params_of(job: Job) -> pb.JobParams:
    return pb.JobParams.FromString(job.params)

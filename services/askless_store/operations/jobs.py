"""Users ask for jobs; workers claim them, keep them and end them."""

import time

from sqlalchemy import delete, select, update

from askless.errors import ConflictError, NotFoundError
from askless.loading.catalog import NO_MODEL_YET
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.messages import model_message, serving_model
from askless_store.operations.models import find_model
from askless_store.operations.uploads import use_uploads
from askless_store.records import (
    lock_project,
    lock_project_by_id,
    log_event,
    rule_systems_of,
    to_message,
)
from askless_store.registry import reads, writes
from askless_store.tables import Job, Project
from askless_store.work import queue
from askless_store.work.cleanup import SCRATCH
from askless_store.work.outputs import APPLY

_LONGEST_BACKOFF = 10
_WEBHOOK_LONGEST_BACKOFF = 3_600
_WEBHOOK_GIVES_UP_AFTER = 86_400


@writes
def submit_job(db: Db, request: pb.SubmitJobRequest) -> pb.Job:
    project = lock_project(db, request.project) if request.HasField("project") else None
    params = request.params
    use_uploads(db, project, request)
    if project and request.kind in queue.MODEL_KINDS:
        named = request.HasField("model_version")
        model = (
            find_model(db, project, request.model_version) if named else serving_model(db, project)
        )
        if model is None:
            raise ConflictError(NO_MODEL_YET)
        params.model.CopyFrom(model_message(model, project, rule_systems_of(db, project)))
    lane = "files" if request.kind == "import" else None
    job = queue.enqueue(db, project, request.kind, params, lane=lane, owner=request.owner)
    if project and request.kind != "inspect":
        log_event(db, project, f"{request.kind}.requested", job=job.token)
    return job_message(job, project)


@reads
def get_job(db: Db, request: pb.JobRef) -> pb.Job:
    job = db.scalar(select(Job).where(Job.token == request.id, Job.state != "cancelled"))
    if job is None:
        raise NotFoundError("There is no such job; results last a day, or until an erasure.")
    return job_message(job, _project_of(db, job))


@writes
def claim_job(db: Db, request: pb.JobRef) -> pb.Job:
    now = time.time()
    due = select(Job).where(Job.token == request.id, queue.is_due(now))
    job = db.scalar(due.with_for_update(of=Job))
    if job is None:
        raise ConflictError("The job is not waiting to be run.")
    project = _project_of(db, job)
    job.state, job.due_at = "running", now + db.settings.job_lease_seconds
    job.attempt += 1
    job.folder = f"{project.folder if project else SCRATCH}/{job.kind}-{job.token}-{job.attempt}"
    return job_message(job, project)


@writes
def keep_job(db: Db, claim: pb.Claim) -> pb.Empty:
    held = update(Job).filter_by(token=claim.id, attempt=claim.attempt)
    held = held.where(Job.state.in_(("running", "cancelled")))
    renewed = held.values(due_at=time.time() + db.settings.job_lease_seconds).returning(Job.id)
    if db.scalar(renewed) is None:
        raise ConflictError("The claim on this job is lost.")
    return pb.Empty()


@writes
def finish_job(db: Db, request: pb.FinishJobRequest) -> pb.Empty:
    job, project = _claimed(db, request.claim)
    output = request.output
    job.state, job.error = "done", None
    job.result, job.file = output.result or job.result, output.file or None
    db.jobs_changed = True
    if project and job.kind in APPLY:
        APPLY[job.kind](db, project, job, output)
    if job.state == "done" and job.owner is None:
        db.delete(job)
    return pb.Empty()


@writes
def fail_job(db: Db, request: pb.FailJobRequest) -> pb.Empty:
    cancelled = delete(Job).filter_by(token=request.claim.id, attempt=request.claim.attempt)
    if db.scalar(cancelled.filter_by(state="cancelled").returning(Job.id)):
        return pb.Empty()
    job, _ = _claimed(db, request.claim)
    is_webhook = job.kind == "webhook"
    too_old = is_webhook and time.time() - job.created_at > _WEBHOOK_GIVES_UP_AFTER
    if request.outlook == request.OUTLOOK_HOPELESS or too_old:
        queue.give_up(db, job, request.error)
    elif request.outlook == request.OUTLOOK_LATER:
        longest = _WEBHOOK_LONGEST_BACKOFF if is_webhook else _LONGEST_BACKOFF
        backoff = min(2 ** min(job.attempt, 20) / 4, longest)
        job.error = request.error or None
        if request.error:  # It ran to an orderly end, and only crashes in a row make it give up.
            job.crashes = 0
        queue.requeue(db, job, request.retry_after if request.HasField("retry_after") else backoff)
    else:
        queue.count_crash(db, job, request.error)
    return pb.Empty()


def job_message(job: Job, project: Project | None) -> pb.Job:
    name = project and project.name
    return to_message(pb.Job, job, id=job.token, project=name, params=queue.params_of(job))


def _project_of(db: Db, job: Job) -> Project | None:
    return db.get(Project, job.project_id) if job.project_id else None


def _claimed(db: Db, claim: pb.Claim) -> tuple[Job, Project | None]:
    """The project is locked first, as everywhere, so that no two transactions wait in a ring."""
    project_id = db.scalar(select(Job.project_id).filter_by(token=claim.id))
    project = lock_project_by_id(db, project_id) if project_id else None
    held = select(Job).filter_by(token=claim.id, attempt=claim.attempt, state="running")
    job = db.scalar(held.with_for_update())
    if job is None:
        raise ConflictError("The claim on this job is lost.")
    return job, project

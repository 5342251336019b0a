"""Users ask for jobs; workers claim them, keep them and end them."""

import json
import time

from sqlalchemy import delete, select, update

from askless.api import files as api
from askless.domain.states import JobState
from askless.errors import ConflictError, NotFoundError
from askless.loading.catalog import NO_MODEL_YET
from askless.v1 import store_pb2 as pb
from askless_store.access.log import log_event
from askless_store.database import Db
from askless_store.imports.uploads import use_uploads
from askless_store.jobs import queue
from askless_store.jobs.cleanup import SCRATCH
from askless_store.jobs.tables import Job
from askless_store.lookups.queries import rule_systems_of
from askless_store.models.operations import find_model, model_message, serving_model
from askless_store.projects.queries import lock_project, lock_project_by_id, project_of
from askless_store.projects.tables import Project
from askless_store.queries import shown
from askless_store.registry import OUTPUTS, reads, writes
from askless_store.reuse import reuse_result

_LONGEST_BACKOFF = 10
_WEBHOOK_LONGEST_BACKOFF = 3_600
_WEBHOOK_GIVES_UP_AFTER = 86_400


@writes
def submit_job(db: Db, request: pb.SubmitJobRequest) -> api.Job:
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
        rule_systems = rule_systems_of(db, project)
        params.model.CopyFrom(model_message(model, rule_systems))
        for wanted in params.models:
            wanted.CopyFrom(model_message(find_model(db, project, wanted.version), rule_systems))
    lane = "files" if request.kind == "import" else None
    job = queue.enqueue(db, project, request.kind, params, lane=lane, owner=request.caller.key)
    if project and request.kind == "rule_errors":
        reuse_result(db, project, job)
    if project and request.kind != "inspect":
        log_event(db, project, f"{request.kind}.requested", job=job.token)
    return shown_job(job, project)


@reads
def get_job(db: Db, call: pb.Call) -> api.Job:
    return shown_job(*_own_job(db, call))


@reads
def get_job_file(db: Db, call: pb.Call) -> pb.JobFile:
    job, _ = _own_job(db, call)
    if not job.file:
        raise NotFoundError(f"The job has no file; it is {job.state}.")
    return pb.JobFile(folder=job.folder, name=job.file)


@writes
def claim_job(db: Db, request: pb.JobRef) -> pb.Job:
    now = time.time()
    due = select(Job).where(Job.token == request.id, queue.is_due(now))
    job = db.scalar(due.with_for_update(of=Job))
    if job is None:
        raise ConflictError("The job is not waiting to be run.")
    project = project_of(db, job)
    job.state, job.due_at = JobState.RUNNING, now + db.settings.job_lease_seconds
    job.attempt += 1
    job.folder = f"{project.folder if project else SCRATCH}/{job.kind}-{job.token}-{job.attempt}"
    return pb.Job(
        id=job.token,
        kind=job.kind,
        project=project.name if project else None,
        params=queue.params_of(job),
        attempt=job.attempt,
        folder=job.folder,
        request_id=job.request_id,
    )


@writes
def keep_job(db: Db, claim: pb.Claim) -> None:
    held = update(Job).filter_by(token=claim.id, attempt=claim.attempt)
    held = held.where(Job.state.in_((JobState.RUNNING, JobState.CANCELLED)))
    renewed = held.values(due_at=time.time() + db.settings.job_lease_seconds).returning(Job.id)
    if db.scalar(renewed) is None:
        raise ConflictError("The claim on this job is lost.")


@writes
def finish_job(db: Db, request: pb.FinishJobRequest) -> None:
    job, project = _claimed(db, request.claim)
    output = request.output
    job.state, job.error = JobState.DONE, None
    job.result, job.file = output.result or job.result, output.file or None
    db.jobs_changed = True
    if project and job.kind in OUTPUTS:
        OUTPUTS[job.kind](db, project, job, output)
    if job.state == JobState.DONE and job.owner is None:
        db.delete(job)


@writes
def fail_job(db: Db, request: pb.FailJobRequest) -> None:
    cancelled = delete(Job).filter_by(token=request.claim.id, attempt=request.claim.attempt)
    if db.scalar(cancelled.filter_by(state=JobState.CANCELLED).returning(Job.id)):
        return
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


def shown_job(job: Job, project: Project | None) -> api.Job:
    result = job.result and json.loads(job.result)
    return shown(api.Job, job, id=job.token, project=project and project.name, result=result)


def _own_job(db: Db, call: pb.Call) -> tuple[Job, Project | None]:
    """A job is for the key that asked for it, and for its project's admins."""
    job = db.scalar(select(Job).where(Job.token == call.name, Job.state != JobState.CANCELLED))
    project, caller = project_of(db, job) if job else None, call.caller
    in_scope = not caller.HasField("project") or (project and project.name == caller.project)
    if job is None or not (job.owner == caller.key or (caller.role == "admin" and in_scope)):
        raise NotFoundError("There is no such job; results last a day, or until an erasure.")
    return job, project


def _claimed(db: Db, claim: pb.Claim) -> tuple[Job, Project | None]:
    """The project is locked first, as everywhere, so that no two transactions wait in a ring."""
    project_id = db.scalar(select(Job.project_id).filter_by(token=claim.id))
    project = lock_project_by_id(db, project_id) if project_id else None
    held = select(Job).filter_by(token=claim.id, attempt=claim.attempt, state=JobState.RUNNING)
    job = db.scalar(held.with_for_update())
    if job is None:
        raise ConflictError("The claim on this job is lost.")
    return job, project

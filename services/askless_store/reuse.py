"""The rule errors are worked out once for each model version and state of the evidence."""

import hashlib

from sqlalchemy import select

from askless.domain.states import JobState
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.jobs.tables import Job
from askless_store.projects.catalog import manifest_of
from askless_store.projects.tables import Project
from askless_store.queries import rows_of
from askless_store.registry import applies
from askless_store.tasks.tables import Annotator


def reuse_result(db: Db, project: Project, job: Job) -> None:
    """Jobs with the same inputs share a lane, and the first to end gives the others its result."""
    experts = [row.number for row in rows_of(db, Annotator, project) if row.expert]
    inputs = hashlib.sha256(job.params + repr((project.sequence, experts)).encode())
    manifest = manifest_of(db, project)
    for rules in manifest.project.rule_systems:
        rules.ClearField("doubt")  # Every prediction moves it, and only a suspension counts.
    inputs.update(manifest.SerializeToString(deterministic=True))
    job.lane = f"{job.kind}:{inputs.hexdigest()}"
    done = select(Job).filter_by(project_id=project.id, lane=job.lane, state=JobState.DONE)
    if earlier := db.scalar(done.limit(1)):
        _share(earlier, job)


@applies("rule_errors")
def _found(db: Db, project: Project, job: Job, output: pb.JobOutput) -> None:
    waiting = select(Job).filter_by(project_id=project.id, lane=job.lane, state=JobState.QUEUED)
    for other in db.scalars(waiting) if job.lane else ():
        _share(job, other)


def _share(done: Job, job: Job) -> None:
    job.state, job.folder, job.file, job.result = done.state, done.folder, done.file, done.result

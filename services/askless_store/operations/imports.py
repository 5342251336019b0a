"""Requests to remove an import, or to read it again."""

from askless.errors import NotFoundError
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.operations.jobs import job_message
from askless_store.records import lock_project, log_event, row_of
from askless_store.registry import writes
from askless_store.tables import Import
from askless_store.work.queue import enqueue


@writes
def rewrite_import(db: Db, request: pb.SubmitJobRequest) -> pb.Job:
    project, number = lock_project(db, request.project), request.params.import_id
    if row_of(db, Import, project, Import.id == number) is None:
        raise NotFoundError(f"The project has no import {number}.")
    job = enqueue(db, project, request.kind, request.params, lane="files", owner=request.owner)
    log_event(db, project, f"{request.kind}.requested", job=job.token, import_id=number)
    return job_message(job, project)

"""The two jobs of an erasure: rewriting the rows, then deleting every old copy."""

import json

from sqlalchemy import select

from askless.domain.accounts import key_of
from askless.domain.states import JobState
from askless.errors import RateLimitedError
from askless.files.imports import items_of_account
from askless.files.searching import may_hold_account
from askless.runtime.drafts import drop_abandoned_temporary_files
from askless.runtime.jobs.runner import Work
from askless.v1 import store_pb2 as pb
from askless_store.database import Database
from askless_store.imports.jobs import open_imports, rewrite_imports
from askless_store.jobs.cleanup import find_orphans
from askless_store.jobs.tables import Job


def erase_rows(work: Work) -> pb.JobOutput:
    manifest, key = work.manifest(), key_of(work.params.account) or ""
    imports = open_imports(work, manifest)
    gone = items_of_account(list(imports.values()), key)
    output = rewrite_imports(work, manifest, imports, gone, erasing=True)
    for upload in work.params.uploads:
        if may_hold_account(work.upload(upload), upload.name, key):
            output.erased_uploads.append(upload.id)
    output.result = json.dumps({"erased": len(gone)})
    return output


def purge(database: Database, work: Work) -> pb.JobOutput:
    """The last step of an erasure: it is done only once no copy is left."""
    own = work.job.folder.rpartition("/")[0] + "/"
    cancelled = select(Job.id).where(Job.state == JobState.CANCELLED, Job.folder.startswith(own))
    with database.reading() as db:
        if db.scalar(cancelled.limit(1)):
            raise RateLimitedError("A job that had read the rows has yet to stop.", 0.5)
    for folder in find_orphans(database):
        database.storage.delete(folder)
    drop_abandoned_temporary_files()
    database.scrub()
    return pb.JobOutput()

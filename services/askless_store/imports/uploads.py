"""An upload belongs to one project, and only keys that may see that project can use it."""

import secrets

from sqlalchemy import select

from askless.errors import NotFoundError
from askless.v1 import store_pb2 as pb
from askless_store.database import Db
from askless_store.imports.tables import Upload
from askless_store.jobs.cleanup import upload_folder
from askless_store.projects.queries import find_project
from askless_store.projects.tables import Project
from askless_store.registry import writes


@writes
def create_upload(db: Db, request: pb.Upload) -> pb.Upload:
    token = secrets.token_hex(16)
    project_id = find_project(db, request.project).id if request.HasField("project") else None
    db.add(Upload(token=token, name=request.name, project_id=project_id))
    return pb.Upload(id=token, name=request.name, folder=upload_folder(token))


def use_uploads(db: Db, project: Project | None, request: pb.SubmitJobRequest) -> None:
    """Fill in the request's uploads. One that had no project joins the first that uses it."""
    visible = select(Upload)
    if request.caller.HasField("project"):
        visible = visible.filter_by(project_id=find_project(db, request.caller.project).id)
    for upload in request.params.uploads:
        row = db.scalar(visible.filter_by(token=upload.id))
        if row is None:
            raise NotFoundError(
                f"There is no upload {upload.id!r}; it lasts an hour, or one import."
            )
        if project and row.project_id is None:
            row.project_id = project.id
        upload.name, upload.folder = row.name, upload_folder(row.token)

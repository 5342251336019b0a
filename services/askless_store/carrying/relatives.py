"""An erasure stops at its project's edge, so it names the projects that may hold the same rows."""

import json

from sqlalchemy import select

from askless.api import carrying as api
from askless.domain.states import ProjectState
from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.jobs.tables import Job
from askless_store.projects.tables import Project
from askless_store.registry import reads


@reads
def list_relatives(db: Db, project: Project) -> api.Relatives:
    """Those that its rows came from, and all that have rows from these or from it."""
    copies = select(Import).where(Import.origin.is_not(None), ~Import.removed)
    own = copies.filter_by(project_id=project.id).with_only_columns(Import.origin)
    origins = {project.id, *db.scalars(own)}
    holders = copies.where(Import.origin.in_(origins)).with_only_columns(Import.project_id)
    names = select(Project.name).where(
        Project.id.in_(origins) | Project.id.in_(holders),
        Project.id != project.id,
        Project.state != ProjectState.ERASED,
    )
    return api.Relatives(projects=sorted(db.scalars(names)))


def with_relatives(job: Job, relatives: api.Relatives) -> None:
    if relatives.projects:
        job.result = json.dumps(json.loads(job.result or "{}") | {"also_in": relatives.projects})

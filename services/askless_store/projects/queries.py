"""Finding a project, and taking its lock."""

from sqlalchemy import bindparam, select

from askless.domain.states import ProjectState
from askless.errors import ConflictError, NotFoundError
from askless_store.access.tables import Key
from askless_store.database import Db
from askless_store.imports.tables import Import
from askless_store.jobs.tables import Job
from askless_store.projects.tables import Project
from askless_store.queries import row_of

_PROJECT = select(Project).where(Project.name == bindparam("name"))
_LOCKED_PROJECT = _PROJECT.with_for_update(key_share=True)


def find_project(db: Db, name: str) -> Project:
    return _project(db.scalar(_PROJECT, {"name": name}), name)


def lock_project(db: Db, name: str) -> Project:
    """Every change to a project starts here, so its changes happen one after another."""
    held = next((project for project in db.locked.values() if project.name == name), None)
    project = held or _project(db.scalar(_LOCKED_PROJECT, {"name": name}), name)
    if project.state == ProjectState.ERASED:
        raise ConflictError(f"The project {name!r} was erased.")
    db.locked[project.id] = project
    return project


def lock_project_by_id(db: Db, project_id: int) -> Project:
    db.locked[project_id] = db.get_one(Project, project_id, with_for_update={"key_share": True})
    return db.locked[project_id]


def _project(project: Project | None, name: str) -> Project:
    if project is None:
        raise NotFoundError(f"There is no project {name!r}.")
    return project


def project_of(db: Db, row: Job | Key) -> Project | None:
    return db.get(Project, row.project_id) if row.project_id else None


def has_items(db: Db, project: Project) -> bool:
    return row_of(db, Import, project, Import.items > 0) is not None

"""Deleting old job rows, and the files that no row points to."""

import time

from sqlalchemy import delete, select

from askless.domain.states import JobState
from askless_store.database import Database, Db
from askless_store.imports.tables import Import, Upload
from askless_store.jobs.queue import IS_LIVE, SIDE_KINDS, params_of
from askless_store.jobs.tables import Job
from askless_store.models.tables import Model
from askless_store.projects.tables import Project
from askless_store.rounds.tables import Artifact, Preparation

UPLOADS = "uploads"
SCRATCH = "scratch"  # for the jobs of no project
_UPLOAD_SECONDS = 3_600
_RESULT_SECONDS = 86_400


def upload_folder(token: str) -> str:
    return f"{UPLOADS}/{token}"


def top_folder(folder: str) -> str:
    """A job's own folder: `projects/PROJECT/JOB`."""
    return "/".join(folder.split("/")[:3])


def folders_in_use(db: Db) -> set[str]:
    uploads = map(upload_folder, db.scalars(select(Upload.token)))
    being_written = db.scalars(select(Job.folder).filter_by(state=JobState.RUNNING))
    return {*lasting_folders(db), *uploads, *filter(None, being_written)}


def lasting_folders(db: Db) -> set[str]:
    """The whole folders that projects and their jobs depend on."""
    columns = (
        Import.folder,
        Artifact.folder,
        Model.folder,
        Model.space_folder,
        Preparation.space_folder,
        Preparation.sharing_folder,
    )
    folders = [folder for column in columns for folder in db.scalars(select(column))]
    for job in db.scalars(select(Job).where(Job.file.is_not(None) | (Job.state != JobState.DONE))):
        if job.file:
            folders.append(job.folder)
        if job.state != JobState.DONE:
            params = params_of(job)
            folders += [params.input_folder, params.space_folder]
            for model in (params.model, *params.models):
                folders += [model.folder, model.space_folder]
            folders += [upload.folder for upload in params.uploads if job.state != JobState.FAILED]
    return {top_folder(folder) for folder in folders if folder}


def find_orphans(database: Database) -> set[str]:
    # Only under projects that this database knows: a wrong database must not empty the storage.
    with database.reading() as db:
        parents = [UPLOADS, SCRATCH, *db.scalars(select(Project.folder))]
    # Listed first, since a folder's row is always written before its files.
    present = {folder for parent in parents for folder in database.storage.folders(parent)}
    with database.reading() as db:
        return present - folders_in_use(db)


class Sweeper:
    def __init__(self, database: Database) -> None:
        self.database = database
        self.suspects: set[str] = set()

    def sweep(self) -> None:
        """A folder goes at the second sweep that finds it unused, so that readers can finish."""
        now = time.time()
        with self.database.writing() as db:
            db.execute(delete(Upload).where(Upload.created_at < now - _UPLOAD_SECONDS))
            over = (Job.state == JobState.DONE) | (~IS_LIVE & Job.kind.in_(SIDE_KINDS))
            db.execute(delete(Job).where(over, Job.created_at < now - _RESULT_SECONDS))
        orphans = find_orphans(self.database)
        for folder in orphans & self.suspects:
            self.database.storage.delete(folder)
        self.suspects = orphans

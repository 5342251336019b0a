"""Backups: a folder with the rows as a SQLite database, the files that they name, and checksums.

The same folder comes from and goes into either database and either kind of storage.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, SecretStr, ValidationError
from sqlalchemy import Connection, Table, func, insert, select, text

from askless.domain.states import JobState, ProjectState
from askless.errors import ConflictError, InvalidInputError
from askless.files.outputs import replacing
from askless.runtime.drafts import removed_if_killed
from askless.runtime.settings import Settings
from askless.runtime.storage import flush
from askless.v1 import store_pb2 as pb
from askless_store.access.tables import Key
from askless_store.database import DATABASE_FILE, Database, Db, take_time
from askless_store.handlers import advance_all
from askless_store.jobs.cleanup import lasting_folders
from askless_store.projects.tables import Project
from askless_store.schema import Base

_CONTENTS_FILE = "backup.json"
_FILES = "files"
_ROWS_AT_ONCE = 5_000
_PASSES = 100


class Contents(BaseModel):
    format: Literal[1] = 1
    projects: list[str]
    folders: list[str]
    missing: list[str]  # folders that the database names and the storage had lost
    sha256: dict[str, str]


def back_up(settings: Settings, out: Path) -> Contents:
    """The state at one moment, taken while the services run."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise InvalidInputError(f"Cannot write a backup to {out}: it holds something already.")
    if not (settings.database_url or (settings.data_folder / DATABASE_FILE).exists()):
        raise InvalidInputError(
            f"There is no askless data in {settings.data_folder}. "
            "Give --data, or set ASKLESS_DATABASE_URL and ASKLESS_STORAGE_URL."
        )
    with _opened(settings) as source:
        if not source.is_migrated():
            raise InvalidInputError(
                "The database is empty, or was last used by another release of askless. "
                "Back it up with that release."
            )
        with replacing(out) as draft, removed_if_killed(draft.parent):
            draft.chmod(0o700)
            contents = _write_backup(source, draft)
            flush(*draft.rglob("*"), draft)
    flush(out.resolve().parent)
    return contents


def restore(settings: Settings, backup: Path) -> list[str]:
    """Add a backup's projects beside any others, all or none, and return their names."""
    contents = _checked_contents(backup)
    with (
        tempfile.TemporaryDirectory() as scratch,
        removed_if_killed(Path(scratch)),
        _opened(settings) as target,
    ):
        # An earlier release's backup is migrated, and that must not change the backup.
        shutil.copyfile(backup / DATABASE_FILE, Path(scratch, DATABASE_FILE))
        with _opened(_of_folder(settings, Path(scratch))) as source:
            source.migrate()
            target.migrate()
            with source.reading() as old:
                with target.reading() as db:
                    _refuse_clashes(old, db)
                for folder in contents.folders:
                    target.storage.copy_in(backup / _FILES / folder, folder)
                with target.writing() as db:
                    _add_rows(old, db)
        advance_all(target)
    return contents.projects


@contextmanager
def _opened(settings: Settings) -> Iterator[Database]:
    database = Database(settings)
    try:
        yield database
    finally:
        database.engine.dispose()


def _of_folder(settings: Settings, folder: Path) -> Settings:
    url = SecretStr(f"sqlite:///{folder / DATABASE_FILE}".replace("%", "%25").replace("?", "%3F"))
    return settings.model_copy(update={"database_url": url, "storage_url": str(folder / _FILES)})


def _write_backup(source: Database, draft: Path) -> Contents:
    with _opened(_of_folder(source.settings, draft)) as copy:
        copy.migrate()
        with _moment_with_files(source, draft / _FILES) as (db, folders), copy.writing() as into:
            _copy_rows(db.connection(), into.connection(), {})
            projects = list(
                db.scalars(select(Project.name).where(Project.state != ProjectState.ERASED))
            )
    missing = {folder for folder in folders if not (draft / _FILES / folder).exists()}
    contents = Contents(
        projects=projects,
        folders=sorted(folders - missing),
        missing=sorted(missing),
        sha256=_checksums(draft),
    )
    (draft / _CONTENTS_FILE).write_text(contents.model_dump_json(indent=1))
    return contents


@contextmanager
def _moment_with_files(source: Database, files: Path) -> Iterator[tuple[Db, set[str]]]:
    """A view of the database whose folders have all been copied already.

    Only unused folders are deleted, and none comes back into use. So a folder that is in use
    after it was copied was whole during the copy.
    """
    tried: set[str] = set()
    for _ in range(_PASSES):
        with source.reading() as db:
            take_time(db.connection())
            needed = lasting_folders(db)
            if needed <= tried:
                for folder in tried - needed:
                    shutil.rmtree(files / folder, ignore_errors=True)
                yield db, needed
                return
        for folder in needed - tried:
            try:
                source.storage.copy_out(folder, files / folder)
            except FileNotFoundError:
                shutil.rmtree(files / folder, ignore_errors=True)
        tried |= needed
    raise ConflictError("New files come faster than they are copied: pause the projects meanwhile.")


def _checksums(folder: Path) -> dict[str, str]:
    sums = {}
    for path in sorted([folder / DATABASE_FILE, *(folder / _FILES).rglob("*")]):
        if path.is_file():
            with path.open("rb") as file:
                digest = hashlib.file_digest(file, "sha256").hexdigest()
            sums[path.relative_to(folder).as_posix()] = digest
    return sums


def _checked_contents(backup: Path) -> Contents:
    try:
        contents = Contents.model_validate_json((backup / _CONTENTS_FILE).read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValidationError):
        raise InvalidInputError(f"{backup} is no backup that this askless can read.") from None
    found = _checksums(backup)
    damaged = [name for name, digest in contents.sha256.items() if found.get(name) != digest]
    # A folder's name becomes a path in the storage, so it must be one that was checked.
    checked = {str(parent) for name in found for parent in Path(name).parents}
    damaged += [folder for folder in contents.folders if f"{_FILES}/{folder}" not in checked]
    if damaged:
        raise InvalidInputError(f"The backup is damaged: {damaged[0]} is missing or was changed.")
    return contents


def _refuse_clashes(old: Db, db: Db) -> None:
    names, folders = (list(old.scalars(select(of))) for of in (Project.name, Project.folder))
    same = Project.name.in_(names) | Project.folder.in_(folders)
    if name := db.scalar(select(Project.name).where(same).limit(1)):
        raise ConflictError(f"The project {name!r} is here already; nothing was restored.")


def _add_rows(old: Db, db: Db) -> None:
    connection = db.connection()
    on_postgres = connection.dialect.name == "postgresql"
    take_time(connection)
    if on_postgres:
        connection.execute(text(f"LOCK {', '.join(t.name for t in _tables())} IN EXCLUSIVE MODE"))
    _refuse_clashes(old, db)
    # The admin of a laptop must not become the admin of other people's projects.
    alone = db.scalar(select(Project.id).limit(1)) is None
    known = set(db.scalars(select(Key.digest)))
    keys = Key.digest.not_in(known) & (Key.project_id.is_not(None) | alone)
    _copy_rows(old.connection(), connection, {Key.__tablename__: [keys]})
    for table in filter(_numbers_its_rows, _tables() if on_postgres else []):
        sequence = func.pg_get_serial_sequence(table.name, "id")
        last = func.greatest(func.max(table.c.id), func.nextval(sequence))
        connection.execute(select(func.setval(sequence, last)).select_from(table))


def _tables() -> list[Table]:
    """An upload that no job uses yet may be half written, and lasts only an hour."""
    return [table for table in Base.metadata.sorted_tables if table.name != "uploads"]


def _numbers_its_rows(table: Table) -> bool:
    return table.autoincrement_column is not None


def _copy_rows(source: Connection, target: Connection, only: Mapping[str, list[Any]]) -> None:
    """Ids move up past those in the target; into an empty one they stay as they are."""
    shifts = {
        table.name: target.scalar(select(func.max(table.c.id))) or 0
        for table in filter(_numbers_its_rows, _tables())
    }
    for table in _tables():
        points_to = {key.parent.name: key.column.table.name for key in table.foreign_keys}
        points_to["id"] = table.name
        columns = [
            (column + shift).label(column.name)
            if (shift := shifts.get(points_to.get(column.name, "")))
            else column
            for column in table.columns
        ]
        query = select(*columns).where(*only.get(table.name, []))
        rows = source.execute(query.execution_options(yield_per=_ROWS_AT_ONCE)).mappings()
        for part in rows.partitions():
            values = [
                _moved_job(row, shifts) if table.name == "jobs" else dict(row) for row in part
            ]
            target.execute(insert(table), values)


def _moved_job(row: Mapping[Any, Any], shifts: Mapping[str, int]) -> dict[str, Any]:
    """Neither its worker nor its message comes along."""
    params = pb.JobParams.FromString(row["params"])
    if row["kind"] == "webhook":
        params.webhook += shifts["webhooks"]
    elif row["kind"] in ("remove", "reread"):
        params.import_id += shifts["imports"]
    state = JobState.QUEUED if row["state"] == JobState.RUNNING else row["state"]
    return {**row, "params": params.SerializeToString(), "state": state, "due_at": 0, "sent_at": 0}

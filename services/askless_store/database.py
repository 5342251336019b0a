"""Transactions on SQLite or PostgreSQL, and the migrations that come before them."""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from sqlite3 import connect
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, text
from sqlalchemy.orm import Session

from askless.errors import InvalidInputError, UnavailableError
from askless.runtime.settings import Settings
from askless.runtime.storage import open_storage
from askless_store import postgres
from askless_store.projects.tables import Project

DATABASE_FILE = "askless.db"
_MIGRATION_LOCK = 0x61736B

_DISK_FULL = "The database's disk is full."
_CAUSES = {"disk is full": _DISK_FULL, "No space left": _DISK_FULL, **postgres.CAUSES}


class Db(Session):
    """One transaction."""

    def __init__(self, engine: Engine, database: "Database") -> None:
        super().__init__(engine, expire_on_commit=False)
        self.database = database
        self.settings = database.settings
        self.storage = database.storage
        self.locked: dict[int, Project] = {}
        self.jobs_changed = False


class Database:
    def __init__(self, settings: Settings) -> None:
        load_nouns()
        self.settings = settings
        self.storage = open_storage(settings)
        self.jobs_changed = threading.Event()
        self._write_lock: AbstractContextManager[Any]
        url = _url(settings)
        if url.get_backend_name() == "sqlite":
            self.engine = _sqlite_engine(url)
            self._reader = self.engine.execution_options(reading=True)
            # Waiting here is fair and prompt; SQLite's own busy handler sleeps and polls.
            self._write_lock = threading.Lock()
        else:
            self.engine = postgres.postgres_engine(url)
            self._reader = self.engine.execution_options(isolation_level="REPEATABLE READ")
            self._write_lock = nullcontext()

    @contextmanager
    def reading(self) -> Iterator[Db]:
        """A consistent view that blocks nobody."""
        with _reaching_database(), Db(self._reader, self) as db:
            yield db

    @contextmanager
    def writing(self) -> Iterator[Db]:
        with _reaching_database(), self._write_lock:
            with Db(self.engine, self) as db, db.begin():
                yield db
            if db.jobs_changed:
                self.jobs_changed.set()

    def migrate(self) -> None:
        from alembic import command, util

        setup = _migrations()
        with _reaching_database(), self.engine.begin() as connection:
            take_time(connection)
            if connection.dialect.name == "postgresql":  # Replicas start together.
                connection.execute(text(f"SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"))
            setup.attributes["connection"] = connection
            try:
                command.upgrade(setup, "head")
            except util.CommandError as error:
                raise InvalidInputError(
                    f"This database was written by a newer askless; upgrade askless. ({error})"
                ) from None

    def is_migrated(self) -> bool:
        """Whether the schema is the one of this release."""
        from alembic.migration import MigrationContext
        from alembic.script import ScriptDirectory

        with self.reading() as db:
            current = MigrationContext.configure(db.connection()).get_current_revision()
        return current == ScriptDirectory.from_config(_migrations()).get_current_head()

    def scrub(self) -> None:
        """Drop the old pages that SQLite's write-ahead log still holds."""
        if self.engine.dialect.name != "sqlite":
            return
        # Every change waits behind this, so it gives a reader little time to finish.
        with self._write_lock, closing(connect(self.engine.url.database or "", 0.5)) as connection:
            is_busy, *_ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
        if is_busy:
            raise UnavailableError(
                "Another program, such as a backup, is reading the database, which keeps its old "
                "pages until that ends."
            )


def load_nouns() -> None:
    """Import each folder's modules, which declare its tables, operations and jobs' outputs."""
    for path in Path(__file__).parent.glob("*/__init__.py"):
        for module in iter_modules([str(path.parent)], f"askless_store.{path.parent.name}."):
            import_module(module.name)


def take_time(connection: Connection) -> None:
    """Lift the time limits for one transaction, such as a migration or a backup."""
    if connection.dialect.name == "postgresql":
        for limit in ("idle_in_transaction_session_timeout", "lock_timeout"):
            connection.execute(text(f"SET LOCAL {limit} = 0"))


def _migrations() -> Any:
    from alembic.config import Config

    setup = Config()
    folder = str(Path(__file__).with_name("migrations"))
    setup.set_main_option("script_location", folder.replace("%", "%%"))
    return setup


def _url(settings: Settings) -> URL:
    if settings.database_url:
        with suppress(exc.ArgumentError, ValueError):  # Their messages may quote the password.
            url = postgres.parse_url(settings.database_url.get_secret_value())
            known = url.get_backend_name() in ("postgresql", "postgres", "sqlite")
            if known and "@" not in (url.host or ""):
                return url
        raise InvalidInputError(
            "ASKLESS_DATABASE_URL: give postgresql://USER:PASSWORD@HOST/DATABASE, "
            "with any special characters in the password percent-encoded."
        )
    settings.data_folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return URL.create("sqlite", database=str(settings.data_folder / DATABASE_FILE))


def _sqlite_engine(url: URL) -> Engine:
    # The user's folder may be open to others. SQLite gives its other files this one's mode.
    with suppress(FileExistsError):
        Path(url.database or "").touch(mode=0o600, exist_ok=False)
    engine = create_engine(url, hide_parameters=True, pool_size=20, connect_args={"timeout": 8})

    @event.listens_for(engine, "connect")
    def configure(connection: Any, _: Any) -> None:
        connection.isolation_level = None
        for pragma in ("journal_mode=WAL", "synchronous=FULL", "foreign_keys=1", "secure_delete=1"):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Any) -> None:
        reading = connection.get_execution_options().get("reading")
        connection.connection.execute("BEGIN" if reading else "BEGIN IMMEDIATE")

    return engine


@contextmanager
def _reaching_database() -> Iterator[None]:
    try:
        yield
    except (exc.DBAPIError, exc.TimeoutError) as error:
        is_outage = isinstance(error, exc.OperationalError | exc.TimeoutError)
        if not (is_outage or getattr(error, "connection_invalidated", False)):
            raise
        cause = str(getattr(error, "orig", ""))
        known = (message for sign, message in _CAUSES.items() if sign in cause)
        raise UnavailableError(next(known, "The database is not answering.")) from error

"""Commands for whoever operates askless: one service of a cluster, checks, migrations, backups."""

import logging
import os
import threading
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Typer

from askless.cli.output import say
from askless.cli.running import Data
from askless.errors import AsklessError, InvalidInputError, UnavailableError

if TYPE_CHECKING:
    from askless.runtime.settings import Settings

log = logging.getLogger(__name__)
commands = Typer()


@commands.command()
def serve(
    name: Annotated[
        str, Argument(metavar="SERVICE", help="store, gateway, trainer, scoring, routing or rules.")
    ],
) -> None:
    """Run one service of a cluster."""
    from contextlib import ExitStack

    from askless.runtime.drafts import own_temporary_folder
    from askless.runtime.logs import configure_logging
    from askless.runtime.probes import probing
    from askless.runtime.processes import SERVICES, leave, service, stop_signal
    from askless.runtime.rpc.clients import check_store, store_client
    from askless.runtime.rpc.server import require_token
    from askless.runtime.storage import open_storage

    if name not in SERVICES:
        raise InvalidInputError(f"There is no service {name!r}, only {', '.join(SERVICES)}.")
    stop, started = stop_signal(), threading.Event()
    settings = _settings()
    _require_shared_parts(name, settings)
    require_token(settings, settings.host)
    configure_logging(settings.log_level)
    _refuse_wrong_broker(settings)
    with probing(settings, lambda: started.is_set() and not stop.is_set()), ExitStack() as stack:
        stack.enter_context(own_temporary_folder())
        _persist(open_storage(settings).check, stop)
        _persist(lambda: stack.enter_context(service(name, settings)), stop)
        if name != "store":
            store = store_client(settings)
            _persist(lambda: check_store(store), stop)
        started.set()
        log.info("ready", extra={"service": name})
        stop.wait()
    log.info("stopped", extra={"service": name})
    leave()


@commands.command()
def doctor(data: Data = None) -> None:
    """Try the database, broker, storage, device, encoder and sources, and say what is wrong."""
    from askless.cli.doctor import examine

    if examine(_settings(data)):
        raise Exit(1)


@commands.command()
def migrate(data: Data = None) -> None:
    """Bring the database's schema up to this release."""
    import_module("askless_store.database").Database(_settings(data)).migrate()
    say("The database is up to date.")


@commands.command()
def backup(
    out: Annotated[Path, Argument(help="A new or empty folder.")], data: Data = None
) -> None:
    """Save every project, with its files and keys. askless may keep running."""
    contents = import_module("askless_store.backup").back_up(_stored_settings(data), out)
    say(f"Backed up to {out}: {', '.join(contents.projects) or 'no projects'}.")
    if contents.missing:
        raise AsklessError(
            f"The backup lacks {len(contents.missing)} folders that the storage does not have, "
            f"such as {contents.missing[0]}. Is ASKLESS_STORAGE_URL right?"
        )


@commands.command()
def restore(
    folder: Annotated[Path, Argument(help="What `askless backup` wrote.")], data: Data = None
) -> None:
    """Add a backup's projects to a data folder or a cluster. Nothing is overwritten."""
    projects = import_module("askless_store.backup").restore(_stored_settings(data), folder)
    say(f"Restored: {', '.join(projects) or 'no projects'}.")


def _settings(data: Path | None = None) -> "Settings":
    from askless.runtime.settings import load_settings

    return load_settings(data=data)


def _stored_settings(data: Path | None) -> "Settings":
    """Rows in one system and files in another would make a backup, or a restore, of neither."""
    settings = _settings(data)
    if data and settings.database_url:
        raise InvalidInputError("Give --data or set ASKLESS_DATABASE_URL, not both.")
    if os.environ.get("ASKLESS_URL") and not (data or settings.database_url):
        raise InvalidInputError(
            "This command does not go through ASKLESS_URL. For that system set "
            "ASKLESS_DATABASE_URL and ASKLESS_STORAGE_URL; for a local folder give --data."
        )
    if settings.database_url and not settings.storage_url:
        raise InvalidInputError("ASKLESS_DATABASE_URL is set, so ASKLESS_STORAGE_URL must be too.")
    return settings


def _require_shared_parts(name: str, settings: "Settings") -> None:
    """The defaults are one process's own: no other sees them, and a new container loses them."""
    lacks = {
        "ASKLESS_BROKER_URL (Redis)": settings.is_embedded,
        "ASKLESS_STORAGE_URL (S3 or a shared folder)": not settings.storage_url,
        "ASKLESS_DATABASE_URL (PostgreSQL)": name == "store" and not settings.database_url,
    }
    if missing := [setting for setting, is_missing in lacks.items() if is_missing]:
        raise InvalidInputError(f"A service on its own needs {' and '.join(missing)}.")


def _refuse_wrong_broker(settings: "Settings") -> None:
    """One that is only down is not waited for, since labelling goes on without it."""
    from askless.runtime.jobs.broker import WrongBrokerError, check_broker

    try:
        check_broker(settings)
    except WrongBrokerError:
        raise
    except UnavailableError as error:
        log.warning("%s", error)


def _persist(step: Callable[[], object], stop: threading.Event) -> None:
    """Wait for what a service depends on: a supervisor's restarts would back off for minutes."""
    while not stop.is_set():
        try:
            step()
            return
        except UnavailableError as error:
            log.warning("Waiting to start: %s", error)
            stop.wait(1)

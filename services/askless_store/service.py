"""The store as a running service."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from pkgutil import iter_modules

from sqlalchemy.exc import IntegrityError

from askless.runtime.background import repeating
from askless.runtime.jobs.workers import working
from askless.runtime.rpc.server import serving
from askless.runtime.settings import Settings
from askless.v1 import store_pb2 as pb
from askless_store import operations, registry
from askless_store.database import Database
from askless_store.operations.keys import install_admin_key
from askless_store.work import file_jobs
from askless_store.work.cleanup import Sweeper, purge
from askless_store.work.dispatch import Dispatcher

for module in iter_modules(operations.__path__):
    import_module(f"{operations.__name__}.{module.name}")

STORE = pb.DESCRIPTOR.services_by_name["Store"]


@contextmanager
def run(settings: Settings) -> Iterator[None]:
    database = Database(settings)
    database.migrate()
    if settings.admin_key:
        # Another replica may be installing the same key.
        with suppress(IntegrityError), database.writing() as db:
            install_admin_key(db, settings.admin_key.get_secret_value())
    dispatcher = Dispatcher(database)
    if settings.is_embedded:
        dispatcher.restart_all()
    registry.advance_all(database)
    dispatcher.note_outage()
    dispatcher.publish_metrics()
    address = settings.listen or settings.store_address
    with (
        serving(settings, address, STORE, registry.handlers(database)),
        repeating(dispatcher.send_due, 0.5, wake=database.jobs_changed),
        repeating(dispatcher.reclaim_lapsed, 1),
        repeating(dispatcher.publish_metrics, 5),
        repeating(Sweeper(database).sweep, 60),
        working(settings, file_jobs.HANDLERS | {"purge": partial(purge, database)}),
    ):
        yield
    database.engine.dispose()

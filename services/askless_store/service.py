"""The store as a running service."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial

from sqlalchemy.exc import IntegrityError

from askless.runtime.background import repeating
from askless.runtime.jobs.workers import working
from askless.runtime.rpc.server import serving
from askless.runtime.settings import Settings
from askless.v1 import store_pb2 as pb
from askless_store.access.keys import install_admin_key
from askless_store.carrying.jobs import carry_answers, export_answers
from askless_store.database import Database
from askless_store.erasure.jobs import erase_rows, purge
from askless_store.handlers import advance_all, handlers, renew_budgets
from askless_store.imports.jobs import import_files, inspect_upload, remove_rows, reread_rows
from askless_store.imports.packing import compact
from askless_store.jobs.cleanup import Sweeper
from askless_store.jobs.dispatch import Dispatcher
from askless_store.monitoring.metrics import Gauges
from askless_store.rounds.sharing import find_shareable

STORE = pb.DESCRIPTOR.services_by_name["Store"]
FILE_JOBS = {
    "inspect": inspect_upload,
    "import": import_files,
    "remove": remove_rows,
    "reread": reread_rows,
    "share": find_shareable,
    "erase": erase_rows,
}
JOBS_WITH_DATABASE = {
    "purge": purge,
    "compact": compact,
    "answers": export_answers,
    "carry": carry_answers,
}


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
    advance_all(database)
    dispatcher.note_outage()
    dispatcher.publish_metrics()
    address = settings.listen or settings.store_address
    bound = {kind: partial(job, database) for kind, job in JOBS_WITH_DATABASE.items()}
    with (
        serving(settings, address, STORE, handlers(database)),
        repeating(dispatcher.send_due, 0.5, wake=database.jobs_changed),
        repeating(dispatcher.reclaim_lapsed, 1),
        repeating(dispatcher.publish_metrics, 5),
        repeating(partial(renew_budgets, database), 5),
        repeating(Gauges(database).publish, 5),
        repeating(Sweeper(database).sweep, 60),
        working(settings, FILE_JOBS | bound),
    ):
        yield
    database.engine.dispose()

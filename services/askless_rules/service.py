"""The rules service, running."""

from collections.abc import Iterator
from contextlib import contextmanager

from askless.loading.sources import drop_expired_dispatches
from askless.runtime.background import repeating
from askless.runtime.jobs.workers import working
from askless.runtime.rpc.clients import store_client
from askless.runtime.rpc.server import serving
from askless.runtime.settings import Settings
from askless.runtime.storage import open_storage
from askless.v1 import rules_pb2
from askless_rules import jobs
from askless_rules.live import THREADS, LiveLookups

RULES = rules_pb2.DESCRIPTOR.services_by_name["Rules"]


@contextmanager
def run(settings: Settings) -> Iterator[None]:
    live = LiveLookups(store_client(settings), open_storage(settings))
    address = settings.listen or settings.rules_address
    with (
        serving(settings, address, RULES, {"LookUp": live.look_up}, THREADS),
        working(settings, {"cover": jobs.cover, "lookup": jobs.look_up}),
        repeating(drop_expired_dispatches, 60),
    ):
        yield

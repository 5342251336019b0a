"""The trainer as a running service."""

from collections.abc import Iterator
from contextlib import contextmanager

from askless.loading.learning import drop_expired
from askless.runtime.background import repeating
from askless.runtime.jobs.workers import working
from askless.runtime.settings import Settings
from askless_trainer import features, fitting

HANDLERS = {"prepare": features.prepare, "encode": features.encode, "fit": fitting.fit}


@contextmanager
def run(settings: Settings) -> Iterator[None]:
    with working(settings, HANDLERS), repeating(drop_expired, 60):
        yield

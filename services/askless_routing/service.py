"""Routing as a running service."""

from contextlib import AbstractContextManager

from askless.runtime.jobs.workers import working
from askless.runtime.settings import Settings
from askless_routing.proposal import route


def run(settings: Settings) -> AbstractContextManager[None]:
    return working(settings, {"route": route})

"""The embedded system's child process, which runs the services that compute.

In one interpreter a request would wait for its turn behind every step of a round. The child
takes its jobs from the parent's in-memory queues, and hands its timings to the parent's metrics.
"""

import logging
import multiprocessing
import os
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing.process import BaseProcess
from typing import Any, cast

from askless.runtime.background import repeating
from askless.runtime.drafts import own_temporary_folder
from askless.runtime.jobs.shared_memory import Hub, hub_at
from askless.runtime.logs import configure_logging
from askless.runtime.metrics import TIMINGS
from askless.runtime.processes import leave, service, stop_signal
from askless.runtime.settings import Settings
from askless.tuning import tune_libraries

log = logging.getLogger(__name__)

SERVICES = ("routing", "scoring", "trainer")
_PAUSE_SECONDS = 0.1  # Timings that come closer together are sent together.
_NICENESS = 10  # Where the cores are few, people go first.


@contextmanager
def learner_process(settings: Settings) -> Iterator[None]:
    """If the child dies, as when memory runs out, another takes its place."""
    child = _start(settings)

    def revive() -> None:
        nonlocal child
        if not child.is_alive():
            log.error("The learning process ended with %s, and is started again", child.exitcode)
            child = _start(settings)

    try:
        with repeating(revive, 1):
            yield
    finally:
        child.terminate()
        child.join(len(SERVICES) * settings.stop_seconds + 10)
        child.kill()


def _start(settings: Settings) -> BaseProcess:
    level = logging.getLevelName(logging.getLogger("askless").level)
    os.environ["PYTHONSAFEPATH"] = "1"  # The child must not import from the user's folder.
    spawning = multiprocessing.get_context("spawn")
    child = spawning.Process(target=_run, args=(settings, level), daemon=True)
    child.start()
    return child


def _run(settings: Settings, level: str) -> None:
    os.setpgrp()  # Ctrl-C goes to the parent alone, which stops this while the store still runs.
    os.nice(_NICENESS)
    tune_libraries()
    configure_logging(level)
    timings = _Timings(hub_at(settings.queue_socket))
    TIMINGS.record = timings.record
    parent = cast(BaseProcess, multiprocessing.parent_process())
    threading.Thread(target=_leave_with, args=[parent], daemon=True).start()
    stop = stop_signal()
    with own_temporary_folder(), repeating(timings.send, 1), ExitStack() as stack:
        for name in SERVICES:
            stack.enter_context(service(name, settings))
        stop.wait()
    leave()


class _Timings:
    """On their way to the parent. A round trip for each would slow a quick prediction down."""

    def __init__(self, hub: Hub) -> None:
        self._hub, self._lock = hub, threading.Lock()
        self._waiting: list[Any] = []
        self._sent_at = 0.0

    def record(self, *timing: object) -> None:
        with self._lock:
            self._waiting.append(timing)
        if time.monotonic() - self._sent_at > _PAUSE_SECONDS:
            self.send()

    def send(self) -> None:
        with self._lock:
            waiting, self._waiting, self._sent_at = self._waiting, [], time.monotonic()
        if waiting:
            self._hub.observe(waiting)


def _leave_with(parent: BaseProcess) -> None:
    parent.join()
    leave()

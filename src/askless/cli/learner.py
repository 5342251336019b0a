"""The embedded system's child process, which runs the services that compute.

In one interpreter a request would wait for its turn behind every step of a round. The child
takes its jobs from the parent's in-memory queues, and hands its timings to the parent's metrics.
"""

import logging
import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from queue import Queue
from typing import Any, cast

from kombu.transport.memory import Channel

from askless.background import repeating
from askless.cli.processes import leave, service, stop_signal
from askless.drafts import own_temporary_folder
from askless.jobs.queues import QUEUE_OF
from askless.logs import configure_logging
from askless.metrics import TIMINGS
from askless.settings import Settings

log = logging.getLogger(__name__)

SERVICES = ("routing", "scoring", "trainer")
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
    queues = {name: Channel.queues.setdefault(name, Queue()) for name in QUEUE_OF.values()}
    pipes = {name: _answering(queue.get) for name, queue in queues.items()}
    level = logging.getLevelName(logging.getLogger("askless").level)
    os.environ["PYTHONSAFEPATH"] = "1"  # The child must not import from the user's folder.
    child = multiprocessing.get_context("spawn").Process(
        target=_run, args=(settings, level, pipes, _answering(TIMINGS.record)), daemon=True
    )
    child.start()
    return child


def _answering(function: Callable[..., Any]) -> Connection:
    """The child's end of a pipe through which it calls `function` here."""
    ours, theirs = multiprocessing.Pipe()

    def answer() -> None:
        with suppress(EOFError, OSError), ours:
            while True:
                ours.send(function(*ours.recv()))

    threading.Thread(target=answer, daemon=True).start()
    return theirs


def _calling(pipe: Connection) -> Callable[..., Any]:
    turn = threading.Lock()

    def call(*arguments: Any) -> Any:
        with turn, suppress(EOFError, OSError):
            pipe.send(arguments)
            return pipe.recv()
        return leave()  # The parent is gone.

    return call


class _ParentsQueue(Queue[Any]):
    def __init__(self, pipe: Connection) -> None:
        super().__init__()
        self._take = _calling(pipe)

    def get(self, block: bool = True, timeout: float | None = None) -> Any:
        return self._take()


def _run(settings: Settings, level: str, pipes: dict[str, Connection], timings: Connection) -> None:
    os.setpgrp()  # Ctrl-C goes to the parent alone, which stops this while the store still runs.
    os.nice(_NICENESS)
    configure_logging(level)
    Channel.queues.update({name: _ParentsQueue(pipe) for name, pipe in pipes.items()})
    TIMINGS.record = _calling(timings)
    parent = cast(BaseProcess, multiprocessing.parent_process())
    threading.Thread(target=_leave_with, args=[parent], daemon=True).start()
    stop = stop_signal()
    with own_temporary_folder(), ExitStack() as stack:
        for name in SERVICES:
            stack.enter_context(service(name, settings))
        stop.wait()
    leave()


def _leave_with(parent: BaseProcess) -> None:
    parent.join()
    leave()

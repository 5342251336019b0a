"""Work that repeats beside a service's main job."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import copy_context

from askless.errors import UnavailableError

log = logging.getLogger(__name__)


@contextmanager
def repeating(
    step: Callable[[], object], seconds: float, wake: threading.Event | None = None
) -> Iterator[None]:
    """Run `step` every so many seconds, and whenever `wake` is set, until the block ends."""
    alarm = wake or threading.Event()
    stopped = threading.Event()

    def loop() -> None:
        while True:
            alarm.wait(seconds)
            alarm.clear()
            if stopped.is_set():
                return
            try:
                step()
            except UnavailableError as error:
                log.warning("%s", error)
            except Exception:
                log.exception("A background step failed, and will be tried again")

    thread = threading.Thread(target=copy_context().run, args=[loop], daemon=True)
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        alarm.set()
        thread.join(timeout=5)

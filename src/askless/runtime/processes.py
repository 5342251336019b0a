"""What every process that runs services needs: starting them, a signal to stop, and the way out."""

import gc
import os
import signal
import sys
import threading
from contextlib import AbstractContextManager
from importlib import import_module
from typing import Any, NoReturn

from askless.runtime.settings import Settings

SERVICES = ("store", "rules", "routing", "scoring", "trainer", "gateway")


def service(name: str, settings: Settings) -> AbstractContextManager[Any]:
    module = import_module(f"askless_{name}.service")
    gc.freeze()  # Otherwise each full collection goes through every module, while requests wait.
    return module.run(settings)


class _Stop(threading.Event):
    def wait(self, timeout: float | None = None) -> bool:
        """Any thread may get a signal, and its handler runs only once the main thread wakes."""
        if timeout is not None:
            return super().wait(timeout)
        while not super().wait(0.25):
            pass
        return True


def stop_signal() -> threading.Event:
    """Set by SIGTERM or Ctrl-C."""
    import_module("polars")  # It sets a handler of its own, under which no wait would ever end.
    stop = _Stop()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop


def leave() -> NoReturn:
    """A job that was handed back may still be inside torch, which aborts on a normal exit."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)

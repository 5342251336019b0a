"""JSON logs that carry the request id, and never an exception's message, which may hold text."""

import logging
import os
import re
import sys
import threading
import traceback
from contextvars import ContextVar
from typing import Any

from pythonjsonlogger.json import JsonFormatter

request_id: ContextVar[str] = ContextVar("request_id", default="")


class _Formatter(JsonFormatter):
    def formatException(self, ei: Any) -> str:
        kind, _, frames = ei
        return "".join([*traceback.format_tb(frames), kind.__name__])


def _add_request_id(record: logging.LogRecord) -> bool:
    record.request_id = request_id.get()
    return True


def configure_logging(level: str) -> None:
    handler = logging.StreamHandler(sys.stderr)
    # DEBUG is the one level that shows exceptions whole; the docs say what that may reveal.
    formatter = JsonFormatter if level == "DEBUG" else _Formatter
    handler.setFormatter(formatter(["levelname", "name", "message", "request_id"], timestamp=True))
    handler.addFilter(_add_request_id)
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("askless").setLevel(level)
    if level != "DEBUG":  # gRPC's core writes lines of its own, which are not JSON.
        os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    logging.captureWarnings(True)
    threading.excepthook = _log_dead_thread


def _log_dead_thread(ending: Any) -> None:
    crash = (ending.exc_type, ending.exc_value, ending.exc_traceback)
    logging.getLogger("askless").error("A thread crashed", exc_info=crash)


def describe_crash(error: BaseException) -> str:
    """What may be said about an unexpected error."""
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if code := re.search(r"\(os error (\d{1,3})\)", str(error)):  # from a library in Rust
        return os.strerror(int(code[1]))
    if "No space left on device" in str(error):
        return "No space left on device"
    if "CUDA out of memory" in str(error):
        return "The GPU is out of memory; ASKLESS_DEVICE=cpu leaves it out"
    return f"Unexpected {type(error).__name__}; the service's log has the trace"

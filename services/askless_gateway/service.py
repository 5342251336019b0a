"""The gateway as a running service."""

import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from askless.errors import AsklessError, InvalidInputError
from askless.runtime.jobs.workers import working
from askless.runtime.settings import Settings
from askless_gateway import webhooks
from askless_gateway.app import create_app


@contextmanager
def run(settings: Settings) -> Iterator[int]:
    """Yields the port, which the system picks if the setting is 0."""
    config = uvicorn.Config(
        create_app(settings),
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=3,
    )
    server = uvicorn.Server(config)
    with _listen(settings) as listener, working(settings, {"webhook": webhooks.deliver}):
        thread = threading.Thread(target=server.run, args=[[listener]], name="http", daemon=True)
        thread.start()
        while not server.started:
            if not thread.is_alive():
                raise AsklessError("The gateway did not start; its log says why.")
            time.sleep(0.005)
        try:
            yield listener.getsockname()[1]
        finally:
            server.should_exit = True
            thread.join()


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        raise InvalidInputError(
            f"Cannot listen on {settings.host}, port {settings.port}: {error.strerror}. "
            "Choose another with --port."
        ) from None

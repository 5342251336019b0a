"""Every service's own small HTTP server: `/metrics`, `/healthz` and `/readyz`."""

import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http import HTTPStatus
from http.server import ThreadingHTTPServer

from prometheus_client import MetricsHandler

from askless.errors import InvalidInputError
from askless.runtime.settings import Settings


@contextmanager
def probing(settings: Settings, is_ready: Callable[[], bool] = lambda: True) -> Iterator[None]:
    """Serve until the block ends, if ASKLESS_METRICS_PORT is set."""
    if settings.metrics_port is None:
        yield
        return

    class Handler(MetricsHandler):
        timeout = 10

        def do_GET(self) -> None:
            path = self.path.partition("?")[0]
            if path == "/metrics":
                return super().do_GET()
            ready = HTTPStatus.OK if is_ready() else HTTPStatus.SERVICE_UNAVAILABLE
            statuses = {"/healthz": HTTPStatus.OK, "/readyz": ready}
            self.send_response(statuses.get(path, HTTPStatus.NOT_FOUND))
            return self.end_headers()

    class Server(ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET

        def handle_error(self, *_: object) -> None:
            """A prober that hangs up is no news."""

    try:
        server = Server((settings.host, settings.metrics_port), Handler)
    except OSError as error:
        raise InvalidInputError(f"ASKLESS_METRICS_PORT: {error.strerror}.") from None
    with server:
        threading.Thread(target=server.serve_forever, name="probes", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()

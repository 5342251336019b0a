"""Around every request: its id, its log line, its metric and the headers that are always sent."""

import logging
import re
import secrets
import time

from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from askless.runtime.logs import describe_crash, request_id
from askless.runtime.metrics import TIMINGS
from askless_gateway.problems import problem

log = logging.getLogger("askless.gateway")

_REQUEST_ID = re.compile(r"[A-Za-z0-9_-]{8,64}")
_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"}
_ALWAYS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class Epoch:
    """Any reply but a prediction ends it, so that predictions follow all that callers saw."""

    def __init__(self) -> None:
        self.now = secrets.token_hex(8)

    def replying(self, route: str) -> None:
        if not route.endswith("/predictions"):
            self.now = secrets.token_hex(8)


EPOCH = Epoch()


class Envelope:
    def __init__(self, app: ASGIApp) -> None:
        self.app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        given = Headers(scope=scope).get("x-request-id", "")
        request_id.set(given if _REQUEST_ID.fullmatch(given) else secrets.token_hex(8))
        started, status = time.perf_counter(), 0

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                EPOCH.replying(_route(scope))
                headers = MutableHeaders(scope=message)
                for name, value in {**_ALWAYS, "X-Request-Id": request_id.get()}.items():
                    headers.setdefault(name, value)
            await send(message)

        try:
            return await self.app(scope, receive, send_with_headers)
        except Exception as error:
            log.exception("A request failed")
            if not status:
                await problem(500, describe_crash(error))(scope, receive, send_with_headers)
            return None
        finally:
            route = _route(scope)
            method = scope["method"] if scope["method"] in _METHODS else "other"
            TIMINGS.record("http", time.perf_counter() - started, method, route, status)
            log.info("request", extra={"method": method, "route": route, "status": status})


def _route(scope: Scope) -> str:
    """Its pattern, never the path or query, which hold users' words."""
    return getattr(scope.get("route"), "path", "unknown")

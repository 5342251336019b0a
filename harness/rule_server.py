"""A rule system behind HTTP on loopback, for tests.

with RuleServer(lambda item: "Groceries") as server:
    ...  # Attach server.url.
    server.mode = "500"
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

LONGEST_HANG = 60
# What is sent first, and then again and again, by a server that never gets to the end.
TRICKLES = {
    "processing": (b"", b"HTTP/1.1 102 Processing\r\n\r\n"),
    "drip": (b"HTTP/1.1 200 OK\r\nX-Slow: ", b"."),
}


@dataclass
class Request:
    path: str
    headers: Any
    body: Any
    mode: str
    at: float

    @property
    def items(self):
        return self.body["items"]

    @property
    def key(self):
        return self.headers["Idempotency-Key"]


class RuleServer:
    """`label(item)` gives a class or None.

    `mode` is "ok", "hang", "nonsense", one of `TRICKLES` or a status such as "500", and may be
    changed at any time. For other shapes, `respond(request)` gives (status, headers, body); the
    body is JSON, bytes, or an iterator of bytes. `tls` is a server's `ssl.SSLContext`.
    """

    def __init__(self, label=lambda item: None, *, respond=None, tls=None, port=0):
        self.label = label
        self.respond = respond or self._respond
        self.mode = "ok"
        self.retry_after = "1"
        self.requests = []
        self._closed = threading.Event()
        self._http = _Server(("127.0.0.1", port), _Handler)
        self._http.owner = self
        if tls:
            self._http.socket = tls.wrap_socket(self._http.socket, server_side=True)
        self.port = self._http.server_port
        self.origin = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/classify"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def lookups(self):
        """What a bank would bill: the items answered, counted once for each idempotency key."""
        answered = [request for request in self.requests if request.mode == "ok"]
        return sum({request.key: len(request.items) for request in answered}.values())

    def ticks(self):
        until = time.monotonic() + LONGEST_HANG
        while time.monotonic() < until and not self._closed.wait(0.05):
            yield

    def close(self):
        self._closed.set()
        self._http.shutdown()
        self._http.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def _respond(self, request):
        if request.mode == "ok":
            return 200, {}, {"labels": [self.label(item) for item in request.items]}
        if request.mode == "nonsense":
            return 200, {}, b"<html>Please log in</html>"
        if request.mode == "hang":
            any(self.mode != "hang" for _ in self.ticks())
            return 504, {}, b""
        headers = {"Retry-After": self.retry_after} if request.mode == "429" else {}
        # Like many real servers, it quotes the request in its error.
        return int(request.mode), headers, {"failed": request.body}


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        owner = self.server.owner
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "null")
        request = Request(self.path, self.headers, body, owner.mode, time.monotonic())
        owner.requests.append(request)
        if request.mode in TRICKLES:
            return self._trickle(request.mode)
        status, headers, answer = owner.respond(request)
        if not isinstance(answer, bytes) and not hasattr(answer, "__next__"):
            answer = json.dumps(answer).encode()
        try:
            self.send_response(status)
            for name, value in {"Content-Type": "application/json", **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            if self.command == "HEAD":
                return None
            for chunk in [answer] if isinstance(answer, bytes) else answer:
                self.wfile.write(chunk)
        except OSError:
            pass  # The client gave up, as some tests mean it to.

    do_GET = do_HEAD = do_POST

    def _trickle(self, mode):
        """Until the client gives up, whatever the mode is by then."""
        first, again = TRICKLES[mode]
        with suppress(OSError):
            self.wfile.write(first)
            for _ in self.server.owner.ticks():
                self.wfile.write(again)

    def log_message(self, *_):
        pass

"""HTTP calls to other people's servers, each under one deadline.

httpx's timeouts start again with every byte, so a server that trickles never meets them. Only its
asynchronous side can be stopped at any point, and so the calls run on an event loop of their own.
"""

import asyncio
import math
import os
import ssl
import threading
from base64 import b64encode
from collections.abc import Coroutine, Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, TypeVar

import httpx

from askless.errors import UnavailableError

T = TypeVar("T")

MAX_RETRY_AFTER = 3600.0


class EndpointError(UnavailableError):
    """The message ends a sentence about the server, such as "cannot be reached"."""

    def __init__(self, what_it_did: str, status: int = 0, retry_after: str | None = None) -> None:
        super().__init__(what_it_did)
        self.status = status
        self.retry_after = retry_after


class Endpoint:
    """Threads may share it, and its connections. `address` stands in for the URL's host."""

    def __init__(
        self,
        url: str,
        tls: ssl.SSLContext,
        seconds: float,
        proxy: str | None = None,
        address: str | None = None,
    ) -> None:
        self._url, self._seconds, self._address = url, seconds, address
        # A bare transport follows no redirect, and does not log the URL, which may hold a key.
        self._transport = httpx.AsyncHTTPTransport(verify=tls, proxy=proxy)

    def post(self, content: bytes, headers: Mapping[str, str], most_bytes: int = 0) -> bytes:
        """Send JSON. A successful reply's body is read only if `most_bytes` leaves room for it."""
        try:
            return _run(self._post(content, headers, most_bytes))
        except (httpx.TransportError, httpx.InvalidURL, OSError) as error:
            # The library's own message can quote the response, and so a transaction.
            raise EndpointError(self._describe(error)) from None

    def close(self) -> None:
        _run(self._transport.aclose())

    async def _post(self, content: bytes, headers: Mapping[str, str], most_bytes: int) -> bytes:
        request = httpx.Request("POST", self._url, content=content, headers=self._headers(headers))
        if self._address:  # The Host header and the certificate keep to the name.
            request.extensions["sni_hostname"] = request.url.raw_host.decode()
            request.url = request.url.copy_with(host=self._address)
        async with asyncio.timeout(self._seconds):
            reply = await self._transport.handle_async_request(request)
            try:
                if not reply.is_success:
                    status, retry_after = reply.status_code, reply.headers.get("Retry-After")
                    raise EndpointError(_describe_status(status), status, retry_after)
                return await _read(reply, most_bytes) if most_bytes else b""
            finally:
                await reply.aclose()

    def _headers(self, own: Mapping[str, str]) -> httpx.Headers:
        headers = httpx.Headers({"User-Agent": "askless", "Content-Type": "application/json"})
        # Uncompressed, so that the size that is capped is the size in memory.
        headers.update({"Accept": "application/json", "Accept-Encoding": "identity"})
        url = httpx.URL(self._url)
        if url.userinfo:
            credentials = b64encode(f"{url.username}:{url.password}".encode()).decode()
            headers["Authorization"] = f"Basic {credentials}"
        headers.update(own)
        return headers

    def _describe(self, error: Exception) -> str:
        if isinstance(error, TimeoutError | httpx.TimeoutException):
            return f"did not answer within {self._seconds:g} s"
        cause: BaseException | None = error
        while cause is not None:
            if isinstance(cause, ssl.SSLCertVerificationError):
                return "has a TLS certificate that is not trusted for its name; set ca_certificate"
            if isinstance(cause, ssl.SSLError) and cause.reason:
                return f"failed the TLS handshake ({cause.reason}); check the certificates"
            cause = cause.__cause__ or cause.__context__
        if isinstance(error, httpx.ConnectError | httpx.ProxyError | httpx.InvalidURL):
            return "cannot be reached"
        return "broke off the connection"


def seconds_to_wait(retry_after: str | None) -> float | None:
    """Retry-After is a number of seconds or a date."""
    if not retry_after:
        return None
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            moment = parsedate_to_datetime(retry_after)
        except (ValueError, OverflowError):
            return None
        seconds = (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    return None if math.isnan(seconds) else min(max(seconds, 0.0), MAX_RETRY_AFTER)


async def _read(reply: httpx.Response, most_bytes: int) -> bytes:
    content = bytearray()
    async for chunk in reply.aiter_raw():
        content += chunk
        if len(content) > most_bytes:
            raise EndpointError(f"sent more than {most_bytes >> 20} MiB")
    return bytes(content)


def _describe_status(status: int) -> str:
    if status in (401, 403):
        return f"refused the credentials (HTTP {status})"
    if status == 429:
        return "asked for fewer calls (HTTP 429)"
    if 300 <= status < 400:
        return f"answered with a redirect (HTTP {status}); give the final URL"
    return f"answered HTTP {status}"


_starting = threading.Lock()


def _run(call: Coroutine[Any, Any, T]) -> T:
    with _starting:
        loop = _loop_of(os.getpid())  # A forked process does not inherit the loop's thread.
    return asyncio.run_coroutine_threadsafe(call, loop).result()


@cache
def _loop_of(_process: int) -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="endpoints", daemon=True).start()
    return loop

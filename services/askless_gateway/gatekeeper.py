"""Who is calling, and whether they are calling too often."""

import hmac
import time
from hashlib import sha256

from cachetools import TTLCache
from fastapi import Request
from limits import RateLimitItemPerSecond
from limits.storage import MemoryStorage
from limits.strategies import FixedWindowRateLimiter

from askless.errors import ForbiddenError, RateLimitedError, UnauthenticatedError
from askless.rpc.clients import AsyncClients
from askless.settings import Settings
from askless.v1 import store_pb2 as pb

SESSION_COOKIE = "askless_session"
CSRF_HEADER = "X-CSRF-Token"

# A key that is revoked at another replica works here for this long at most.
_KEY_SECONDS = 2


def csrf_token(session: str) -> str:
    return hmac.new(session.encode(), b"csrf", sha256).hexdigest()


class Gatekeeper:
    def __init__(self, settings: Settings, clients: AsyncClients) -> None:
        self._store = clients.store
        self._known: TTLCache[str, pb.Key] = TTLCache(10_000, _KEY_SECONDS)
        self._rate = RateLimitItemPerSecond(settings.requests_per_second)
        self._limiter = FixedWindowRateLimiter(MemoryStorage())

    async def identify(self, request: Request) -> pb.Key:
        secret = _secret(request)
        key = self._known.get(secret)
        if key is None:
            address = f"from {request.client.host if request.client else ''}"
            try:
                key = self._known[secret] = await self._store.Authenticate(pb.Secret(secret=secret))
            except UnauthenticatedError:
                self.count(address)
                raise
        self.count(key.parent or key.id)
        return key

    def count(self, caller: str) -> None:
        if not self._limiter.hit(self._rate, caller):
            wait = self._limiter.get_window_stats(self._rate, caller).reset_time - time.time()
            limit = f"More than {self._rate.amount} requests a second; slow down."
            raise RateLimitedError(limit, retry_after=max(wait, 1))

    def forget_keys(self) -> None:
        self._known.clear()


def _secret(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer" and secret.strip():
        return secret.strip()
    session = request.cookies.get(SESSION_COOKIE)
    if not session:
        raise UnauthenticatedError("Send a key, as `Authorization: Bearer KEY`.")
    token = request.headers.get(CSRF_HEADER, "").encode()
    changes = request.method not in ("GET", "HEAD")
    if changes and not hmac.compare_digest(token, csrf_token(session).encode()):
        raise ForbiddenError(f"The {CSRF_HEADER} header is missing or wrong.")
    return session

"""Who is calling, and whether they are calling too often."""

import hmac
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from itertools import count

from cachetools import TTLCache
from fastapi import Request

from askless.errors import ForbiddenError, RateLimitedError, UnauthenticatedError
from askless.runtime.rpc.clients import AsyncClients
from askless.runtime.settings import Settings
from askless.v1 import store_pb2 as pb
from askless_gateway.settings import SignInSettings

SESSION_COOKIE = "askless_session"
CSRF_HEADER = "X-CSRF-Token"

# A key that is revoked at another replica works here for this long at most.
_KEY_SECONDS = 2


@dataclass(frozen=True)
class Identity:
    key: pb.Principal
    session: str | None = None  # its secret, if the caller is a browser


def csrf_token(session: str) -> str:
    return hmac.new(session.encode(), b"csrf", sha256).hexdigest()


def cookie_name(session: pb.Principal) -> str:
    """A browser holds a session for all projects, and for each a staff and an annotator's one."""
    if not session.HasField("project"):
        return SESSION_COOKIE
    kind = "" if session.HasField("annotator") else "_staff"
    return f"{SESSION_COOKIE}{kind}_{sha256(session.project.encode()).hexdigest()[:16]}"


def sessions_in(request: Request) -> dict[str, str]:
    cookies = request.cookies.items()
    return {name: secret for name, secret in cookies if name.startswith(SESSION_COOKIE) and secret}


class Gatekeeper:
    def __init__(self, settings: Settings, sign_in: SignInSettings, clients: AsyncClients) -> None:
        self._store = clients.store
        self._sign_in = sign_in
        self._known: TTLCache[str, pb.Principal] = TTLCache(10_000, _KEY_SECONDS)
        self._rate = settings.requests_per_second
        self._requests: TTLCache[str, Iterator[int]] = TTLCache(100_000, 1)

    async def identify(self, request: Request) -> list[Identity]:
        """All that the request may be acting as: its key, or some of its browser's sessions."""
        if secret := _bearer(request):
            return [Identity(await self._authenticate(request, secret))]
        if found := await self.sessions(request, _sessions_meant(request)):
            return found
        raise UnauthenticatedError("The session has ended.")

    async def sessions(self, request: Request, secrets: Iterable[str]) -> list[Identity]:
        """Those that are still in force."""
        found = []
        for secret in secrets:
            with suppress(UnauthenticatedError):
                found.append(Identity(await self._authenticate(request, secret), secret))
        return found

    async def _authenticate(self, request: Request, secret: str) -> pb.Principal:
        key = self._known.get(secret)
        if key is None:
            try:
                key = self._known[secret] = await self._store.Authenticate(pb.Secret(secret=secret))
            except UnauthenticatedError:
                self.count_stranger(request)
                raise
        if key.way == key.WAY_LINK and not self._sign_in.allows_links(key):
            raise UnauthenticatedError("Links are switched off, and so are their sessions.")
        return key

    def count_stranger(self, request: Request) -> None:
        self.count(f"from {request.client.host if request.client else ''}")

    def count(self, caller: str) -> None:
        if next(self._requests.setdefault(caller, count())) >= self._rate:
            limit = f"More than {self._rate} requests a second; slow down."
            raise RateLimitedError(limit, retry_after=1)

    def forget_keys(self) -> None:
        self._known.clear()


def _bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def _sessions_meant(request: Request) -> list[str]:
    """A script acts as the session whose token it carries. Only reading needs no token."""
    sessions = list(sessions_in(request).values())
    if not sessions:
        raise UnauthenticatedError("Send a key, as `Authorization: Bearer KEY`.")
    token = request.headers.get(CSRF_HEADER, "").encode()
    if named := [s for s in sessions if hmac.compare_digest(token, csrf_token(s).encode())]:
        return named
    if request.method not in ("GET", "HEAD"):
        raise ForbiddenError(f"The {CSRF_HEADER} header is missing or wrong.")
    return sessions

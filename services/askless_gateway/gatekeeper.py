"""Who is calling, and whether they are calling too often."""

import hmac
from collections.abc import Iterator
from hashlib import sha256
from itertools import count

from cachetools import TTLCache
from fastapi import Request

from askless.errors import ForbiddenError, RateLimitedError, UnauthenticatedError
from askless.runtime.rpc.clients import AsyncClients
from askless.runtime.settings import Settings
from askless.v1 import store_pb2 as pb

SESSION_COOKIE = "askless_session"
CSRF_HEADER = "X-CSRF-Token"

# A key that is revoked at another replica works here for this long at most.
_KEY_SECONDS = 2


def csrf_token(session: str) -> str:
    return hmac.new(session.encode(), b"csrf", sha256).hexdigest()


def cookie_name(session: pb.Principal) -> str:
    """One browser holds a staff session and, beside it, an annotator's for each project."""
    return _annotator_cookie(session.project) if session.HasField("annotator") else SESSION_COOKIE


def sessions_in(request: Request) -> dict[str, str]:
    cookies = request.cookies.items()
    return {name: secret for name, secret in cookies if name.startswith(SESSION_COOKIE) and secret}


class Gatekeeper:
    def __init__(self, settings: Settings, clients: AsyncClients) -> None:
        self._store = clients.store
        self._known: TTLCache[str, pb.Principal] = TTLCache(10_000, _KEY_SECONDS)
        self._rate = settings.requests_per_second
        self._requests: TTLCache[str, Iterator[int]] = TTLCache(100_000, 1)

    async def identify(self, request: Request, *, as_annotator: bool) -> pb.Principal:
        secret = _bearer(request) or _session(request, as_annotator)
        key = self._known.get(secret)
        if key is None:
            try:
                key = self._known[secret] = await self._store.Authenticate(pb.Secret(secret=secret))
            except UnauthenticatedError:
                self.count_stranger(request)
                raise
        self.count(key.key)
        return key

    def count_stranger(self, request: Request) -> None:
        self.count(f"from {request.client.host if request.client else ''}")

    def count(self, caller: str) -> None:
        if next(self._requests.setdefault(caller, count())) >= self._rate:
            limit = f"More than {self._rate} requests a second; slow down."
            raise RateLimitedError(limit, retry_after=1)

    def forget_keys(self) -> None:
        self._known.clear()


def _annotator_cookie(project: str) -> str:
    return f"{SESSION_COOKIE}_{sha256(project.encode()).hexdigest()[:16]}"


def _bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    return secret.strip() if scheme.lower() == "bearer" else ""


def _session(request: Request, as_annotator: bool) -> str:
    """A change is made by the session whose token it carries, and reading by the likeliest."""
    sessions = sessions_in(request)
    if not sessions:
        raise UnauthenticatedError("Send a key, as `Authorization: Bearer KEY`.")
    own = _annotator_cookie(request.path_params.get("project", ""))
    order = (own, SESSION_COOKIE) if as_annotator else (SESSION_COOKIE, own)
    fitting = [sessions[name] for name in (*order, *sessions) if name in sessions]
    if request.method not in ("GET", "HEAD"):
        token = request.headers.get(CSRF_HEADER, "").encode()
        fitting = [s for s in fitting if hmac.compare_digest(token, csrf_token(s).encode())]
    if not fitting:
        raise ForbiddenError(f"The {CSRF_HEADER} header is missing or wrong.")
    request.state.session = fitting[0]
    return fitting[0]

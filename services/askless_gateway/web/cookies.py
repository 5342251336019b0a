"""The cookies that hold a browser's sessions."""

import time

from fastapi import Request, Response

from askless.errors import ForbiddenError
from askless.v1 import store_pb2 as pb
from askless_gateway.access import Backend
from askless_gateway.addresses import is_this_machine
from askless_gateway.gatekeeper import cookie_name, sessions_in


def admit_stranger(request: Request) -> Backend:
    """Refuses a sign-in from another site's page, or one that others could overhear."""
    backend: Backend = request.app.state.backend
    backend.gatekeeper.count_stranger(request)
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise ForbiddenError("Sign in on askless's own page.")
    origin, public_url = request.headers.get("origin", ""), backend.settings.public_url or ""
    if not (_is_secure(request) or is_this_machine(origin) or origin == public_url.rstrip("/")):
        raise ForbiddenError(
            "Over a network, the pages need https. To accept plain http all the same, start "
            f"askless with ASKLESS_PUBLIC_URL={origin}."
        )
    return backend


def set_cookie(request: Request, response: Response, name: str, value: str, seconds: int) -> None:
    """With no seconds, it is deleted."""
    secure = _is_secure(request)
    response.set_cookie(name, value, seconds, secure=secure, httponly=True, samesite="strict")


def keep_session(request: Request, response: Response, session: pb.Pass) -> None:
    seconds = int(session.expires_at - time.time())
    set_cookie(request, response, cookie_name(session.principal), session.secret, seconds)


async def end_sessions(request: Request, response: Response) -> None:
    backend: Backend = request.app.state.backend
    for name, secret in sessions_in(request).items():
        await backend.clients.store.EndSession(pb.Secret(secret=secret))
        set_cookie(request, response, name, "", 0)
    backend.gatekeeper.forget_keys()


def _is_secure(request: Request) -> bool:
    """Only the browser knows: behind an ingress, the request itself arrives as plain http.

    Safari drops a Secure cookie that comes over plain http, even from this machine.
    """
    return not request.headers.get("origin", "").startswith("http://")

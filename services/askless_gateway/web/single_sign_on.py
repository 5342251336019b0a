"""Signing a browser in through the bank's identity provider.

The provider sends the browser back to a page, whose script finishes the sign-in: a request that
comes straight from another site would carry none of askless's cookies.
"""

import hmac
from typing import Annotated
from urllib.parse import parse_qsl, urlencode

from fastapi import Request, Response
from pydantic import Field, ValidationError

from askless.api import base
from askless.errors import ForbiddenError, NotFoundError
from askless_gateway.access import Backend, Who, allow
from askless_gateway.identity_provider import Attempt, IdentityProvider
from askless_gateway.web.cookies import admit_stranger, end_sessions, keep_session, set_cookie
from askless_gateway.web.rendering import page_router, render

router = page_router("/sign-in")

_ATTEMPT_COOKIE = "askless_sign_in"
_ATTEMPT_SECONDS = 600


class ProviderReply(base.Request):
    code: Annotated[str, Field(max_length=10_000)]
    state: Annotated[str, Field(max_length=200, pattern=r"^[ -~]*$")]


@router.post("/start", **allow(Who.NO_KEY))
async def start_sign_on(request: Request, response: Response) -> dict[str, str]:
    backend = admit_stranger(request)
    url, attempt = await _provider(backend).begin(_callback(request, backend))
    set_cookie(request, response, _ATTEMPT_COOKIE, urlencode(dict(attempt)), _ATTEMPT_SECONDS)
    return {"url": url}


@router.get("/callback", **allow(Who.NO_KEY))
async def callback_page(request: Request) -> Response:
    return render(request, "sign_in.html")


@router.post("/callback", status_code=204, **allow(Who.NO_KEY))
async def finish_sign_on(request: Request, response: Response, body: ProviderReply) -> None:
    backend = admit_stranger(request)
    provider, attempt = _provider(backend), _attempt_in(request)
    if attempt is None or not hmac.compare_digest(attempt.state.encode(), body.state.encode()):
        raise ForbiddenError("This sign-in has run out, or was begun elsewhere. Try again.")
    person = await provider.finish(attempt, body.code, _callback(request, backend))
    opened = await backend.clients.store.OpenPersonalSessions(person)
    await end_sessions(request, response)  # They may be those of whoever sat here before.
    set_cookie(request, response, _ATTEMPT_COOKIE, "", 0)
    for session in opened.passes:
        keep_session(request, response, session)


def _provider(backend: Backend) -> IdentityProvider:
    if backend.provider is None:
        raise NotFoundError("Single sign-on is not set up.")
    return backend.provider


def _callback(request: Request, backend: Backend) -> str:
    origin = backend.settings.public_url or request.headers.get("origin", "")
    return f"{origin.rstrip('/')}/sign-in/callback"


def _attempt_in(request: Request) -> Attempt | None:
    try:
        return Attempt.model_validate(dict(parse_qsl(request.cookies.get(_ATTEMPT_COOKIE, ""))))
    except ValidationError:
        return None

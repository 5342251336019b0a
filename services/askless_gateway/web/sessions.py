"""Signing a browser in and out."""

import re
import time
from typing import Annotated

from fastapi import Request, Response
from pydantic import Field

from askless.api import base
from askless.errors import ForbiddenError
from askless.v1 import store_pb2 as pb
from askless_gateway.access import ANY_KEY, Backend, Call, Who, allow
from askless_gateway.gatekeeper import cookie_name, sessions_in
from askless_gateway.web.pages import home_of
from askless_gateway.web.rendering import page_router, render

router = page_router()

_THIS_MACHINE = re.compile(r"http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?")


class SignIn(base.Request):
    secret: Annotated[str, Field(min_length=1, max_length=500)]


@router.get("/sign-in", **allow(Who.NO_KEY))
async def sign_in_page(request: Request) -> Response:
    return render(request, "sign_in.html")


@router.post("/sign-in", **allow(Who.NO_KEY))
async def sign_in(request: Request, response: Response, body: SignIn) -> dict[str, str]:
    """`secret` is a link's, or a key."""
    backend: Backend = request.app.state.backend
    backend.gatekeeper.count_stranger(request)
    if request.headers.get("sec-fetch-site", "same-origin") != "same-origin":
        raise ForbiddenError("Sign in on askless's own page.")
    origin = request.headers.get("origin", "")
    if not (_is_secure(request) or _may_be_plain(origin, backend.settings.public_url)):
        raise ForbiddenError(
            "Over a network, the pages need https. To accept plain http all the same, start "
            f"askless with ASKLESS_PUBLIC_URL={origin}."
        )
    session = await backend.clients.store.OpenSession(pb.Secret(secret=body.secret))
    response.set_cookie(
        cookie_name(session.principal),
        session.secret,
        max_age=int(session.expires_at - time.time()),
        secure=_is_secure(request),
        httponly=True,
        samesite="strict",
    )
    return {"next": home_of(session.principal)}


@router.post("/sign-out", status_code=204, **allow(*ANY_KEY))
async def sign_out(call: Call, request: Request, response: Response) -> None:
    """Ends every session that this browser holds."""
    for name, secret in sessions_in(request).items():
        await call.store.EndSession(pb.Secret(secret=secret))
        response.delete_cookie(name, secure=_is_secure(request), httponly=True, samesite="strict")
    call.backend.gatekeeper.forget_keys()


def _is_secure(request: Request) -> bool:
    """Only the browser knows: behind an ingress, the request itself arrives as plain http.

    Safari drops a Secure cookie that comes over plain http, even from this machine.
    """
    return not request.headers.get("origin", "").startswith("http://")


def _may_be_plain(origin: str, public_url: str | None) -> bool:
    return bool(_THIS_MACHINE.fullmatch(origin)) or origin == (public_url or "").rstrip("/")

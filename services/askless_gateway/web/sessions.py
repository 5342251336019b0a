"""Signing a browser in with a link or a key, and out."""

from typing import Annotated

from fastapi import Request, Response
from pydantic import Field

from askless.api import base
from askless.errors import ForbiddenError
from askless.v1 import store_pb2 as pb
from askless_gateway.access import ANY_KEY, Call, ProjectName, Who, allow
from askless_gateway.gatekeeper import sessions_in
from askless_gateway.web.cookies import admit_stranger, end_sessions, keep_session
from askless_gateway.web.pages import home_of
from askless_gateway.web.rendering import page_router, render

router = page_router()


class SignIn(base.Request):
    secret: Annotated[str, Field(min_length=1, max_length=500)]


@router.get("/sign-in", **allow(Who.NO_KEY))
async def sign_in_page(request: Request) -> Response:
    return render(request, "sign_in.html")


@router.post("/sign-in/preview", **allow(Who.NO_KEY))
async def read_link(request: Request, body: SignIn) -> dict[str, str]:
    """Whom the link would sign in. It stays unused, whoever opens it."""
    backend = admit_stranger(request)
    who = await backend.clients.store.ReadLink(pb.Secret(secret=body.secret))
    if not backend.sign_in.allows_links(who):
        raise ForbiddenError("Signing in with a link or a key is switched off.")
    return {"name": who.name, "role": who.role, "project": who.project}


@router.post("/sign-in", **allow(Who.NO_KEY))
async def sign_in(request: Request, response: Response, body: SignIn) -> dict[str, str]:
    """`secret` is a link's, or a key."""
    await read_link(request, body)
    store = request.app.state.backend.clients.store
    session = await store.OpenSession(pb.Secret(secret=body.secret))
    keep_session(request, response, session)
    return {"next": home_of(session.principal)}


@router.post("/projects/{project}/label-myself", status_code=204, **allow(Who.ADMIN))
async def label_myself(
    call: Call, request: Request, response: Response, project: ProjectName
) -> None:
    """The admin's own annotator takes the place of any other that this browser labels as."""
    session = await call.store.OpenLabellingSession(call.passed_on(project))
    held = await call.backend.gatekeeper.sessions(request, sessions_in(request).values())
    own = (project, session.principal.annotator)
    if any((one.key.project, one.key.annotator) == own for one in held):
        # A labelling page may be open, and a new session would end its own.
        await call.store.EndSession(pb.Secret(secret=session.secret))
    else:
        keep_session(request, response, session)


@router.post("/sign-out", status_code=204, **allow(*ANY_KEY))
async def sign_out(request: Request, response: Response) -> None:
    """Ends every session that this browser holds."""
    await end_sessions(request, response)

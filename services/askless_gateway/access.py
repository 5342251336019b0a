"""Every route names who may call it, and that is checked before its body is read."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import Annotated, Any, TypeVar

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi.routing import APIRoute
from pydantic import BaseModel
from starlette.types import Message

from askless.errors import ForbiddenError, InvalidInputError, TooLargeError
from askless.runtime.rpc.clients import AsyncClients
from askless.runtime.rpc.wire import actor
from askless.runtime.settings import Settings
from askless.runtime.storage import Storage
from askless.v1 import store_pb2 as pb
from askless_gateway.gatekeeper import Gatekeeper, Identity
from askless_gateway.identity_provider import IdentityProvider
from askless_gateway.settings import SignInSettings

B = TypeVar("B", bound=BaseModel)


class Who(StrEnum):
    """Who may call a route: a key's role, or a special case. Roles that see more come first."""

    ADMIN = auto()
    BACK_OFFICE = auto()
    VIEWER = auto()
    ANNOTATOR = auto()
    ADMIN_OF_ALL = "admin_of_all_projects"
    VIEWER_OF_ALL = "viewer_of_all_projects"
    NO_KEY = auto()


ANY_KEY = (Who.ADMIN, Who.ANNOTATOR, Who.BACK_OFFICE, Who.VIEWER)
_OF_ALL: dict[str, Who] = {Who.ADMIN_OF_ALL: Who.ADMIN, Who.VIEWER_OF_ALL: Who.VIEWER}
ROLES = "x-roles"
_BODY_LIMIT = "x-body-limit"
MIB = 1 << 20


def allow(*roles: Who, body_bytes: int = MIB, **openapi: Any) -> dict[str, Any]:
    """Keyword arguments for a route's decorator."""
    security: list[dict[str, Any]] = [] if Who.NO_KEY in roles else [{"key": []}]
    rules = {ROLES: [role.value for role in roles], _BODY_LIMIT: body_bytes, "security": security}
    return {"openapi_extra": rules | openapi}


@dataclass(frozen=True)
class Backend:
    settings: Settings
    clients: AsyncClients
    storage: Storage
    gatekeeper: Gatekeeper
    sign_in: SignInSettings
    provider: IdentityProvider | None


class Caller:
    """Who made this request, and the services that can answer it."""

    def __init__(self, request: Request, identity: Identity) -> None:
        self.backend: Backend = request.app.state.backend
        self.store = self.backend.clients.store
        self.key, self.session = identity.key, identity.session
        self.scope = self.key.project if self.key.HasField("project") else None

    def passed_on(self, project: str = "", body: BaseModel | None = None, **path: Any) -> pb.Call:
        """The request, for a service. `path` is the `id` or `name` of what it is about."""
        return pb.Call(caller=self.key, project=project, body=as_document(body), **path)

    async def ask(
        self,
        method: Callable[[pb.Call], Awaitable[pb.Document]],
        reply: type[B],
        project: str = "",
        body: BaseModel | None = None,
        **path: Any,
    ) -> B:
        return reply.model_validate_json((await method(self.passed_on(project, body, **path))).json)

    def has_role(self, role: str) -> bool:
        if role in _OF_ALL:
            return self.key.role == _OF_ALL[role] and self.scope is None
        return self.key.role == role

    def may_see(self, project: str | None) -> bool:
        return self.scope is None or self.scope == project

    def own_project(self, named: str | None) -> str | None:
        """The project that a request names, if the key may see it, or else the key's."""
        if named is not None and not self.may_see(named):
            raise ForbiddenError("This key is for another project.")
        return named or self.scope


def as_document(body: BaseModel | None) -> str:
    try:
        return body.model_dump_json() if body else ""
    except ValueError:  # JSON can carry halves of characters.
        raise InvalidInputError("The request holds text that is not valid Unicode.") from None


class GuardedRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        rules = self.openapi_extra or {}
        if not rules.get(ROLES):
            raise TypeError(f"{self.path} does not say who may call it: give it `**allow(...)`.")
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            if Who.NO_KEY not in rules[ROLES]:
                await _authorise(request, rules[ROLES])
            return await handle(_limited(request, rules[_BODY_LIMIT]))

        return guarded


async def _authorise(request: Request, roles: list[str]) -> None:
    """Of a browser's sessions, the one that sees most among those that may."""
    gatekeeper: Gatekeeper = request.app.state.backend.gatekeeper
    # A link to a job's file carries no token, so it names the project in its query.
    project = request.path_params.get("project") or request.query_params.get("project") or None
    callers = [Caller(request, identity) for identity in await gatekeeper.identify(request)]
    callers.sort(key=lambda one: (list(Who).index(Who(one.key.role)), one.scope is not None))
    within = [one for one in callers if project is None or one.may_see(project)]
    allowed = [one for one in within if any(map(one.has_role, roles))]
    caller = (allowed or within or callers)[0]
    request.state.caller, request.state.callers = caller, callers
    gatekeeper.count(caller.key.key)
    if not allowed and caller.session:
        raise ForbiddenError(f"You are signed in as {caller.key.name}, who has no access to this.")
    caller.own_project(project)
    if not allowed:
        raise ForbiddenError(f"This takes a key with the role {' or '.join(roles)}.")
    actor.set(f"{caller.key.name} ({caller.key.key})")


def _limited(request: Request, limit: int) -> Request:
    refusal = f"The request's body may have {limit:,} bytes at most."
    if int(request.headers.get("content-length", 0)) > limit:
        raise TooLargeError(refusal)
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > limit:
            # FastAPI turns any other error from reading a body into a 400.
            raise HTTPException(413, refusal)
        return message

    return Request(request.scope, receive)


def guarded_router(tag: str, prefix: str = "/v1") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute)


def project_router(tag: str) -> APIRouter:
    return guarded_router(tag, "/v1/projects/{project}")


async def _caller(request: Request) -> Caller:
    return request.state.caller


Call = Annotated[Caller, Depends(_caller)]
ProjectName = Annotated[str, Path(max_length=100, examples=["cards"])]
PathId = Annotated[int, Path(ge=0, lt=2**53, examples=[1])]

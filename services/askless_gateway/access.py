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
from askless_gateway.gatekeeper import Gatekeeper

B = TypeVar("B", bound=BaseModel)


class Who(StrEnum):
    """Who may call a route: a key's role, or one of two special cases."""

    ADMIN = auto()
    ANNOTATOR = auto()
    BACK_OFFICE = auto()
    ADMIN_OF_ALL = "admin_of_all_projects"
    NO_KEY = auto()


ANY_KEY = (Who.ADMIN, Who.ANNOTATOR, Who.BACK_OFFICE)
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


class Caller:
    """Who made this request, and the services that can answer it."""

    def __init__(self, request: Request, key: pb.Principal) -> None:
        self.backend: Backend = request.app.state.backend
        self.store = self.backend.clients.store
        self.key = key
        self.scope = key.project if key.HasField("project") else None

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
        if role == Who.ADMIN_OF_ALL:
            return self.key.role == Who.ADMIN and self.scope is None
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
    gatekeeper = request.app.state.backend.gatekeeper
    key = await gatekeeper.identify(request, as_annotator=roles == [Who.ANNOTATOR])
    caller = request.state.caller = Caller(request, key)
    if not any(map(caller.has_role, roles)):
        raise ForbiddenError(f"This takes a key with the role {' or '.join(roles)}.")
    caller.own_project(request.path_params.get("project"))
    actor.set(f"{key.name} ({key.key})")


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

"""The FastAPI application."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from importlib.metadata import version
from typing import Any

from fastapi import FastAPI

from askless.api.problems import Problem
from askless.runtime.rpc.clients import AsyncClients
from askless.runtime.settings import Settings
from askless.runtime.storage import open_storage
from askless_gateway import problems, web
from askless_gateway.access import Backend
from askless_gateway.envelope import Envelope
from askless_gateway.gatekeeper import Gatekeeper
from askless_gateway.identity_provider import IdentityProvider
from askless_gateway.settings import load_sign_in_settings

# In the order in which the API's reference shows them.
_ROUTES = (
    "tasks items corrections batches projects classes rule_systems annotators files models "
    "monitoring records carrying keys webhooks probes"
)
ROUTERS = [import_module(f"askless_gateway.routes.{name}").router for name in _ROUTES.split()]

_SCHEMAS = "#/components/schemas/"
_ANY_PROBLEM: dict[str, Any] = {
    "description": "A problem, as RFC 9457 describes it",
    "content": {problems.MEDIA_TYPE: {"schema": {"$ref": f"{_SCHEMAS}Problem"}}},
}


class _App(FastAPI):
    def openapi(self) -> dict[str, Any]:
        schema = super().openapi()
        schema["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        problem = Problem.model_json_schema(ref_template=_SCHEMAS + "{model}")
        schema["components"]["schemas"] |= {**problem.pop("$defs"), "Problem": problem}
        return schema


def create_app(settings: Settings) -> FastAPI:
    sign_in = load_sign_in_settings()
    provider = IdentityProvider(sign_in) if sign_in.oidc_issuer else None

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        clients = AsyncClients(settings)
        gatekeeper = Gatekeeper(settings, sign_in, clients)
        storage = open_storage(settings)
        app.state.backend = Backend(settings, clients, storage, gatekeeper, sign_in, provider)
        yield
        await clients.close()

    app = _App(
        title="askless",
        version=version("askless"),
        lifespan=lifespan,
        openapi_url=None,
        # Or OTEL_* variables would export paths and exceptions' messages.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        responses={"4XX": _ANY_PROBLEM, "503": _ANY_PROBLEM},
        generate_unique_id_function=lambda route: route.name,
    )
    problems.install(app)
    app.add_middleware(Envelope)
    for router in ROUTERS + web.ROUTERS:
        app.include_router(router)
    return app

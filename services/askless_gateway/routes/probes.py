"""Health probes, and the API's own description."""

from contextlib import suppress
from typing import Any

from fastapi import Request

from askless.errors import UnauthenticatedError
from askless.v1 import store_pb2 as pb
from askless_gateway.access import ANY_KEY, Who, allow, guarded_router

router = guarded_router("system", prefix="")


@router.get("/healthz", **allow(Who.NO_KEY))
async def is_alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz", **allow(Who.NO_KEY))
async def is_ready(request: Request) -> dict[str, str]:
    """Ready once the store answers from its database."""
    with suppress(UnauthenticatedError):
        await request.app.state.backend.clients.store.Authenticate(pb.Secret(), timeout=2)
    return {"status": "ok"}


@router.get("/openapi.json", **allow(*ANY_KEY))
async def get_openapi(request: Request) -> dict[str, Any]:
    return request.app.openapi()

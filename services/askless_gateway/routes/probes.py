"""Health probes, and the API's own description."""

import asyncio
from contextlib import suppress
from typing import Any

from cachetools import TTLCache, cached
from fastapi import Request

from askless.errors import UnauthenticatedError, UnavailableError
from askless.runtime.storage import Storage
from askless.v1 import store_pb2 as pb
from askless_gateway.access import ANY_KEY, Who, allow, guarded_router

router = guarded_router("system", prefix="")


@router.get("/healthz", **allow(Who.NO_KEY))
async def is_alive() -> dict[str, str]:
    return {"status": "ok"}


@router.get("/readyz", **allow(Who.NO_KEY))
async def is_ready(request: Request) -> dict[str, str]:
    """Ready while the store answers from its database, and the storage can be reached."""
    backend = request.app.state.backend
    with suppress(UnauthenticatedError):
        await backend.clients.store.Authenticate(pb.Secret(), timeout=2)
    try:
        trouble = await asyncio.wait_for(asyncio.shield(_storage_check(backend.storage)), 3)
    except TimeoutError:
        trouble = "The storage is not answering."
    if trouble:
        raise UnavailableError(trouble)
    return {"status": "ok"}


@router.get("/openapi.json", **allow(*ANY_KEY))
async def get_openapi(request: Request) -> dict[str, Any]:
    return request.app.openapi()


@cached(TTLCache(1, 5))
def _storage_check(storage: Storage) -> "asyncio.Future[str | None]":
    """Shared for a few seconds, as anybody may ask and S3 bills each request."""

    def trouble() -> str | None:
        try:
            storage.check()
        except UnavailableError as error:
            return str(error)
        return None

    return asyncio.get_running_loop().run_in_executor(None, trouble)

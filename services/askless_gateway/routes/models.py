"""Model versions."""

from contextlib import suppress
from functools import partial

from askless.api.projects import ModelPin, ModelVersions
from askless.api.status import Status
from askless.errors import UnavailableError
from askless_gateway.access import (
    ADMIN,
    BACK_OFFICE,
    IN_PROJECT,
    Call,
    Caller,
    ProjectName,
    allow,
    guarded_router,
)
from askless_gateway.waiting import poll

router = guarded_router("models", IN_PROJECT)

_MEASURING_SECONDS = 10


@router.get("/models", **allow(ADMIN, BACK_OFFICE))
async def list_models(call: Call, project: ProjectName) -> ModelVersions:
    return await call.ask(call.store.ListModels, ModelVersions, project)


@router.put("/models/pin", **allow(ADMIN))
async def pin_model(call: Call, project: ProjectName, body: ModelPin) -> ModelVersions:
    """Predictions and exports use the pinned version. Learning goes on."""
    versions = await call.ask(call.store.PinModel, ModelVersions, project, body)
    return await _once_measured(call, project, versions)


@router.post("/models/rollback", **allow(ADMIN))
async def roll_back_model(call: Call, project: ProjectName) -> ModelVersions:
    """Pins the version before the one that predicts now."""
    versions = await call.ask(call.store.RollBackModel, ModelVersions, project)
    return await _once_measured(call, project, versions)


async def _once_measured(call: Caller, project: str, versions: ModelVersions) -> ModelVersions:
    """The pin holds already. This waits a little, so that the next status has its accuracy."""
    ask = partial(call.ask, call.store.GetStatus, Status, project)
    with suppress(UnavailableError):
        await poll(ask, lambda status: not status.measuring, _MEASURING_SECONDS)
    return versions

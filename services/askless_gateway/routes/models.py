"""Model versions."""

from askless.api.projects import ModelPin, ModelVersions
from askless.api.wire import from_wire, to_wire
from askless.v1 import store_pb2 as pb
from askless_gateway.access import (
    ADMIN,
    BACK_OFFICE,
    IN_PROJECT,
    Call,
    ProjectName,
    allow,
    guarded_router,
)

router = guarded_router("models", IN_PROJECT)


@router.get("/models", **allow(ADMIN, BACK_OFFICE))
async def list_models(call: Call, project: ProjectName) -> ModelVersions:
    return from_wire(ModelVersions, await call.store.ListModels(pb.ProjectRef(project=project)))


@router.put("/models/pin", **allow(ADMIN))
async def pin_model(call: Call, project: ProjectName, body: ModelPin) -> ModelVersions:
    """Predictions and exports use the pinned version. Learning goes on."""
    request = to_wire(pb.PinModelRequest, body, project=project)
    return from_wire(ModelVersions, await call.store.PinModel(request))


@router.post("/models/rollback", **allow(ADMIN))
async def roll_back_model(call: Call, project: ProjectName) -> ModelVersions:
    """Pins the version before the one that predicts now."""
    return from_wire(ModelVersions, await call.store.RollBackModel(pb.ProjectRef(project=project)))

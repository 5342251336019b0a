"""Model versions."""

from askless.api.evaluation import EvaluationRequest
from askless.api.files import Job
from askless.api.projects import ModelPin, ModelVersions
from askless.v1 import store_pb2 as pb
from askless_gateway.access import Call, Caller, PathId, ProjectName, Who, allow, project_router
from askless_gateway.uploads import submit
from askless_gateway.waiting import status_once

router = project_router("models")

_MEASURING_SECONDS = 10


@router.get("/models", **allow(Who.ADMIN, Who.BACK_OFFICE, Who.VIEWER))
async def list_models(call: Call, project: ProjectName) -> ModelVersions:
    return await call.ask(call.store.ListModels, ModelVersions, project)


@router.put("/models/pin", **allow(Who.ADMIN))
async def pin_model(call: Call, project: ProjectName, body: ModelPin) -> ModelVersions:
    """Predictions and exports use the pinned version. Learning goes on."""
    versions = await call.ask(call.store.PinModel, ModelVersions, project, body)
    return await _once_measured(call, project, versions)


@router.post("/models/rollback", **allow(Who.ADMIN))
async def roll_back_model(call: Call, project: ProjectName) -> ModelVersions:
    """Returns to the version that was pinned before; if none ever was, to the last but one."""
    versions = await call.ask(call.store.RollBackModel, ModelVersions, project)
    return await _once_measured(call, project, versions)


@router.post("/models/{id}/measurements", status_code=202, **allow(Who.ADMIN))
async def measure_model(call: Call, project: ProjectName, id: PathId) -> Job:
    """Measures this version by the audit as it stands. The list of versions then has the figure."""
    return await call.ask(call.store.MeasureModel, Job, project, id=id)


@router.post("/evaluations", status_code=202, **allow(Who.ADMIN, Who.BACK_OFFICE))
async def evaluate_models(call: Call, project: ProjectName, body: EvaluationRequest) -> Job:
    """Scores versions on a labelled file or on the audit. The job's result is an `Evaluation`."""
    return await submit(
        call,
        "evaluate",
        project,
        uploads=[body.upload] if body.upload else [],
        options=body.options,
        model_only=body.model_only,
        models=[pb.ModelVersion(version=version) for version in dict.fromkeys(body.versions)],
    )


async def _once_measured(call: Caller, project: str, versions: ModelVersions) -> ModelVersions:
    """The pin holds already. This waits a little, so that the next status has its accuracy."""
    await status_once(call, project, lambda status: not status.measuring, _MEASURING_SECONDS)
    return versions

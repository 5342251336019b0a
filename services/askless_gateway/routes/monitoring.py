"""How predictions and new imports compare with the rows that the model was fitted on."""

from askless.api.monitoring import Monitoring
from askless_gateway.access import Call, ProjectName, Who, allow, project_router

router = project_router("monitoring")


@router.get("/monitoring", **allow(Who.ADMIN, Who.BACK_OFFICE, Who.VIEWER))
async def get_monitoring(call: Call, project: ProjectName) -> Monitoring:
    """Predictions show here a few seconds after they are made."""
    return await call.ask(call.store.GetMonitoring, Monitoring, project)

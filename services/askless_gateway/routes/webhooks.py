"""Webhook subscriptions."""

from askless.api.webhooks import NewWebhook, Webhook, Webhooks
from askless_gateway.access import Call, PathId, ProjectName, Who, allow, project_router

router = project_router("webhooks")


@router.post("/webhooks", status_code=201, **allow(Who.ADMIN))
async def add_webhook(call: Call, project: ProjectName, body: NewWebhook) -> Webhook:
    return await call.ask(call.store.AddWebhook, Webhook, project, body)


@router.get("/webhooks", **allow(Who.ADMIN))
async def list_webhooks(call: Call, project: ProjectName) -> Webhooks:
    return await call.ask(call.store.ListWebhooks, Webhooks, project)


@router.delete("/webhooks/{id}", status_code=204, **allow(Who.ADMIN))
async def remove_webhook(call: Call, project: ProjectName, id: PathId) -> None:
    await call.store.RemoveWebhook(call.passed_on(project, id=id))

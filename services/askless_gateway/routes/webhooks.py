"""Webhook subscriptions."""

from askless.api.access import NewWebhook, Webhook, Webhooks
from askless_gateway.access import (
    ADMIN,
    IN_PROJECT,
    Call,
    PathId,
    ProjectName,
    allow,
    guarded_router,
)

router = guarded_router("webhooks", IN_PROJECT)


@router.post("/webhooks", status_code=201, **allow(ADMIN))
async def add_webhook(call: Call, project: ProjectName, body: NewWebhook) -> Webhook:
    return await call.ask(call.store.AddWebhook, Webhook, project, body)


@router.get("/webhooks", **allow(ADMIN))
async def list_webhooks(call: Call, project: ProjectName) -> Webhooks:
    return await call.ask(call.store.ListWebhooks, Webhooks, project)


@router.delete("/webhooks/{id}", status_code=204, **allow(ADMIN))
async def remove_webhook(call: Call, project: ProjectName, id: PathId) -> None:
    await call.store.RemoveWebhook(call.passed_on(project, id=id))

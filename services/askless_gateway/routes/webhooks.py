"""Webhook subscriptions."""

from askless.api.access import NewWebhook, Webhook, Webhooks
from askless.api.wire import from_wire, to_wire
from askless.v1 import store_pb2 as pb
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
    request = to_wire(pb.AddWebhookRequest, body, project=project)
    return from_wire(Webhook, await call.store.AddWebhook(request))


@router.get("/webhooks", **allow(ADMIN))
async def list_webhooks(call: Call, project: ProjectName) -> Webhooks:
    return from_wire(Webhooks, await call.store.ListWebhooks(pb.ProjectRef(project=project)))


@router.delete("/webhooks/{id}", status_code=204, **allow(ADMIN))
async def remove_webhook(call: Call, project: ProjectName, id: PathId) -> None:
    await call.store.RemoveWebhook(pb.WebhookRef(project=project, id=id))

"""Webhook subscriptions."""

from askless.api.webhooks import NewWebhook, Webhook, Webhooks
from askless_gateway.access import Call, PathId, ProjectName, Who, allow, project_router
from askless_gateway.webhooks import refuse_inner_address

router = project_router("webhooks")


@router.post("/webhooks", status_code=201, **allow(Who.ADMIN, Who.ANNOTATOR))
async def add_webhook(call: Call, project: ProjectName, body: NewWebhook) -> Webhook:
    """An annotator's own webhook hears of the tasks that it can take, and of nothing else."""
    if call.has_role(Who.ANNOTATOR):
        refuse_inner_address(body.url.host or "", call.backend.settings)
    return await call.ask(call.store.AddWebhook, Webhook, project, body)


@router.get("/webhooks", **allow(Who.ADMIN, Who.ANNOTATOR))
async def list_webhooks(call: Call, project: ProjectName) -> Webhooks:
    return await call.ask(call.store.ListWebhooks, Webhooks, project)


@router.delete("/webhooks/{id}", status_code=204, **allow(Who.ADMIN, Who.ANNOTATOR))
async def remove_webhook(call: Call, project: ProjectName, id: PathId) -> None:
    await call.store.RemoveWebhook(call.passed_on(project, id=id))

"""Subscriptions to a project's news."""

from typing import Literal

from pydantic import Field, HttpUrl

from askless.api.base import Reply, Request, example

EventType = Literal["tasks.ready", "model.published", "project.stopped"]


class NewWebhook(Request):
    model_config = example({"url": "https://bank.example/hooks", "events": ["project.stopped"]})

    url: HttpUrl
    events: list[EventType] = Field(
        ["tasks.ready", "model.published", "project.stopped"], min_length=1, max_length=3
    )


class Webhook(Reply):
    id: int
    url: str
    events: list[EventType]
    secret: str | None = Field(description="Shown once, when the webhook is added.")


class Webhooks(Reply):
    webhooks: list[Webhook]

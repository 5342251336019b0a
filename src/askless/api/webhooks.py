"""Subscriptions to a project's news."""

from typing import Literal, get_args

from pydantic import Field, HttpUrl, field_validator

from askless.api.base import Reply, Request, example
from askless.errors import InvalidInputError
from askless.runtime.tls import make_tls_context

EventType = Literal["tasks.ready", "model.published", "project.stopped", "quality.dropped"]
EVENT_TYPES: tuple[EventType, ...] = get_args(EventType)


class NewWebhook(Request):
    model_config = example({"url": "https://bank.example/hooks", "events": ["project.stopped"]})

    url: HttpUrl
    events: list[EventType] | None = Field(
        None,
        min_length=1,
        max_length=len(EVENT_TYPES),
        description="Left out: all that you may have. An annotator has `tasks.ready` alone.",
    )
    ca_certificate: str | None = Field(
        None, min_length=1, description="Your own authority, in PEM form; it alone is then trusted."
    )

    @field_validator("ca_certificate")
    @classmethod
    def _is_pem(cls, pem: str | None) -> str | None:
        try:
            if pem:
                make_tls_context(pem)
        except InvalidInputError:
            raise ValueError("give a certificate in PEM form") from None
        return pem


class Webhook(Reply):
    id: int
    url: str
    events: list[EventType]
    annotator: str | None = Field(None, description="Whose own it is; null for an admin's.")
    stopped: bool = Field(description="Its receiver answered 410, and gets no more deliveries.")
    secret: str | None = Field(description="Shown once, when the webhook is added.")


class Webhooks(Reply):
    webhooks: list[Webhook]

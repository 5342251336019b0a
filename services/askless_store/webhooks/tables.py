"""Subscriptions."""

from sqlalchemy import Index
from sqlalchemy.orm import Mapped

from askless_store.schema import NO_ID_REUSE, OfProject


class Webhook(OfProject):
    __tablename__ = "webhooks"
    __table_args__ = (Index(None, "project_id"), NO_ID_REUSE)

    url: Mapped[str]
    events: Mapped[list[str]]
    secret: Mapped[str]

"""Subscriptions."""

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from askless_store.schema import NO_ID_REUSE, OfProject


class Webhook(OfProject):
    __tablename__ = "webhooks"
    __table_args__ = (Index(None, "project_id"), NO_ID_REUSE)

    annotator: Mapped[int | None]  # whose own it is; None for an admin's
    url: Mapped[str]
    events: Mapped[list[str]]
    secret: Mapped[str]
    ca_certificate: Mapped[str | None]
    stopped: Mapped[bool] = mapped_column(default=False)  # its receiver answered 410 Gone

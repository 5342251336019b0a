"""The ledger."""

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from askless_store.schema import OfProject


class Charge(OfProject):
    """A line of the ledger. A refund is a line with a negative price."""

    __tablename__ = "charges"
    __table_args__ = (Index(None, "project_id", "annotator"),)

    item: Mapped[int | None]
    item_id: Mapped[str | None]
    source: Mapped[str]
    annotator: Mapped[int | None]
    rule_system: Mapped[int | None]
    worker: Mapped[str] = mapped_column(default="")
    task: Mapped[str | None]
    label: Mapped[str | None]
    price: Mapped[int]

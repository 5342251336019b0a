"""What was shown to an annotator, or sent to an outside language model."""

from sqlalchemy import Index
from sqlalchemy.orm import Mapped

from askless_store.schema import OfProject


class Disclosure(OfProject):
    """Written before the text goes out."""

    __tablename__ = "disclosures"
    __table_args__ = (Index(None, "project_id", "item"), Index(None, "project_id", "id"))

    kind: Mapped[str]  # task, lookup, example or prediction
    recipient: Mapped[str]
    worker: Mapped[str]
    request: Mapped[str]  # a lease's token, or the key of a batch of lookups
    item: Mapped[int | None]
    item_id: Mapped[str | None]  # only of a row that is not in the pool
    masked: Mapped[bool]
    fields: Mapped[list[str]]

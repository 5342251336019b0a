"""A request outlives its task, which a round may take back and plan again."""

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped

from askless_store.schema import OfProject


class Review(OfProject):
    """An item that waits for its review."""

    __tablename__ = "reviews"
    __table_args__ = (UniqueConstraint("project_id", "item"),)

    item: Mapped[int]

"""The ledger, and a budget that renews."""

from sqlalchemy import Index
from sqlalchemy.orm import Mapped, mapped_column

from askless_store.schema import OfProject, PartOfProject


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


class Allowance(PartOfProject):
    """Only a project whose budget renews has one."""

    __tablename__ = "allowances"

    amount: Mapped[int]
    spent_before: Mapped[int]  # in all the months before this one
    renews_at: Mapped[float]
    new_from: Mapped[int]  # the first item that came after the money last ran out
    kept_until: Mapped[float | None]  # while set, the money goes to the new items alone

"""Rule systems, their lookups and their cached codes."""

from sqlalchemy import ForeignKey, Index, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from askless_store.schema import NO_ID_REUSE, Base, OfProject


class RuleSystem(OfProject):
    __tablename__ = "rule_systems"
    __table_args__ = (UniqueConstraint("project_id", "number"), NO_ID_REUSE)

    number: Mapped[int]  # its id within the project
    name: Mapped[str]
    price: Mapped[int]
    spec: Mapped[str] = mapped_column(deferred=True)
    public_spec: Mapped[str]
    is_remote: Mapped[bool]
    imported_labels: Mapped[bool] = mapped_column(default=False)
    removed: Mapped[bool] = mapped_column(default=False)
    revision: Mapped[int] = mapped_column(default=1)
    epoch: Mapped[int] = mapped_column(default=1)  # rises when old lookups stop speaking for it
    covered_items: Mapped[int] = mapped_column(default=0)
    code_counts: Mapped[dict[str, int]] = mapped_column(default=dict, deferred=True)
    live_lookups: Mapped[int] = mapped_column(default=0)
    month: Mapped[str] = mapped_column(default="")  # such as 2027-01
    lookups_in_month: Mapped[int] = mapped_column(default=0)  # for predictions, against the cap
    input_tokens: Mapped[int] = mapped_column(default=0)
    output_tokens: Mapped[int] = mapped_column(default=0)
    doubt: Mapped[float] = mapped_column(default=0)
    suspended: Mapped[bool] = mapped_column(default=False)

    @property
    def covers_pool(self) -> bool:
        return not self.is_remote and self.price == 0


class Lookup(OfProject):
    """Reserved until it has a sequence number."""

    __tablename__ = "lookups"
    __table_args__ = (
        UniqueConstraint("rule_system_id", "epoch", "item"),
        Index(None, "project_id", "sequence"),
    )

    rule_system_id: Mapped[int] = mapped_column(ForeignKey("rule_systems.id"))
    epoch: Mapped[int]
    item: Mapped[int]
    item_id: Mapped[str]
    price: Mapped[int]
    batch: Mapped[str]  # the idempotency key
    sequence: Mapped[int | None]
    code: Mapped[str | None]
    unanswered: Mapped[str | None]  # why it ended free of charge, and without a code


LOOKUP_IS_OPEN = Lookup.sequence.is_(None)


class CachedCode(Base):
    __tablename__ = "cached_codes"

    rule_system_id: Mapped[int] = mapped_column(ForeignKey("rule_systems.id"), primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    code: Mapped[str | None]

"""What rounds read, and what they leave for the next."""

from sqlalchemy import ForeignKey, Index
from sqlalchemy.orm import Mapped, mapped_column

from askless_store.rounds.phases import Phase
from askless_store.schema import Choice, OfProject, PartOfProject


class Preparation(PartOfProject):
    """How far the files that a round reads cover the project's items."""

    __tablename__ = "preparations"

    space_folder: Mapped[str | None]
    space_items: Mapped[int] = mapped_column(default=0)  # how many items the space was built on
    featured_items: Mapped[int] = mapped_column(default=0)
    groups: Mapped[int] = mapped_column(default=0)
    encoded_groups: Mapped[int] = mapped_column(default=0)
    sharing_folder: Mapped[str | None]
    sharing_items: Mapped[int] = mapped_column(default=0)  # how many items that folder covers
    sharing_fields: Mapped[list[str]] = mapped_column(default=list)  # and which further columns
    shareable_items: Mapped[int] = mapped_column(default=0)
    shareable_tasks: Mapped[float | None]  # a forecast of their share of the tasks


class Artifact(OfProject):
    """A block of features or, with a rule system, its codes for a range of items."""

    __tablename__ = "artifacts"
    __table_args__ = (Index(None, "project_id"),)

    rule_system_id: Mapped[int | None] = mapped_column(ForeignKey("rule_systems.id"))
    folder: Mapped[str]


class Planning(PartOfProject):
    __tablename__ = "plannings"

    phase: Mapped[Phase] = mapped_column(Choice(Phase), default=Phase.PREPARING)

    # What the last round left.
    round: Mapped[int] = mapped_column(default=0)
    sequence: Mapped[int] = mapped_column(default=0)  # the project's, when that round ended
    memo: Mapped[str] = mapped_column(default="{}", deferred=True)
    findings: Mapped[str] = mapped_column(default="{}", deferred=True)
    findings_items: Mapped[int] = mapped_column(default=0)  # how many items they are about
    findings_version: Mapped[int | None]  # and which model

    # How large the next one is.
    batch_size: Mapped[int]  # grows while people outrun the rounds
    starved: Mapped[bool] = mapped_column(default=False)  # someone waited for the last round
    planned_tasks: Mapped[int] = mapped_column(default=0)
    demand: Mapped[int] = mapped_column(default=0)  # the size of a batch that is being gathered


class Round(OfProject):
    __tablename__ = "rounds"
    __table_args__ = (Index(None, "project_id"),)

    number: Mapped[int]
    spent: Mapped[int]
    low: Mapped[float | None]
    high: Mapped[float | None]

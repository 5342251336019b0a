"""Model versions."""

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from askless_store.schema import OfProject


class Model(OfProject):
    __tablename__ = "models"
    __table_args__ = (UniqueConstraint("project_id", "version"),)

    version: Mapped[int]
    method: Mapped[str]
    sequence: Mapped[int]
    answers: Mapped[int]
    lookups: Mapped[int]
    folder: Mapped[str]
    space_folder: Mapped[str]
    rule_epochs: Mapped[dict[str, int]]
    final: Mapped[bool] = mapped_column(default=False)  # the project finished with it
    measurement: Mapped[str | None] = mapped_column(deferred=True)
    measured_after: Mapped[int | None]  # the version of the last round before the measurement

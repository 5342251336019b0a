"""How new rows compare with those that the model was fitted on."""

from datetime import date, datetime
from typing import Literal

from pydantic import Field

from askless.api.base import Reply

Origin = Literal["predictions", "imports"]


class Measure(Reply):
    value: float
    expected: float | None = Field(description="On rows like the pool's; null until it is tested.")


class Disagreement(Measure):
    """The share of a rule system's labels that are not the predicted one."""

    source: str
    rows: int = Field(description="Those that it gave a label.")


class WatchedPeriod(Reply):
    """A day's predictions, or a sample of an import."""

    origin: Origin
    day: date
    model_version: int = Field(description="The last that was used.")
    rows: int
    confidence: Measure | None
    unseen: Measure = Field(description="The share of rows whose merchant the pool lacked.")
    disagreement: list[Disagreement]


class Decay(Reply):
    """An episode, which lasts until none of its signals is raised."""

    since: datetime
    signals: list[Literal["confidence", "unseen", "disagreement", "accuracy"]]
    message: str


class Monitoring(Reply):
    periods: list[WatchedPeriod] = Field(description="The oldest first.")
    decay: Decay | None

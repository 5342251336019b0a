"""Finding items, and saying why each has its label."""

import datetime
from typing import Literal

from pydantic import Field

from askless.api.base import Id, Reply, Request, example
from askless.api.predictions import Alternative


class Search(Request):
    model_config = example({"query": "freshway"})

    query: str = Field(
        "", max_length=200, description="Part of the text, or a whole id, which comes first."
    )
    start: Id = 0
    limit: int = Field(20, ge=1, le=200)


class Evidence(Reply):
    source: Literal["person", "rule"]
    name: str
    kind: Literal["class", "skip", "cannot_tell", "abstained"]
    label: str | None
    same_item: bool = Field(description="False if it is about other items of the same group.")
    count: int


class FoundItem(Reply):
    item: int
    id: str
    text: str
    amount: float | None
    date: datetime.date | None
    label: str | None
    confidence: float | None
    source: str
    evidence: list[Evidence]
    model_alone: list[Alternative]


class FoundItems(Reply):
    items: list[FoundItem]
    next: int | None = Field(description="The `start` of the next page, if there is one.")

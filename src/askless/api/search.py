"""Finding items, saying why each has its label, and sending some to review."""

import datetime
from typing import Literal, Self

from pydantic import Field, model_validator

from askless.api.base import Id, Label, Reply, Request, example
from askless.api.predictions import Alternative

MAX_REVIEWS = 10_000


class Filter(Request):
    """An item must meet every condition that is given."""

    query: str = Field("", max_length=200, description="Part of the text, or a whole id.")
    items: list[Id] = Field([], max_length=MAX_REVIEWS, description="Numbers, as a search gives.")
    ids: list[Label] = Field([], max_length=MAX_REVIEWS, description="The bank's own ids.")
    label: Label | None = Field(None, description="A class, a parent, or `unclassifiable`.")
    below: float | None = Field(None, gt=0, le=1, description="A confidence under this.")
    at_least: float | None = Field(None, ge=0, le=1, description="A confidence of this or more.")
    source: Literal["person", "rule", "model"] | None = Field(
        None, description="Who decided the label."
    )
    import_id: Id | None = Field(None, description="The import that brought the item.")


class Search(Filter):
    """The item whose id is the query comes first."""

    model_config = example({"query": "freshway"})

    start: Id = 0
    limit: int = Field(20, ge=1, le=200)


class ReviewRequest(Filter):
    model_config = example({"below": 0.5})

    dry_run: bool = Field(False, description="Only count the items, and say what they cost.")

    @model_validator(mode="after")
    def _chooses_something(self) -> Self:
        if not self.model_dump(exclude_defaults=True, exclude={"dry_run"}):
            raise ValueError("Name the items to review, or give a condition such as a confidence.")
        return self


class Review(Reply):
    items: int = Field(description="Those that were chosen, less any that an expert corrected.")
    added: int = Field(description="Those of them that were not waiting for review already.")
    cost: float = Field(description="Of the added ones, at the most.")
    money_left: float = Field(description="What is not spent or leased; the audit's comes first.")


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
    corrected: bool = Field(False, description="It has a correction that can be taken back.")
    in_review: bool = False
    model_alone: list[Alternative]


class FoundItems(Reply):
    items: list[FoundItem]
    next: int | None = Field(description="The `start` of the next page, if there is one.")

"""Customers' and clerks' own corrections."""

from typing import Literal

from pydantic import Field

from askless.api.base import MAX_BATCH, Label, Reply, Request, example


class FeedbackItem(Request):
    id: Label = Field(description="The bank's own id of an imported or pushed transaction.")
    label: Label | None = Field(description="Null takes the earlier feedback back.")
    account: Label | None = Field(None, description="Needed only where accounts share an id.")


class Feedback(Request):
    model_config = example({"items": [{"id": "t-1", "label": "groceries"}]})

    items: list[FeedbackItem] = Field(min_length=1, max_length=MAX_BATCH)


class FeedbackResult(Reply):
    id: str
    status: Literal["accepted", "repeat", "corrected", "undone", "invalid", "not_found"]
    detail: str | None = None


class FeedbackResults(Reply):
    results: list[FeedbackResult] = Field(description="In the order of the request.")

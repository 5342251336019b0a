"""Predicting and pushing items."""

import datetime
from typing import Annotated, Literal

from pydantic import Field

from askless.api.base import MAX_BATCH, Id, Label, Reply, Request, example

Text = Annotated[str, Field(max_length=2_000, pattern=r"\S")]


class Item(Request):
    id: Label | None = None
    text: Text
    amount: float | None = None
    date: datetime.date | None = None
    columns: dict[Label, Annotated[str, Field(max_length=2_000)]] = Field(
        {},
        max_length=100,
        description="Further columns: `mcc`, `payee`, a feature, or one that a rule system reads.",
    )


class PredictRequest(Request):
    model_config = example({"items": [{"text": "FRESHWAY MARKET #214", "amount": -23.4}]})

    items: list[Item] = Field(min_length=1, max_length=MAX_BATCH)
    model_only: bool = False
    alternatives: int = Field(2, ge=0, le=20)
    model_version: Id | None = Field(None, description="Left out: the one that predicts.")
    explain: bool = False


class Alternative(Reply):
    label: str
    confidence: float


class Prediction(Alternative):
    id: str | None = None
    source: Literal["model", "rule"] = Field(
        description="`rule` if the label would be another without the rule system's."
    )
    alternatives: list[Alternative]


class Predictions(Reply):
    predictions: list[Prediction]
    model_version: int
    warnings: list[str] = Field([], description="Rule systems that were down, or are suspended.")


class PushedItem(Item):
    id: Label = Field(description="The bank's own; an item that is pushed again adds nothing.")
    account: Label | None = None


class PushedItems(Request):
    model_config = example({"items": [{"id": "t-1", "text": "FRESHWAY MARKET #214"}]})

    items: list[PushedItem] = Field(min_length=1, max_length=10 * MAX_BATCH)

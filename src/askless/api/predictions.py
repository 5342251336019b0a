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
    model_only: bool = Field(False, description="Leave out rule systems and corrections.")
    alternatives: int = Field(2, ge=0, le=20)
    model_version: Id | None = Field(None, description="Left out: the one that predicts.")
    explain: bool = Field(False, description="Give each prediction its `explanation`.")


class Alternative(Reply):
    label: str
    confidence: float


class Vote(Reply):
    name: str
    label: str | None
    state: Literal[
        "answered",
        "abstained",
        "remembered",
        "not_needed",
        "left_out",
        "cap",
        "private",
        "late",
        "failed",
    ] = Field(description="`remembered`: it gave no label now, and its earlier one counted.")
    share: float = Field(description="Of all that speaks for the prediction's label.")


class FieldShare(Reply):
    name: str
    share: float = Field(description="Of all that speaks for the prediction's label.")


class Explanation(Reply):
    votes: list[Vote]
    fields: list[FieldShare] = Field(description="Those that counted, the weightiest first.")
    known_merchant: bool = Field(description="The model has an answer or a label about it.")
    answers_for: int | None = Field(description="People's answers about this merchant that agree.")
    answers_against: int | None


class Prediction(Alternative):
    id: str | None = None
    source: Literal["model", "rule", "person"] = Field(
        description="`rule` if the label would be another without the rule system's. "
        "`person` if an expert's correction decided it."
    )
    alternatives: list[Alternative]
    parent: str | None = Field(None, description="The label's, if the classes have two levels.")
    parent_confidence: float | None = None
    corrected_item: int | None = Field(None, description="The item that the expert corrected.")
    explanation: Explanation | None = None


class Predictions(Reply):
    predictions: list[Prediction]
    model_version: int
    warnings: list[str] = Field(
        [], description="Rule systems that were down, are suspended or have reached their cap."
    )


class PushedItem(Item):
    id: Label = Field(description="The bank's own; an item that is pushed again adds nothing.")
    account: Label | None = None


class PushedItems(Request):
    model_config = example({"items": [{"id": "t-1", "text": "FRESHWAY MARKET #214"}]})

    items: list[PushedItem] = Field(min_length=1, max_length=10 * MAX_BATCH)

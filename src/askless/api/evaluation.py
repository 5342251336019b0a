"""Scoring model versions on a labelled file, or on the audit."""

from typing import Literal

from pydantic import Field

from askless.api.base import Id, Reply, Request, Token, example
from askless.domain.findings import Interval
from askless.files.options import ReadOptions, ReadSummary

MOST_VERSIONS = 20


class EvaluationRequest(Request):
    model_config = example({"versions": [1]})

    upload: Token | None = Field(None, description="A labelled file. Left out: the audit.")
    options: ReadOptions = Field(
        ReadOptions(), description="`label` names the column of true classes; by default, label."
    )
    versions: list[Id] = Field(
        [], max_length=MOST_VERSIONS, description="Left out: the one that predicts."
    )
    model_only: bool = Field(False, description="Leave the rule systems out.")


class Score(Reply):
    rows: int
    accuracy: float | None = Field(description="Null if there is no such row.")
    interval: Interval | None


class ClassScore(Reply):
    name: str
    rows: int = Field(description="Those that truly have this class.")
    predicted: int = Field(description="Those that were given it.")
    precision: float | None
    precision_interval: Interval | None
    recall: float | None
    recall_interval: Interval | None


class Confusion(Reply):
    """A cell of the confusion matrix. Empty cells are left out."""

    label: str
    predicted: str
    rows: int


class LevelScore(Reply):
    accuracy: float
    accuracy_interval: Interval
    classes: list[ClassScore]
    confusion: list[Confusion]


class ModelScore(LevelScore):
    version: int | None = Field(description="Null for a model folder.")
    accuracy_by_money: float | None = Field(description="Null without amounts.")
    accuracy_by_money_interval: Interval | None
    known_merchants: Score = Field(description="The model had an answer or a label about them.")
    unseen_merchants: Score
    parents: LevelScore | None = Field(description="The upper level of a two-level class list.")


class Comparison(Reply):
    """McNemar's exact test, on the rows that only one of two versions gets right."""

    version: int
    other: int
    wins: int = Field(description="Rows that only `version` gets right.")
    losses: int = Field(description="Rows that only `other` gets right.")
    p_value: float = Field(description="Two-sided.")
    better: int | None = Field(description="The version that is shown to be better, at 5%.")


class Evaluation(Reply):
    """The result of an evaluation. Every interval is a 95% interval."""

    on: Literal["file", "audit"]
    rows: int = Field(description="Those with a true class.")
    currency: str | None = Field(description="Only its rows count by money.")
    models: list[ModelScore]
    comparisons: list[Comparison] = Field(description="One for each pair of versions.")
    notes: list[str]
    file: ReadSummary | None = Field(description="How the file was read.")

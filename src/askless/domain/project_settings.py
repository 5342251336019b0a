"""A project's settings. The API, the commands' flags, the store and `simulate` follow from them.

A field's description is its flag's help. One marked `frozen` cannot be changed after `create`.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator
from pydantic.fields import FieldInfo

Strategy = Literal["expected-error", "expected-error-01", "entropy", "margin", "bald", "random"]
Columns = Annotated[list[Annotated[str, Field(min_length=1, max_length=200)]], Field(max_length=50)]
LeaseSeconds = Annotated[int, Field(ge=1, le=14 * 86_400)]


class PaperOptions(BaseModel):
    """The settings of the published method's experiments."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    scenario: Literal["full-human", "hybrid", "full-wsa"] = Field(
        "hybrid", description="Paper: who labels."
    )
    transfer: bool = Field(True, description="Paper: start from fastText vectors.")
    base_vectors: str | None = Field(
        None, description="Paper: a fastText .bin or .vec to start from."
    )
    first_rows: int = Field(250, ge=1, le=10_000, description="Paper: random rows to start with.")
    batches: int = Field(160, ge=0, le=10_000, description="Paper: batches after the first rows.")

    @model_validator(mode="after")
    def _base_needs_transfer(self) -> Self:
        if self.base_vectors is not None and not self.transfer:
            raise ValueError("Base vectors are of no use without transfer.")
        return self


class LearningOptions(BaseModel):
    """The settings that a round reads."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    method: Literal["default", "paper"] = Field("default", frozen=True, description="How to learn.")
    strategy: Strategy | None = Field(
        None, frozen=True, description="How to choose, if not the method's way."
    )
    encoder: str = Field(
        "auto",
        min_length=1,
        max_length=1_000,
        description="A model's name, a folder, auto or none.",
    )
    seed: int = Field(0, ge=0, lt=2**63, frozen=True, description="Seeds every draw.")
    batch_size: int = Field(32, ge=1, le=10_000, description="Tasks for people in one round.")
    audit: int | None = Field(
        None, ge=0, le=10**9, description="Rows to audit; by default, a fifth of the budget."
    )
    target_accuracy: float | None = Field(
        None, gt=0, lt=1, description="Stop once the audit shows it."
    )
    weigh: Literal["rows", "money"] = Field(
        "rows", description="Buy accuracy by rows, or by their amounts."
    )
    paper: PaperOptions = Field(PaperOptions(), frozen=True)

    @model_validator(mode="after")
    def _strategy_suits_method(self) -> Self:
        if self.method == "paper" and self.strategy not in (None, "entropy", "random"):
            raise ValueError(
                f"The paper's method samples by entropy or random, not {self.strategy}."
            )
        return self


class ProjectSettings(BaseModel):
    options: LearningOptions = LearningOptions()
    guidelines: str = Field(
        "", max_length=20_000, description="Shown to annotators with their tasks."
    )
    fields: Columns = Field([], description="Further columns that in-house annotators see.")
    share_when: Columns = Field(
        [], description="COL or COL=VALUE: these rows' payees are businesses, and may be shared."
    )
    buffer: int | None = Field(
        None,
        ge=0,
        le=100_000,
        description="A round starts when fewer tasks than this are queued; by default, a batch. "
        "With 0, it waits until every task is answered.",
    )
    lease_seconds: LeaseSeconds = Field(900, description="How long a lease lasts.")

    def changed(self, changes: Mapping[str, Any]) -> Self:
        values = flat_values(self) | dict(changes)
        return self.model_validate(nested(type(self), values))


def flat_fields(model: type[BaseModel], *, changeable: bool = False) -> dict[str, FieldInfo]:
    """The model's fields, with those of the models inside it in their place."""
    fields: dict[str, FieldInfo] = {}
    for name, field in model.model_fields.items():
        if not (changeable and field.frozen):
            is_part = isinstance(field.default, BaseModel)
            fields |= (
                flat_fields(type(field.default), changeable=changeable)
                if is_part
                else {name: field}
            )
    return fields


def flat_values(model: BaseModel) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in model:
        values |= flat_values(value) if isinstance(value, BaseModel) else {name: value}
    return values


def nested(model: type[BaseModel], values: Mapping[str, Any]) -> dict[str, Any]:
    """Those of the flat values that the model has, each where it belongs."""
    fields = model.model_fields.items()
    parts = {n: type(field.default) for n, field in fields if isinstance(field.default, BaseModel)}
    own = {name: values[name] for name, _ in fields if name in values}
    return own | {name: nested(part, values) for name, part in parts.items()}

"""How a project learns. `create` and `simulate` take the same options."""

from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Strategy = Literal["expected-error", "expected-error-01", "entropy", "margin", "bald", "random"]


class PaperOptions(BaseModel):
    """The settings of the published method's experiments."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    scenario: Literal["full-human", "hybrid", "full-wsa"] = "hybrid"
    transfer: bool = True
    base_vectors: str | None = Field(None, description="A fastText .bin or .vec to start from.")
    first_rows: int = Field(
        250, ge=1, le=10_000, description="Random rows that people label first."
    )
    batches: int = Field(160, ge=0, le=10_000, description="Batches after the first rows.")

    @model_validator(mode="after")
    def _base_needs_transfer(self) -> Self:
        if self.base_vectors is not None and not self.transfer:
            raise ValueError("Base vectors are of no use without transfer.")
        return self


class LearningOptions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    method: Literal["default", "paper"] = "default"
    strategy: Strategy | None = Field(None, description="Leave out for the method's own.")
    encoder: str = Field(
        "auto", min_length=1, description="A model's name, a local folder, `auto` or `none`."
    )
    seed: int = Field(0, ge=0, lt=2**63)
    batch_size: int = Field(32, ge=1, le=10_000, description="Tasks for people in one round.")
    audit: int | None = Field(
        None, ge=0, le=10**9, description="Rows to audit. Leave out for a fifth of the budget."
    )
    target_accuracy: float | None = Field(None, gt=0, lt=1)
    paper: PaperOptions = PaperOptions()

    @model_validator(mode="after")
    def _strategy_suits_method(self) -> Self:
        if self.method == "paper" and self.strategy not in (None, "entropy", "random"):
            raise ValueError(
                f"The paper's method samples by entropy or random, not {self.strategy}."
            )
        return self

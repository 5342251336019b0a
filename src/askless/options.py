"""How a project learns. `create` and `simulate` take the same options."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Strategy = Literal["expected-error", "expected-error-01", "entropy", "margin", "bald", "random"]


class PaperOptions(BaseModel):
    """The settings of the published method's experiments."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    scenario: Literal["full-human", "hybrid", "full-wsa"] = "hybrid"
    transfer: bool = True
    base_vectors: str | None = Field(None, description="A fastText .bin or .vec to start from.")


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

"""Projects, with their classes, rule systems and model versions."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from askless.api.base import (
    FROM_JSON,
    TO_JSON,
    Columns,
    Id,
    Label,
    LeaseSeconds,
    Money,
    Name,
    NewColumns,
    Price,
    Reply,
    Request,
    example,
)
from askless.domain.project_settings import LearningOptions
from askless.sources.specs import RuleSpec

State = Literal["draft", "running", "paused", "finished", "erased"]
Description = Annotated[str, Field(max_length=2_000)]
Guidelines = Annotated[str, Field(max_length=20_000)]
Buffer = Annotated[
    int,
    Field(
        ge=0,
        le=100_000,
        description="A round starts when fewer tasks than this are queued. With 0, it waits "
        "until every task is answered. Left out, it is the batch size.",
    ),
]


class NewClass(Request):
    model_config = example({"name": "groceries", "description": "Supermarkets and food shops"})

    name: Label
    description: Description = ""


class ClassChange(Request):
    model_config = example({"name": "food"})

    name: Label | None = None
    description: Description | None = None


class ClassMerge(Request):
    model_config = example({"into": 1})

    into: Id


class Class(Reply):
    id: int
    name: str
    description: str


class NewRuleSystem(Request):
    model_config = example({"name": "legacy", "spec": {"kind": "column", "column": "category"}})

    name: Label
    spec: Annotated[RuleSpec, TO_JSON]
    price: Price | None = Field(None, description="Left out: 0.1 if it is remote, or else free.")


class RuleSystemChange(Request):
    model_config = example({"version": "2027-01"})

    spec: Annotated[RuleSpec, TO_JSON] | None = None
    version: Label | None = Field(None, description="A new version voids the old lookups.")
    price: Price | None = None


class RuleSystem(Reply):
    id: int
    name: str
    price: Money
    spec: Annotated[dict[str, Any], FROM_JSON] = Field(description="Without secrets.")


class ModelVersion(Reply):
    version: int
    created_at: datetime
    method: str
    sequence: int = Field(description="It learned from the evidence up to this number.")
    answers: int
    lookups: int
    pinned: bool


class ModelVersions(Reply):
    models: list[ModelVersion] = Field(description="The latest first.")


class ModelPin(Request):
    model_config = example({"version": 1})

    version: Id | None = Field(description="Null follows the latest version again.")


class NewProject(Request):
    model_config = example(
        {"name": "cards", "budget": 500, "classes": [{"name": "groceries"}, {"name": "fuel"}]}
    )

    name: Name
    budget: Price
    classes: list[NewClass] = Field(min_length=2, max_length=1_000)
    rule_systems: list[NewRuleSystem] = Field([], max_length=10)
    options: Annotated[LearningOptions, TO_JSON] = LearningOptions()
    guidelines: Guidelines = ""
    fields: Columns = Field([], description="Further columns that in-house annotators see.")
    buffer: Buffer | None = None
    lease_seconds: LeaseSeconds = 900


class ProjectChange(Request):
    model_config = example({"budget": 1000})

    budget: Price | None = None
    guidelines: Guidelines | None = None
    fields: NewColumns | None = None
    buffer: Buffer | None = None
    lease_seconds: LeaseSeconds | None = None
    encoder: str | None = Field(None, min_length=1, max_length=1_000)
    target_accuracy: float | None = Field(None, gt=0, lt=1)


class ClassList(Reply):
    classes: list[Class]
    guidelines: str = ""

    @field_validator("classes", mode="before")
    @classmethod
    def _without_merged(cls, classes: list[Any]) -> list[Any]:
        return [c for c in classes if not (isinstance(c, dict) and c.get("merged_into"))]


class Project(ClassList):
    name: str
    state: State
    created_at: datetime
    budget: Money
    options: Annotated[LearningOptions, FROM_JSON]
    fields: list[str]
    buffer: int | None
    lease_seconds: int
    rule_systems: list[RuleSystem]
    model: ModelVersion | None = Field(description="The version that predicts.")


class Projects(Reply):
    projects: list[Project]


class AuditOutlook(Reply):
    """The audit's interval if 90% of the labels are right and an answer costs 1."""

    rows: int
    cost: Money
    low: float
    high: float


class CreatedProject(Project):
    audit: AuditOutlook | None

"""Projects, with their classes, rule systems and model versions."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import Field, create_model, model_validator
from pydantic.fields import FieldInfo

from askless.api.base import Id, Label, Name, Price, Reply, Request, example
from askless.domain.findings import Interval
from askless.domain.project_settings import ProjectSettings, flat_fields
from askless.domain.states import ProjectState
from askless.sources.specs import RuleSpec

Description = Annotated[
    str, Field(max_length=2_000, description="What belongs in it, for annotators and models.")
]
ParentName = Annotated[str, Field(max_length=200)]


class NewClass(Request):
    model_config = example({"name": "groceries", "description": "Supermarkets and food shops"})

    name: Label
    description: Description = ""
    parent: ParentName | None = Field(
        None, description="Left out: what a name like `Food > Groceries` says. Empty: none."
    )


class ClassChange(Request):
    model_config = example({"name": "food"})

    name: Label | None = None
    description: Description | None = None
    parent: ParentName | None = Field(None, description="Empty: none.")


class ClassMerge(Request):
    model_config = example({"into": 1})

    into: Id


class Class(Reply):
    id: int
    name: str
    description: str
    parent: str | None = None


class NewRuleSystem(Request):
    model_config = example({"name": "legacy", "spec": {"kind": "column", "column": "category"}})

    name: Label
    spec: RuleSpec
    price: Price | None = Field(
        None, description="Left out: 0.01 for a language model, 0.1 if it is remote, or else free."
    )


class RuleSystemChange(Request):
    model_config = example({"version": "2027-01"})

    spec: RuleSpec | None = None
    version: Label | None = Field(None, description="A new version voids the old lookups.")
    monthly_cap: int | None = Field(
        None, ge=0, le=10**9, description="Priced lookups for predictions in a month."
    )
    price: Price | None = None


class RuleSystem(Reply):
    id: int
    name: str
    price: float
    spec: dict[str, Any] = Field(description="Without secrets.")


class ModelVersion(Reply):
    version: int
    created_at: datetime
    method: str
    sequence: int = Field(description="It learned from the evidence up to this number.")
    answers: int
    lookups: int
    pinned: bool


class MeasuredVersion(ModelVersion):
    accuracy: Interval | None = Field(description="By the audit, when it was last measured.")
    audit_answers: int = Field(description="How many the audit had then.")


class ModelVersions(Reply):
    models: list[MeasuredVersion] = Field(description="The latest first.")


class ModelPin(Request):
    model_config = example({"version": 1})

    version: Id | None = Field(description="Null follows the latest version again.")


class NewProject(Request, ProjectSettings):
    model_config = example(
        {"name": "cards", "budget": 500, "classes": [{"name": "groceries"}, {"name": "fuel"}]}
    )

    name: Name
    budget: Price
    classes: list[NewClass] = Field(min_length=2, max_length=1_000)
    rule_systems: list[NewRuleSystem] = Field([], max_length=10)


def _optional(field: FieldInfo) -> Any:
    return field.rebuild_annotation() | None, Field(None, description=field.description)


_changeable = flat_fields(ProjectSettings, changeable=True)
_SettingsChange: Any = create_model(
    "SettingsChange", __base__=Request, **{n: _optional(field) for n, field in _changeable.items()}
)


class ProjectChange(_SettingsChange):
    model_config = example({"budget": 1000})

    budget: Price | None = Field(None, description="The new total, or that of each month.")
    per: Literal["month"] | None = Field(None, description="The budget renews this often.")

    @model_validator(mode="after")
    def _period_needs_budget(self) -> Self:
        if self.per and self.budget is None:
            raise ValueError("Say which budget is to renew each month.")
        return self


class ClassList(Reply):
    classes: list[Class]
    guidelines: str = ""


class Project(Reply, ProjectSettings):
    name: str
    state: ProjectState
    created_at: datetime
    budget: float
    classes: list[Class]
    rule_systems: list[RuleSystem]
    model: ModelVersion | None = Field(description="The version that predicts.")


class Projects(Reply):
    projects: list[Project]


class AuditOutlook(Reply):
    """The audit's interval if 90% of the labels are right and an answer costs 1."""

    rows: int
    cost: float
    low: float
    high: float


class CreatedProject(Project):
    audit: AuditOutlook | None

"""Starting a project from another."""

from typing import Any

from pydantic import Field, field_validator

from askless.api.base import Name, Price, Reply, Request, example
from askless.api.files import Job
from askless.api.projects import CreatedProject, NewClass, NewRuleSystem
from askless.domain.project_settings import ProjectSettings, flat_fields


class ProjectCopy(Request):
    model_config = example({"name": "cards-2028", "budget": 500})

    name: Name
    budget: Price
    classes: list[NewClass] | None = Field(
        None, min_length=2, max_length=1_000, description="Left out: the other project's."
    )
    rule_systems: list[NewRuleSystem] = Field(
        [], max_length=10, description="Further ones. One replaces that of the same name."
    )
    settings: dict[str, Any] = Field(
        {}, description="Those that are to differ, such as `audit` or `guidelines`."
    )

    @field_validator("settings")
    @classmethod
    def _known(cls, settings: dict[str, Any]) -> dict[str, Any]:
        for name in settings.keys() - flat_fields(ProjectSettings):
            raise ValueError(f"there is no setting {name!r}")
        return settings


class CopiedProject(CreatedProject):
    job: Job = Field(description="It brings the answers. Its result is a `Carried`.")


class Carried(Reply):
    """What became of the other project's answered items."""

    trusted: int = Field(description="They are never asked about again.")
    doubted: int = Field(description="Their answers count as imported labels.")
    left_behind: int = Field(description="Their answers disagree, or their class is gone.")
    erased_accounts: int = Field(description="Its imports leave them out; the new one's do not.")


class Relatives(Reply):
    projects: list[str] = Field(description="An erasure in this project does not reach them.")

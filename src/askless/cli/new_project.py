"""From the command line's files and flags to a new project."""

from pathlib import Path

from pydantic import Field

from askless.api.base import Price
from askless.api.projects import NewClass, NewProject, NewRuleSystem
from askless.domain.project_settings import ProjectSettings
from askless.errors import InvalidInputError
from askless.sources.specs import parse_rule_spec


class ProjectFlags(ProjectSettings):
    classes: Path = Field(description="The classes, one a line or a table with descriptions.")
    budget: Price = Field(description="All that may be spent; an answer costs 1 by default.")
    rules: list[str] = Field(
        [], description="column:NAME, a keyword table, a URL or a settings file."
    )
    rule_price: list[Price] = Field(
        [], description="A lookup's price: once for all --rules, or once for each."
    )

    def new_project(self, name: str) -> NewProject:
        return NewProject(
            **{setting: getattr(self, setting) for setting in ProjectSettings.model_fields},
            name=name,
            budget=self.budget,
            classes=new_classes(self.classes),
            rule_systems=new_rule_systems(self.rules, self.rule_price),
        )


def new_classes(path: Path) -> list[NewClass]:
    from askless.files.lists import read_classes

    return [
        NewClass(name=info.name, description=info.description, parent=info.parent or "")
        for info in read_classes(path)
    ]


def new_rule_systems(specs: list[str], prices: list[float]) -> list[NewRuleSystem]:
    if len(prices) not in (0, 1, len(specs)):
        raise InvalidInputError("Give --rule-price once, or once for each --rules.")
    systems: list[NewRuleSystem] = []
    for position, text in enumerate(specs):
        name, spec = parse_rule_spec(text)
        if any(earlier.spec == spec for earlier in systems):
            raise InvalidInputError(f"The rule system {name!r} is given twice.")
        if any(earlier.name == name for earlier in systems):
            name = f"{name} ({position + 1})"
        price = prices[position % len(prices)] if prices else None
        systems.append(NewRuleSystem(name=name, spec=spec, price=price))
    return systems

"""From the command line's files and flags to a new project."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, Field

from askless.api.base import Price
from askless.api.carrying import ProjectCopy
from askless.api.projects import CreatedProject, NewClass, NewProject, NewRuleSystem
from askless.cli.output import progress, say
from askless.domain.project_settings import ProjectSettings, flat_fields
from askless.errors import InvalidInputError
from askless.sources.spec_files import parse_rule_spec

if TYPE_CHECKING:
    from askless.client import Client


class ProjectFlags(ProjectSettings):
    classes: Path = Field(
        description="The classes, one a line or a table with descriptions and parents."
    )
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


class CreateFlags(ProjectFlags):
    classes: Path | None = Field(  # type: ignore[assignment]
        None, description=ProjectFlags.model_fields["classes"].description
    )
    origin: str | None = Field(
        None, description="Start from this project's classes, rule systems, settings and answers."
    )

    def create(self, admin: "Client", name: str) -> CreatedProject:
        if self.origin is None:
            if self.classes is None:
                raise InvalidInputError("Give the classes with --classes FILE, or --from PROJECT.")
            return admin.create_project(self.new_project(name))
        with progress("Copying the answers"):
            created, carried = admin.project(self.origin).copy(self._copy(name))
        say(f"{carried.trusted:,} answers from {self.origin!r} will not be asked again.")
        if carried.doubted:
            say(f"{carried.doubted:,} more were in doubt there, and count as imported labels.")
        if carried.left_behind:
            say(f"{carried.left_behind:,} were left behind: they disagree, or their class is gone.")
        if carried.erased_accounts:
            say(
                f"{self.origin!r} leaves {carried.erased_accounts:,} erased accounts out of its "
                "imports. The new project does not know them: import no file that holds them."
            )
        return created

    def _copy(self, name: str) -> ProjectCopy:
        given = _given(self)
        return ProjectCopy(
            name=name,
            budget=self.budget,
            classes=self.classes and new_classes(self.classes),
            rule_systems=new_rule_systems(self.rules, self.rule_price),
            settings={key: given[key] for key in given.keys() & flat_fields(ProjectSettings)},
        )


def _given(model: BaseModel) -> dict[str, Any]:
    """The flat values that were set, and not left to their defaults."""
    values: dict[str, Any] = {}
    for name in model.model_fields_set:
        value = getattr(model, name)
        values |= _given(value) if isinstance(value, BaseModel) else {name: value}
    return values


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

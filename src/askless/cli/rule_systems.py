"""`askless rules`."""

from typing import Annotated

from typer import Option, Typer

from askless.cli.flags import Project, id_of, project_client
from askless.cli.output import say
from askless.domain.money import money

commands = Typer(name="rules", help="Add, change and remove rule systems.", no_args_is_help=True)


@commands.command("add")
def add_rules(project: Project, spec: str, price: float | None = None) -> None:
    """Attach a rule system: column:NAME, a keyword table, a URL or a settings file."""
    from askless.cli.new_project import new_rule_systems

    (new,) = new_rule_systems([spec], [] if price is None else [price])
    added = project_client(project).add_rule_system(new)
    say(f"Added {added.name!r} at {money(added.price)} a lookup.")


@commands.command("change")
def change_rules(
    project: Project,
    name: str,
    spec: Annotated[str | None, Option(help="Its new table, URL or settings file.")] = None,
    version: Annotated[str | None, Option(help="A new one voids the old lookups.")] = None,
    price: float | None = None,
) -> None:
    """Change a rule system, or declare a new version of it."""
    from askless.api.projects import RuleSystemChange
    from askless.sources.specs import parse_rule_spec

    own = project_client(project)
    new_spec = parse_rule_spec(spec)[1] if spec else None
    change = RuleSystemChange(spec=new_spec, version=version, price=price)
    own.change_rule_system(id_of(name, own.get().rule_systems, "rule system"), change)
    say(f"Changed {name!r}.")


@commands.command("remove")
def remove_rules(project: Project, name: str) -> None:
    """Stop using a rule system. The ledger keeps its charges."""
    own = project_client(project)
    own.remove_rule_system(id_of(name, own.get().rule_systems, "rule system"))
    say(f"Removed {name!r}.")

"""`askless rules`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from askless.cli.flags import Project, id_of, project_client
from askless.cli.output import say
from askless.domain.money import money

if TYPE_CHECKING:
    from askless.api.status import RuleSystemStatus

LookupPrice = Annotated[float | None, Option(help="What one lookup costs.")]
MonthlyCap = Annotated[
    int | None, Option(min=0, help="Priced lookups for predictions in a month; 10,000 at first.")
]

commands = Typer(name="rules", help="Add, change and remove rule systems.", no_args_is_help=True)


@commands.command("add")
def add_rules(
    project: Project, spec: str, price: LookupPrice = None, monthly_cap: MonthlyCap = None
) -> None:
    """Attach a source: column:NAME, a keyword table, a URL, or a settings file as for a model."""
    from askless.cli.new_project import new_rule_systems
    from askless.sources.specs import with_monthly_cap

    (new,) = new_rule_systems([spec], [] if price is None else [price])
    if monthly_cap is not None:
        new = new.model_copy(update={"spec": with_monthly_cap(new.spec, monthly_cap)})
    added = project_client(project).add_rule_system(new)
    say(f"Added {added.name!r} at {money(added.price)} a lookup.")
    if added.spec.get("in_house") is False:
        say("It is outside the bank, and gets only what a vendor would.")


@commands.command("change")
def change_rules(
    project: Project,
    name: str,
    spec: Annotated[str | None, Option(help="Its new table, URL or settings file.")] = None,
    version: Annotated[str | None, Option(help="A new one voids the old lookups.")] = None,
    price: LookupPrice = None,
    monthly_cap: MonthlyCap = None,
) -> None:
    """Change a rule system, or declare a new version of it."""
    from askless.api.projects import RuleSystemChange
    from askless.sources.spec_files import parse_rule_spec

    own = project_client(project)
    systems = own.get().rule_systems
    number = id_of(name, systems, "rule system")
    new_spec = parse_rule_spec(spec)[1] if spec else None
    keeps_cap = new_spec and new_spec.is_remote and "monthly_cap" not in new_spec.model_fields_set
    if keeps_cap and monthly_cap is None:  # A new address must not lift a cap unnoticed.
        monthly_cap = next(one.spec.get("monthly_cap") for one in systems if one.id == number)
    change = RuleSystemChange(spec=new_spec, version=version, price=price, monthly_cap=monthly_cap)
    own.change_rule_system(number, change)
    say(f"Changed {name!r}.")


@commands.command("remove")
def remove_rules(project: Project, name: str) -> None:
    """Stop using a rule system. The ledger keeps its charges."""
    own = project_client(project)
    own.remove_rule_system(id_of(name, own.get().rule_systems, "rule system"))
    say(f"Removed {name!r}.")


def describe_usage(rules: "RuleSystemStatus") -> Iterator[str]:
    """Lines for the status."""
    if rules.live_lookups or rules.monthly_cap is not None:
        month = f"{rules.live_lookups_this_month:,}"
        month += "" if rules.monthly_cap is None else f" of {rules.monthly_cap:,}"
        yield (
            f"{rules.name}: {rules.live_lookups:,} lookups for predictions, outside the budget; "
            f"{month} this month."
        )
    if rules.input_tokens or rules.output_tokens:
        yield f"{rules.name}: {rules.input_tokens:,} tokens in, {rules.output_tokens:,} out."

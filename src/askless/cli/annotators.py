"""`askless annotator`."""

from typing import Annotated

from typer import Option, Typer

from askless.cli.flags import AsJson, Project, project_client, set_only
from askless.cli.output import say
from askless.domain.money import money

commands = Typer(name="annotator", help="Add and change annotators.", no_args_is_help=True)

Fields = Annotated[list[str] | None, Option(help="A further field that this annotator sees.")]
OpenLeases = Annotated[int | None, Option(help="Tasks that it may hold at once. At first, 256.")]


@commands.command("add")
def add_annotator(
    project: Project,
    name: str,
    price: Annotated[float, Option(help="What one answer costs.")] = 1,
    expert: Annotated[bool, Option("--expert", help="The reference for all others.")] = False,
    external: Annotated[bool, Option("--external", help="A vendor: sees masked texts.")] = False,
    show_all_texts: Annotated[
        bool, Option("--show-all-texts", help="A vendor may see texts that few holders share.")
    ] = False,
    field: Fields = None,
    max_open_leases: OpenLeases = None,
    as_json: AsJson = False,
) -> None:
    """Add an annotator, and print its key once."""
    from askless.api.people import NewAnnotator

    new = NewAnnotator(
        name=name,
        price=price,
        expert=expert,
        external=external,
        show_all_texts=show_all_texts,
        **set_only(fields=field, max_open_leases=max_open_leases),
    )
    added = project_client(project).add_annotator(new)
    if as_json:
        print(added.model_dump_json())
        return
    say(f"Added {added.name!r} at {money(added.price)} an answer.")
    if added.shareable is not None:
        say(f"It may see {added.shareable:.1%} of the pool, masked; the rest stays in-house.")
    say(f"key: {added.key}")
    say(f"The key is shown only now. `askless key link {added.key_id}` invites it to the pages.")


@commands.command("change")
def change_annotator(
    project: Project,
    name: str,
    price: float | None = None,
    expert: bool | None = None,
    active: bool | None = None,
    field: Fields = None,
    max_open_leases: OpenLeases = None,
) -> None:
    """Change an annotator, or switch it off with --no-active."""
    from askless.api.people import AnnotatorChange

    change = AnnotatorChange(
        price=price, expert=expert, active=active, fields=field, max_open_leases=max_open_leases
    )
    say(f"Changed {project_client(project).change_annotator(name, change).name!r}.")

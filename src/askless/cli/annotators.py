"""`askless annotator`."""

from typing import TYPE_CHECKING

from typer import Typer

from askless.cli.flags import AsJson, Project, project_client, with_models
from askless.cli.output import say
from askless.domain.money import money

if TYPE_CHECKING:
    from askless.api.people import AnnotatorChange, NewAnnotator

commands = Typer(name="annotator", help="Add, change and remove annotators.", no_args_is_help=True)


@with_models(commands, "add")
def add_annotator(project: Project, new: "NewAnnotator", as_json: AsJson = False) -> None:
    """Add an annotator, and print its key once."""
    added = project_client(project).add_annotator(new)
    if as_json:
        print(added.model_dump_json())
        return
    say(f"Added {added.name!r} at {money(added.price)} an answer.")
    if added.advice:
        say(added.advice)
    say(f"key: {added.key}")
    say(f"The key is shown only now. `askless key link {added.key_id}` invites it to the pages.")


@with_models(commands, "change")
def change_annotator(project: Project, name: str, change: "AnnotatorChange") -> None:
    """Change an annotator, or switch it off with --no-active."""
    say(f"Changed {project_client(project).change_annotator(name, change).name!r}.")


@commands.command("remove")
def remove_annotator(project: Project, name: str) -> None:
    """End an annotator's keys, links and sessions. Its answers and ledger lines stay."""
    project_client(project).remove_annotator(name)
    say(f"Removed {name!r}. Adding the name again brings it back.")


@commands.command("revoke-links")
def revoke_links(project: Project, name: str) -> None:
    """End an annotator's links, and sign its browsers out."""
    project_client(project).revoke_links(name)
    say(f"{name!r} is signed out, and needs a new link.")

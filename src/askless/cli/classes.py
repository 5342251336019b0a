"""`askless class`."""

from typing import TYPE_CHECKING

from typer import Typer

from askless.cli.flags import Project, id_of, project_client, with_models
from askless.cli.output import say, table

if TYPE_CHECKING:
    from askless.api.projects import NewClass

commands = Typer(name="class", help="Add, rename and merge classes.", no_args_is_help=True)


@commands.command("list")
def list_classes(project: Project) -> None:
    """List the classes."""
    known = project_client(project).get().classes
    table(["class", "description"], ((one.name, one.description) for one in known))


@with_models(commands, "add")
def add_class(project: Project, new: "NewClass") -> None:
    """Add a class."""
    added = project_client(project).add_class(new)
    say(f"Added {added.name!r}.")


@commands.command("rename")
def rename_class(project: Project, name: str, new_name: str) -> None:
    """Rename a class. Its old name keeps working."""
    from askless.api.projects import ClassChange

    own = project_client(project)
    own.change_class(id_of(name, own.get().classes, "class"), ClassChange(name=new_name))
    say(f"Renamed {name!r} to {new_name!r}.")


@commands.command("merge")
def merge_class(project: Project, name: str, into: str) -> None:
    """Merge a class, with its answers, into another."""
    own = project_client(project)
    known = own.get().classes
    own.merge_class(id_of(name, known, "class"), id_of(into, known, "class"))
    say(f"Merged {name!r} into {into!r}.")

"""`askless class`."""

from typing import TYPE_CHECKING

from typer import Typer

from askless.cli.flags import Project, project_client, with_models
from askless.cli.output import say, table
from askless.domain.classes import ClassInfo, ClassNames, class_key
from askless.errors import NotFoundError

if TYPE_CHECKING:
    from askless.api.projects import NewClass
    from askless.client import ProjectClient

commands = Typer(name="class", help="Add, rename, move and merge classes.", no_args_is_help=True)


@commands.command("list")
def list_classes(project: Project) -> None:
    """List the classes."""
    known = project_client(project).get().classes
    if any(one.parent for one in known):
        rows = ((one.parent or "", one.name, one.description) for one in known)
        table(["parent", "class", "description"], sorted(rows))
    else:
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
    renamed = own.change_class(_id_of(name, own), ClassChange(name=new_name))
    say(f"Renamed {name!r} to {renamed.name!r}.")


@commands.command("move")
def move_class(project: Project, name: str, parent: str) -> None:
    """Put a class under another parent, or with '' under none."""
    from askless.api.projects import ClassChange

    own = project_client(project)
    moved = own.change_class(_id_of(name, own), ClassChange(parent=parent))
    say(f"{moved.name!r} is now under {repr(moved.parent) if moved.parent else 'no parent'}.")


@commands.command("rename-parent")
def rename_parent(project: Project, parent: str, new_name: str) -> None:
    """Move all of a parent's classes under another name."""
    from askless.api.projects import ClassChange

    own = project_client(project)
    below = [c for c in own.get().classes if c.parent and class_key(c.parent) == class_key(parent)]
    if not below:
        raise NotFoundError(f"No class has the parent {parent!r}.")
    for one in below:
        own.change_class(one.id, ClassChange(parent=new_name))
    say(f"Moved {len(below):,} classes from {parent!r} to {new_name!r}.")


@commands.command("merge")
def merge_class(project: Project, name: str, into: str) -> None:
    """Merge a class, with its answers, into another."""
    own = project_client(project)
    own.merge_class(_id_of(name, own), _id_of(into, own))
    say(f"Merged {name!r} into {into!r}.")


def _id_of(name: str, project: "ProjectClient") -> int:
    known = (ClassInfo(one.id, one.name, parent=one.parent) for one in project.get().classes)
    if (found := ClassNames.of(known).ids.get(class_key(name))) is None:
        raise NotFoundError(f"The project has no class {name!r}.")
    return found

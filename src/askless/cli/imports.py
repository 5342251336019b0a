"""`askless imports`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Typer, confirm

from askless.cli.flags import Project, Sure, project_client, with_models
from askless.cli.output import progress, say, say_read, table

if TYPE_CHECKING:
    from askless.api.status import ImportStatus
    from askless.files.options import ReadOptions

commands = Typer(
    name="imports", help="List and remove imports, or read one again.", no_args_is_help=True
)
ImportId = Annotated[int, Argument(metavar="ID", help="From `askless imports list`.")]
_KEPT = "removed; other files hold these rows too"


@commands.command("list")
def list_imports(project: Project) -> None:
    """List the imports, with their ids."""
    rows = (
        (
            one.id,
            one.name,
            f"{one.items:,}",
            f"{one.created_at:%Y-%m-%d %H:%M}",
            _KEPT if one.removed else _contents(one),
        )
        for one in project_client(project).imports()
    )
    table(["id", "file", "items", "imported (UTC)", ""], rows)


def _contents(one: "ImportStatus") -> str:
    counts = {"pushes": one.pushes, "trusted labels": one.answers}
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


@commands.command("pushes")
def list_pushes(project: Project, import_id: ImportId) -> None:
    """List the pushes that were packed into an import. Each can be removed by its id."""
    rows = (
        (one.id, f"{one.items:,}", f"{one.created_at:%Y-%m-%d %H:%M:%S}")
        for one in project_client(project).pushes(import_id)
    )
    table(["id", "items", "pushed (UTC)"], rows)


@commands.command("remove")
def remove_import(project: Project, import_id: ImportId, yes: Sure = False) -> None:
    """Take an import back. Rows that another imported file also held stay, with their answers."""
    if not yes:
        confirm("Remove this import's rows, and the answers about them, for good?", abort=True)
    own = project_client(project)
    before = own.status().items
    with progress("Removing"):
        own.remove_import(import_id)
    say(f"Removed the import. The project had {before:,} items, and has {own.status().items:,}.")


@with_models(commands, "reread")
def reread_import(project: Project, import_id: ImportId, reading: "ReadOptions") -> None:
    """Read an import's rows again with other columns, keeping the answers about them."""
    with progress("Reading"):
        file = project_client(project).reread_import(import_id, reading)
    say_read(file.name, file)

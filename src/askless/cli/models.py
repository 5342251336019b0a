"""`askless model`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option, Typer

from askless.cli.flags import Project, project_client
from askless.cli.output import progress, say, table

if TYPE_CHECKING:
    from askless.api.projects import MeasuredVersion

commands = Typer(
    name="model",
    help="List, compare, pin, roll back and export model versions.",
    no_args_is_help=True,
)


@commands.command("list")
def list_models(project: Project) -> None:
    """List the versions that are kept."""
    _say_models(project_client(project).models())


@commands.command("pin")
def pin_model(project: Project, version: int) -> None:
    """Predict and export with this version, whatever is learned later."""
    _say_models(project_client(project).pin_model(version))


@commands.command("unpin")
def unpin_model(project: Project) -> None:
    """Follow the latest version again."""
    _say_models(project_client(project).pin_model(None))


@commands.command("rollback")
def roll_back_model(project: Project) -> None:
    """Return to the version that was pinned before."""
    _say_models(project_client(project).roll_back_model())


@commands.command("compare")
def compare_models(project: Project, versions: list[int]) -> None:
    """Measure these versions by the same audit."""
    own = project_client(project)
    with progress("Measuring"):
        for version in versions:
            own.measure_model(version)
    _say_models([model for model in own.models() if model.version in versions])


@commands.command("export")
def export_model(
    project: Project,
    folder: Path,
    version: Annotated[int | None, Option(help="Default: the one that predicts.")] = None,
) -> None:
    """Write a model folder that works offline."""
    with progress("Exporting the model"):
        project_client(project).export_model(folder, version)
    say(f"Wrote {folder}.")


def _say_models(versions: "list[MeasuredVersion]") -> None:
    rows = (
        (
            v.version,
            f"{v.created_at:%Y-%m-%d %H:%M}",
            v.answers,
            v.lookups,
            v.accuracy and f"{v.accuracy.low:.1%} to {v.accuracy.high:.1%}",
            v.accuracy and v.audit_answers,
            "pinned" * v.pinned,
        )
        for v in versions
    )
    table(["version", "made (UTC)", "answers", "lookups", "accuracy", "audit answers", ""], rows)

"""Options that several commands share, and options that follow from a model's fields."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Protocol

from typer import Argument, Option, Typer
from typer.core import TyperCommand
from typer.main import get_command

from askless.domain.classes import class_key
from askless.errors import NotFoundError

if TYPE_CHECKING:
    from askless.client import Client, ProjectClient


Project = Annotated[str, Argument(help="The project's name.", show_default=False)]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]

Sure = Annotated[bool, Option("--yes", help="Do not ask.")]


def client() -> "Client":
    from askless.client import Client

    return Client.from_environment()


def project_client(name: str) -> "ProjectClient":
    return client().project(name)


def is_saved_model(name: str) -> bool:
    """Whether a PROJECT|MODEL_DIR argument names an exported folder or archive."""
    is_archive = name.endswith(".tar") and Path(name).is_file()
    return "/" in name or Path(name, "model.json").exists() or is_archive


def set_only(**values: Any) -> dict[str, Any]:
    """Leave the defaults to the models that own them."""
    return {name: value for name, value in values.items() if value is not None}


class _Named(Protocol):
    id: int
    name: str


def id_of(name: str, known: Sequence[_Named], noun: str) -> int:
    for one in known:
        if class_key(one.name) == class_key(name):
            return one.id
    raise NotFoundError(f"The project has no {noun} {name!r}.")


def with_models(group: Typer, name: str | None = None) -> Callable[[Callable[..., None]], None]:
    """Add a command whose parameters may be models: each of their fields becomes an option.

    Such an annotation is the quoted name of a model that `spreading` knows. That is imported only
    when the command runs, so that `askless --help` is quick.
    """

    def add(command: Callable[..., None]) -> None:
        class Deferred(TyperCommand):
            def make_context(self, *arguments: Any, **options: Any) -> Any:
                from askless.cli.spreading import spread

                alone = Typer(add_completion=False, rich_markup_mode=None)
                alone.command(self.name)(spread(command))
                return get_command(alone).make_context(*arguments, **options)

        own_name = name or command.__name__.replace("_", "-")
        group.command(own_name, cls=Deferred, help=command.__doc__)(lambda: None)

    return add

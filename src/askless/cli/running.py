"""Commands that run services."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option, Typer

from askless.cli.flags import with_models
from askless.cli.output import say
from askless.errors import InvalidInputError

if TYPE_CHECKING:
    from askless.cli.new_project import ProjectFlags
    from askless.client import Client
    from askless.files.options import ReadOptions
    from askless.runtime.settings import Settings

commands = Typer()

Data = Annotated[Path | None, Option(help="Where everything is kept. Default: ~/.askless.")]
Port = Annotated[int | None, Option(help="Default: 8000; 0 takes any free port.")]


@commands.command()
def demo(
    out: Annotated[Path, Option(help="The folder for its files.")] = Path("demo-output"),
    budget: Annotated[float, Option(min=10, help="For both months together.")] = 400,
    rows: Annotated[int, Option(min=100, help="In both months together.")] = 9_000,
    seed: Annotated[int, Option(min=0, help="Seeds every draw.")] = 0,
) -> None:
    """Label two months of made-up transactions, with a simulated annotator."""
    from tempfile import TemporaryDirectory

    from askless.cli.demo import run_demo
    from askless.runtime.embedded import embedded_system
    from askless.runtime.processes import leave

    with TemporaryDirectory() as data:
        settings = _laptop_settings(data=data, port=0, host="127.0.0.1", encoder="none")
        scratch = settings.model_copy(update={"database_url": None, "storage_url": None})
        with embedded_system(scratch) as connection:
            run_demo(connection, out, budget, rows, seed)
    leave()


@commands.command()
def sample(
    folder: Annotated[Path, Argument(help="A new or empty folder.")],
    rows: Annotated[int, Option(min=10, help="In each month.")] = 1_000,
) -> None:
    """Write a made-up bank's exports, classes and rules, to try askless on."""
    from askless.synthetic import generate, write_bank

    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InvalidInputError(f"{folder} is not empty. Name a new folder.")
    january, february, checked = (
        generate(rows, seed=seed, month=month, codes=True) for seed, month in enumerate((1, 2, 2))
    )
    write_bank(folder, {"january.csv": january, "february.csv": february})
    checked.drop("rule").write_csv(folder / "checked.csv", float_precision=2)
    say(f"Wrote january.csv, february.csv, checked.csv, classes.csv and rules.csv to {folder}.")


@with_models(commands)
def label(
    file: Annotated[Path, Argument(help="The transactions.")],
    flags: "ProjectFlags",
    reading: "ReadOptions",
    project: Annotated[str | None, Option(help="Default: the file's name.")] = None,
    data: Data = None,
    port: Port = None,
) -> None:
    """Start everything, and label a file in the browser. Run it again to resume."""
    from askless.cli.one_step import name_for, set_up
    from askless.client import Client
    from askless.runtime.embedded import embedded_system
    from askless.runtime.processes import leave, stop_signal

    new = flags.new_project(project or name_for(file))
    with embedded_system(_laptop_settings(data=data, port=port)) as connection:
        admin = Client(connection.url, connection.key)
        link = set_up(admin, new, file, reading)
        stop = stop_signal()
        say(f"Label here: {link}")
        _say_ready(admin, connection.url)
        stop.wait()
    leave()


@commands.command()
def up(
    data: Data = None,
    port: Port = None,
    host: Annotated[str | None, Option(help="Default: 127.0.0.1, this machine alone.")] = None,
    encoder: Annotated[str | None, Option(help="A model's name, a folder, auto or none.")] = None,
) -> None:
    """Run all six services on this machine, until Ctrl-C."""
    from askless.client import Client
    from askless.runtime.embedded import embedded_system
    from askless.runtime.processes import leave, stop_signal

    stop = stop_signal()
    settings = _laptop_settings(data=data, port=port, host=host, encoder=encoder)
    with embedded_system(settings) as connection:
        _say_ready(Client(connection.url, connection.key), connection.url)
        if data:
            say(f"For other commands: export ASKLESS_DATA={settings.data_folder}")
        stop.wait()
    leave()


def _laptop_settings(**overrides: Any) -> "Settings":
    """The terminal is for people, so only warnings are logged unless more is asked for."""
    from askless.runtime.logs import configure_logging
    from askless.runtime.settings import load_settings

    settings = load_settings(**overrides)
    configure_logging(settings.log_level if "log_level" in settings.model_fields_set else "WARNING")
    return settings


def _say_ready(admin: "Client", url: str) -> None:
    say(f"askless is running at {url}; Ctrl-C stops it.")
    say(f"Sign in: {admin.sign_in_link(admin.own_key().id).url}")

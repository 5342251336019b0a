"""The command line. Each command imports what it needs, so that `--help` is quick."""

import sys
from importlib import import_module

import typer

from askless.cli.output import complain
from askless.errors import AsklessError, describe_invalid
from askless.tuning import tune_libraries

app = typer.Typer(
    help="Label bank transactions for less: ask people only where rules and model fall short.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
_MODULES = (
    "running campaign files predicting evaluating simulating operating annotators classes "
    "rule_systems models keys imports items erasure"
)
for name in _MODULES.split():
    app.add_typer(import_module(f"askless.cli.{name}").commands)


def main() -> None:
    tune_libraries()
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        app()
    except (AsklessError, OSError, ValueError) as error:
        complain(_describe(error))
        sys.exit(1)


def _describe(error: Exception) -> str:
    from pydantic import ValidationError

    if isinstance(error, ValidationError):
        return describe_invalid(error.errors())
    if isinstance(error, OSError) and error.strerror:
        return f"{error.strerror}: {error.filename}" if error.filename else error.strerror
    if isinstance(error, AsklessError):
        return str(error)
    raise error

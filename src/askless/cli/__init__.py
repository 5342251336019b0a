"""The command line. Each command imports what it needs, so that `--help` is quick."""

import sys

import typer

from askless.cli import (
    annotators,
    campaign,
    classes,
    erasure,
    files,
    imports,
    keys,
    models,
    operating,
    rule_systems,
    running,
    simulating,
)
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
_NOUNS = (annotators, classes, rule_systems, models, keys, imports, erasure)
for module in (running, campaign, files, simulating, operating, *_NOUNS):
    app.add_typer(module.commands)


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

"""Write docs/commands.md from the command line's code. With --check, fail if it is stale."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.main import get_command

from askless.cli import app
from askless.cli.new_project import ProjectFlags
from askless.domain.project_settings import flat_fields
from askless.files.options import ReadOptions

PAGE = Path(__file__).resolve().parent.parent / "docs" / "commands.md"
# Sets of options that several commands take whole. The page gives each set once.
SHARED = {
    "Options for a new project": flat_fields(ProjectFlags).keys(),
    "Options for reading a file": flat_fields(ReadOptions).keys(),
}
HEAD = ("| Argument or option | Meaning |", "| --- | --- |")
INTRODUCTION = """# Commands

This page lists every command and option, as `askless COMMAND --help` does. It is
written from the code by `python scripts/commands.py`. The [tutorial](tutorial.md) shows the usual
commands in order, and the [glossary](glossary.md) explains the words.

A command that works on a project finds a local `askless up` through `ASKLESS_DATA`, and a remote
askless through `ASKLESS_URL` and `ASKLESS_KEY`.
"""


def commands(command: Any, name: str) -> Iterator[Any]:
    """A context for each command below a group. Some only learn their options when they get one."""
    if not hasattr(command, "commands"):
        yield command.make_context(name, [], resilient_parsing=True)
        return
    for word, inner in command.commands.items():
        if not inner.hidden:
            yield from commands(inner, f"{name} {word}")


def page() -> str:
    contexts = list(commands(get_command(app), "askless"))
    index = (
        f"| {link(one.info_name, f'`{one.info_name}`')} | {prose(summary(one.command))} |"
        for one in contexts
    )
    parts = [INTRODUCTION, lines("| Command | What it does |", "| --- | --- |", *index)]
    shared: dict[str, list[str]] = {}
    for context in contexts:
        name, command = context.info_name, context.command
        usage = " ".join([name, *command.collect_usage_pieces(context)])
        parts += [f"## {name}\n", f"{prose(command.help)}\n", f"```\n{usage}\n```\n"]
        rows = {p.name: row(p, context) for p in command.params if needs_a_row(p)}
        taken = [title for title, names in SHARED.items() if names <= rows.keys()]
        for title in taken:
            shared[title] = [rows.pop(option) for option in SHARED[title]]
        if rows:
            parts.append(lines(*HEAD, *rows.values()))
        if taken:
            sets = " and the ".join(link(title, title.lower()) for title in taken)
            parts.append(f"It takes the {sets}.\n")
    for title, table in shared.items():
        parts += [f"## {title}\n", lines(*HEAD, *table)]
    return "\n".join(parts)


def needs_a_row(parameter: Any) -> bool:
    """The usage line says all there is to say about most arguments."""
    if parameter.param_type_name == "argument":
        return bool(parameter.help) and parameter.name != "project"
    return not parameter.hidden


def row(parameter: Any, context: Any) -> str:
    written, about = (text.replace("|", r"\|") for text in parameter.get_help_record(context))
    return f"| `{written}` | {prose(about)} |"


def summary(command: Any) -> str:
    return re.split(r"(?<=\.)\s", command.help.strip())[0]


def prose(text: str) -> str:
    return " ".join(text.split()).replace("<", "&lt;")


def link(heading: str, text: str) -> str:
    return f"[{text}](#{heading.lower().replace(' ', '-')})"


def lines(*given: str) -> str:
    return "\n".join(given) + "\n"


if __name__ == "__main__":
    if "--check" not in sys.argv[1:]:
        PAGE.write_text(page(), encoding="utf-8")
    elif not PAGE.exists() or PAGE.read_text(encoding="utf-8") != page():
        sys.exit("docs/commands.md is stale: run `python scripts/commands.py`.")

"""Printing. Users' text stays text: no markup, and no control characters."""

import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from askless.files.options import ReadSummary

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def say(text: str = "") -> None:
    print(_CONTROL.sub(" ", text), flush=True)


def complain(text: str) -> None:
    print(f"Error: {_CONTROL.sub(' ', text)}", file=sys.stderr)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    from rich.console import Console
    from rich.table import Table

    drawn = Table(*header, box=None, pad_edge=False)
    for row in rows:
        cells = ("" if cell is None else str(cell).replace("\n", " ") for cell in row)
        drawn.add_row(*(_CONTROL.sub(" ", cell) for cell in cells))
    # Wide enough that no id or name is cut short or broken.
    Console(markup=False, emoji=False, highlight=False, width=10_000).print(drawn)


class Update(Protocol):
    def __call__(self, doing: str, done: float = 0, total: float | None = None) -> None: ...


@contextmanager
def progress(doing: str) -> Iterator[Update]:
    """A bar on the terminal, which pulses while the total is unknown. It leaves nothing behind."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    with bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeElapsedColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        refresh_per_second=4,
    ) as display:
        task = display.add_task(doing, total=None)

        def update(doing: str, done: float = 0, total: float | None = None) -> None:
            display.tasks[0].total = total
            display.update(task, description=doing, completed=done)

        yield update


def say_read(name: str, summary: "ReadSummary") -> None:
    encoding = f", {summary.encoding}" if summary.encoding else ""
    say(f"{name} ({summary.format}{encoding}): {summary.taken:,} rows taken")
    for role, columns in summary.used.items():
        say(f"  {role}: {' + '.join(columns)}")
    for note in summary.notes:
        say(f"  {note}")
    if summary.feature_candidates:
        say(f"  --feature could also learn from: {', '.join(summary.feature_candidates)}")
    if summary.left_out_total:
        pending = f", {summary.pending:,} of them pending" if summary.pending else ""
        say(f"  {summary.left_out_total:,} rows left out{pending}:")
        for row in summary.left_out:
            say(f"    line {row.line}: {row.reason}")
        if unlisted := summary.left_out_total - len(summary.left_out):
            say(f"    and {unlisted:,} more")

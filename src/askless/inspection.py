"""How a file would be read."""

from pathlib import Path

from askless.api.files import Inspection
from askless.files.options import ReadOptions
from askless.files.transactions import read_transactions


def inspect_file(
    path: Path, options: ReadOptions, *, name: str | None = None, rows: int | None = None
) -> Inspection:
    read = read_transactions(path, options, name=name)
    shown = read.items.slice(0, rows).select("text", "amount", "date", "id", "account", "line")
    return Inspection.model_validate(read.summary.model_dump() | {"rows": shown.to_dicts()})

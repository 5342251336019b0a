"""How a file would be read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import polars as pl

from askless.files.identity import OTHER_CONTENT, first_clash, repeat_keys
from askless.files.options import Inspection, Layout, ReadOptions
from askless.files.transactions import TransactionReader


def inspect_file(
    path: Path,
    options: ReadOptions,
    *,
    name: str | None = None,
    rows: int | None = None,
    layouts: Sequence[Layout] = (),
) -> Inspection:
    """All of the file is checked, but only the rows to show are kept."""
    reader = TransactionReader(path, options, name=name, layouts=layouts)
    shown: list[dict[str, Any]] = []
    keys = []
    for _, items in reader.batches():
        keys.append(repeat_keys(items))
        wanted = items.slice(0, None if rows is None else rows - len(shown))
        shown += wanted.select("text", "amount", "date", "id", "account", "line").to_dicts()
    if keys and (clash := first_clash(pl.concat(keys))):
        raise reader.source.error(f"line {clash[0]} has the same id, {OTHER_CONTENT}", clash[1])
    return Inspection.model_validate(reader.summary().model_dump() | {"rows": shown})

"""How a file would be read."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from askless.files.identity import (
    OTHER_CONTENT,
    has_id_among,
    hashes_seen_twice,
    id_hashes,
    repeated_ids,
)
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
    opened = partial(TransactionReader, path, options, name=name, layouts=layouts)
    reader = opened()
    shown: list[dict[str, Any]] = []
    hashes = pl.Series(dtype=pl.UInt64)
    for _, items in reader.batches():
        hashes.append(id_hashes(items))
        wanted = items.slice(0, None if rows is None else rows - len(shown))
        shown += wanted.select("text", "amount", "date", "id", "account", "line").to_dicts()
    if len(twice := hashes_seen_twice(hashes)):  # Rare enough to be worth a second reading.
        suspects = pl.concat(items.filter(has_id_among(twice)) for _, items in opened().batches())
        repeats = repeated_ids(id_hashes(suspects), suspects.lazy().with_columns(item="line"))
        if len(clashes := repeats.filter("differs")):
            line, first, _ = clashes.row(0)
            raise reader.source.error(f"line {first} has the same id, {OTHER_CONTENT}", line)
    return Inspection.model_validate(reader.summary().model_dump() | {"rows": shown})

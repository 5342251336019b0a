"""Writing aside the rows of a file that a project does not have yet."""

from collections.abc import Sequence
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import polars as pl

from askless.files.options import ImportSummary, ReadOptions
from askless.files.transactions import read_transactions
from askless.learning.groups import with_groups

ITEM_COLUMN = "__askless_item__"


@dataclass(frozen=True)
class EarlierImport:
    items: Path
    digest: str


def stage_import(
    path: Path,
    options: ReadOptions,
    *,
    name: str,
    earlier: Sequence[EarlierImport],
    first_item: int,
    folder: Path,
) -> ImportSummary:
    read = read_transactions(path, options, name=name)
    key = ["id", "text", "amount", "date", "account"]
    items = read.items.with_columns(occurrence=pl.int_range(1, pl.len() + 1).over(key))
    items = items.with_row_index("row")
    for old in earlier:
        known = pl.read_parquet(old.items)
        on = [*key, "occurrence"]
        items = items.join(known, on, "anti", nulls_equal=True, maintain_order="left")
    numbers = pl.int_range(first_item, first_item + items.height, eager=True)
    folder.mkdir(parents=True, exist_ok=True)
    original = read.original[items["row"]].with_columns(numbers.alias(ITEM_COLUMN))
    original.write_parquet(folder / "original.parquet")
    items = with_groups(items.drop("row")).with_columns(item=numbers)
    items.write_parquet(folder / "items.parquet")
    return ImportSummary(
        **read.summary.model_dump(),
        added=items.height,
        known=read.summary.taken - items.height,
        digest=sha256(path.read_bytes()).hexdigest(),
    )

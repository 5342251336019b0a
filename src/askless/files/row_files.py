"""The Parquet files of an import.

Two hold the rows that it added: as they came, and as items. A third, if there is one, lists the
items of earlier imports that its file held too. Trusted labels have a file of their own, and so
have the claims of the pushes in a pack.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from itertools import chain
from pathlib import Path
from queue import Full, Queue

import polars as pl
from polars.io.plugins import register_io_source

from askless.files.tables import ITEM_COLUMN
from askless.files.values import ITEM_SCHEMA

ITEMS_FILE = "items.parquet"
ORIGINAL_FILE = "original.parquet"
KNOWN_FILE = "known.parquet"
ANSWERS_FILE = "answers.parquet"
PUSHES_FILE = "pushes.parquet"
NUMBER_COLUMN = {ITEMS_FILE: "item", ORIGINAL_FILE: ITEM_COLUMN}
STORED_ITEMS = pl.Schema({"item": pl.Int64(), "group": pl.UInt64(), **ITEM_SCHEMA})
KNOWN_ITEMS = pl.Schema({name: STORED_ITEMS[name] for name in ("item", "account", "label")})
ANSWERED_ITEMS = pl.Schema({"item": pl.Int64(), "class_id": pl.Int64()})  # null: cannot tell
PUSHED_ITEMS = pl.Schema(
    {"item": pl.Int64(), "account": pl.String(), "push": pl.Int64(), "created_at": pl.Float64()}
)
ROW_GROUP = 25_000  # Small enough that fetching a few items by number is quick.
FORMAT = {"askless_format": "1"}

Frames = Iterator[pl.DataFrame]


def scan_item_files(paths: Sequence[Path]) -> pl.LazyFrame:
    if not paths:
        return pl.LazyFrame(schema=STORED_ITEMS)
    return pl.scan_parquet(list(paths), glob=False, schema=STORED_ITEMS)


def scan_rows(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


def write_rows(rows: pl.LazyFrame, path: Path, first_item: int | None = None) -> None:
    """Given a first item, the rows are numbered from it."""
    if first_item is not None:
        number = NUMBER_COLUMN[path.name]
        rows = rows.with_row_index(number).with_columns(pl.col(number).cast(pl.Int64) + first_item)
    rows.sink_parquet(path, compression_level=1, row_group_size=ROW_GROUP, metadata=FORMAT)


@contextmanager
def writing_behind(
    path: Path, first_item: int | None, prepare: Callable[[Frames], Frames] = iter
) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Yields a function that takes rows, which another thread prepares, numbers and writes."""
    waiting: Queue[pl.DataFrame | None] = Queue(2)

    def write() -> None:
        frames = prepare(_until_none(waiting))
        if (first := next(frames, None)) is not None:
            rows = register_io_source(lambda *_: chain([first], frames), schema=first.schema)
            write_rows(rows, path, first_item)

    def send(rows: pl.DataFrame | None) -> None:
        while not writer.done():
            with suppress(Full):
                return waiting.put(rows, timeout=0.1)
        return writer.result()

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield send
        finally:
            send(None)
        writer.result()


def _until_none(waiting: "Queue[pl.DataFrame | None]") -> Frames:
    while (rows := waiting.get()) is not None:
        yield rows

"""The two Parquet files of an import, which hold the same rows: as they came, and as items."""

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
NUMBER_COLUMN = {ITEMS_FILE: "item", ORIGINAL_FILE: ITEM_COLUMN}
STORED_ITEMS = pl.Schema({"item": pl.Int64(), "group": pl.UInt64(), **ITEM_SCHEMA})
ROW_GROUP = 25_000  # Small enough that fetching a few items by number is quick.
FORMAT = {"askless_format": "1"}

Frames = Iterator[pl.DataFrame]


def scan_item_files(paths: Sequence[Path]) -> pl.LazyFrame:
    """Earlier releases stored a column more."""
    return pl.scan_parquet(list(paths), glob=False, schema=STORED_ITEMS, extra_columns="ignore")


def write_rows(rows: pl.LazyFrame, path: Path) -> None:
    rows.sink_parquet(path, compression_level=1, row_group_size=ROW_GROUP, metadata=FORMAT)


def write_numbered(rows: pl.LazyFrame, path: Path, first_item: int) -> None:
    number = NUMBER_COLUMN[path.name]
    numbers = pl.col(number).cast(pl.Int64) + first_item
    write_rows(rows.with_row_index(number).with_columns(numbers), path)


@contextmanager
def writing_behind(
    path: Path, first_item: int, prepare: Callable[[Frames], Frames] = iter
) -> Iterator[Callable[[pl.DataFrame], None]]:
    """Yields a function that takes rows, which another thread prepares, numbers and writes."""
    waiting: Queue[pl.DataFrame | None] = Queue(2)

    def write() -> None:
        frames = prepare(_until_none(waiting))
        if (first := next(frames, None)) is not None:
            rows = register_io_source(lambda *_: chain([first], frames), schema=first.schema)
            write_numbered(rows, path, first_item)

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

"""A file's rows on their way into a project: kept on disk, so that their number does not matter."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate, chain
from pathlib import Path

import polars as pl
from polars.io.plugins import register_io_source

from askless.files import identity
from askless.files.tables import ITEM_COLUMN
from askless.files.values import ITEM_SCHEMA
from askless.frames import places_of
from askless.learning.groups import with_groups

ITEMS_FILE = "items.parquet"
ORIGINAL_FILE = "original.parquet"
ROW_GROUP = 25_000  # Small enough that fetching a few items by number is quick.
FORMAT = {"askless_format": "1"}
_PARTS_AT_ONCE = 8
_STORED = ("group", "id", "text", "amount", "date", "account", "label", "occurrence", "line")


class Staged:
    """All of a file's rows, numbered as if each were new. `keys` has a line for each `row`."""

    def __init__(
        self, batches: Iterator[tuple[pl.DataFrame, pl.DataFrame]], first_item: int, folder: Path
    ) -> None:
        self._first_item = first_item
        self._folder = folder
        self._parts: list[Path] = []
        keys, wordings = [], []

        def originals() -> Iterator[pl.DataFrame]:
            for original, items in batches:
                self._parts.append(folder / f"{len(self._parts)}.arrow")
                filled = [c for c in items if c.name not in ("id", "account", "label") or c.count()]
                pl.DataFrame(filled).write_ipc(
                    self._parts[-1], compat_level=pl.CompatLevel.oldest()
                )
                keys.append(items.select(identity.key_columns()))
                # All that a row's group depends on.
                wordings.append(items["text"].hash() ^ items["amount"].sign().hash())
                yield original

        self._write_original(originals())
        self.keys = pl.concat(keys).with_row_index("row")
        self._heights = [part.height for part in keys]
        self._wordings = pl.concat(wordings)

    def items(self) -> pl.LazyFrame:
        parts = (pl.scan_ipc(part, glob=False) for part in self._parts)
        return pl.concat(
            part.match_to_schema(ITEM_SCHEMA, missing_columns="insert") for part in parts
        )

    def lookup(self, rows: pl.Series) -> pl.DataFrame:
        """The `id` and `line` of a few rows, in the file's order."""
        numbered = self.items().select("id", "line").with_row_index("row")
        return numbered.filter(pl.col("row").is_in(rows.implode())).collect(engine="streaming")

    def keep(self, fresh: pl.Series, folder: Path) -> None:
        """Put just these rows into the folder, as items.parquet and original.parquet."""
        original, items = self._folder / "all.parquet", self._folder / ITEMS_FILE
        if not fresh.all():
            rows = pl.scan_parquet(original, glob=False, hive_partitioning=False).drop(ITEM_COLUMN)
            original = self._folder / ORIGINAL_FILE
            self._write(_only(rows, fresh), ITEM_COLUMN, original)
        occurrence = identity.occurrences(self.keys).filter(fresh).alias("occurrence")
        rows = _only(self.items(), fresh).with_columns(self._groups(fresh), occurrence)
        self._write(rows.select(_STORED), "item", items)
        original.replace(folder / ORIGINAL_FILE)
        items.replace(folder / ITEMS_FILE)

    def _write_original(self, originals: Iterator[pl.DataFrame]) -> None:
        first = next(originals)
        faults: list[Exception] = []

        def source(*_: object) -> Iterator[pl.DataFrame]:
            try:
                yield from chain([first], originals)
            except Exception as fault:  # Polars would hand it on as an error of its own.
                faults.append(fault)

        rows = register_io_source(source, schema=first.schema)
        self._write(rows, ITEM_COLUMN, self._folder / "all.parquet")
        if faults:
            raise faults[0]

    def _write(self, rows: pl.LazyFrame, number: str, path: Path) -> None:
        numbered = rows.with_row_index(number).with_columns(
            pl.col(number).cast(pl.Int64) + self._first_item
        )
        write_rows(numbered, path)

    def _groups(self, fresh: pl.Series) -> pl.Series:
        """The fresh rows' groups. Normalising is dear, so each wording is grouped just once."""
        wordings = self._wordings.filter(fresh)
        firsts = wordings.arg_unique()
        wanted = (fresh & False).scatter(fresh.arg_true().gather(firsts), True)
        starts = [0, *accumulate(self._heights)]

        def texts(part: int) -> pl.DataFrame:
            rows = pl.read_ipc(self._parts[part], columns=["text", "amount"])
            return rows.filter(wanted.slice(starts[part], rows.height))

        def group(first: int) -> pl.Series:
            parts = range(len(self._parts))[first : first + _PARTS_AT_ONCE]
            return with_groups(pl.concat(map(texts, parts), rechunk=True))["group"]

        with ThreadPoolExecutor(2) as pool:
            groups = pl.concat(pool.map(group, range(0, len(self._parts), _PARTS_AT_ONCE)))
        return groups.gather(places_of(wordings, wordings.gather(firsts)))


def write_rows(rows: pl.LazyFrame, path: Path) -> None:
    rows.sink_parquet(path, compression_level=1, row_group_size=ROW_GROUP, metadata=FORMAT)


def _only(rows: pl.LazyFrame, wanted: pl.Series) -> pl.LazyFrame:
    if not wanted.any():
        return rows.clear()
    return rows if wanted.all() else rows.filter(pl.lit(wanted))

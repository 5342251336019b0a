"""A file's rows on their way into a project: kept on disk, so that their number does not matter."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import polars as pl

from askless.domain.frames import places_of
from askless.domain.groups import with_groups
from askless.files import identity
from askless.files.imports import StoredImport
from askless.files.row_files import (
    ITEMS_FILE,
    NUMBER_COLUMN,
    ORIGINAL_FILE,
    STORED_ITEMS,
    Frames,
    scan_rows,
    write_rows,
    writing_behind,
)

_BATCHES_AT_ONCE = 4
_WORDINGS_KEPT = 2_000_000


class Staged:
    """All of a file's rows, numbered as if each were new."""

    def __init__(
        self, batches: Iterator[tuple[pl.DataFrame, pl.DataFrame]], first_item: int, folder: Path
    ) -> None:
        self._first_item = first_item
        self._folder = folder
        self.count = 0
        ids = []
        with (
            writing_behind(folder / ORIGINAL_FILE, first_item) as write_original,
            writing_behind(folder / ITEMS_FILE, first_item, grouped) as write_items,
        ):
            for original, items in batches:
                write_original(original)
                write_items(items)
                ids.append(identity.id_hashes(items))
                self.count += items.height
        self.rows = StoredImport.open(folder)
        self.repeats = identity.repeated_ids(pl.concat(ids), self.rows.items)

    def lookup(self, rows: pl.Series) -> pl.DataFrame:
        """The `id` and `line` of a few rows, in the file's order."""
        wanted = pl.col("item").is_in(rows.implode())
        return self.rows.items.filter(wanted).select("id", "line").collect()

    def keep_all_but(self, rows: pl.Series, folder: Path) -> None:
        """Put the other rows into the folder, as items.parquet and original.parquet."""
        kept = self._folder
        if len(rows):
            (kept := self._folder / "fresh").mkdir()
            fresh = pl.repeat(True, self.count, eager=True).scatter(rows - self._first_item, False)
            for name, number in NUMBER_COLUMN.items():
                staged = scan_rows(self._folder / name)
                staged = staged.filter(pl.lit(fresh)) if fresh.any() else staged.clear()
                write_rows(staged.drop(number), kept / name, self._first_item)
        for name in NUMBER_COLUMN:
            (kept / name).replace(folder / name)


def grouped(batches: Frames) -> Frames:
    """Normalising is dear, so the groups of the latest wordings are remembered."""
    known = pl.DataFrame(schema={"wording": pl.UInt64, "group": pl.UInt64})
    while parts := list(islice(batches, _BATCHES_AT_ONCE)):
        items = pl.concat(parts)
        wordings = items["text"].hash() ^ items["amount"].sign().hash()  # all that a group needs
        firsts = wordings.arg_unique()
        distinct = pl.DataFrame({"wording": wordings.gather(firsts), "row": firsts})
        seen = known.filter(pl.col("wording").is_in(distinct["wording"].implode()))
        new = distinct.join(seen, "wording", "anti")
        new = new.select("wording", with_groups(items["text", "amount"][new["row"]])["group"])
        known, seen = pl.concat([known, new]).tail(_WORDINGS_KEPT), pl.concat([seen, new])
        groups = seen["group"].gather(places_of(wordings, seen["wording"]))
        yield items.with_columns(groups).select(
            pl.selectors.by_name(STORED_ITEMS, require_all=False)
        )

"""A project's imports as they are stored, and what they hold between them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import polars as pl

from askless.domain.accounts import account_key
from askless.files.options import Layout
from askless.files.row_files import (
    ANSWERED_ITEMS,
    ANSWERS_FILE,
    ITEMS_FILE,
    KNOWN_FILE,
    KNOWN_ITEMS,
    ORIGINAL_FILE,
    PUSHES_FILE,
    scan_item_files,
    scan_rows,
    write_rows,
)
from askless.files.tables import ITEM_COLUMN

CARRIED = "carried"  # in place of a digest, for rows that came from another project
_NONE_KNOWN, _NO_ANSWERS = pl.LazyFrame(schema=KNOWN_ITEMS), pl.LazyFrame(schema=ANSWERED_ITEMS)


@dataclass(frozen=True, eq=False)
class StoredImport:
    """`items` and `original` are the rows that it added; `known`, those that it found there.

    Release 0.1.0 recorded neither the layout nor the known rows.
    """

    items: pl.LazyFrame
    original: pl.LazyFrame
    known: pl.LazyFrame = field(default_factory=_NONE_KNOWN.clone)
    layout: Layout | None = None
    digest: str = ""
    removed: bool = False
    answers: pl.LazyFrame = field(default_factory=_NO_ANSWERS.clone)
    pushes: pl.LazyFrame | None = None  # a pack's; its `known` has all that they held

    @classmethod
    def open(
        cls, folder: Path, layout: Layout | None = None, digest: str = "", *, removed: bool = False
    ) -> Self:
        items, original = scan_item_files([folder / ITEMS_FILE]), scan_rows(folder / ORIGINAL_FILE)
        files = {"known": KNOWN_FILE, "answers": ANSWERS_FILE, "pushes": PUSHES_FILE}
        paths = {part: folder / name for part, name in files.items()}
        parts = {part: scan_rows(path) for part, path in paths.items() if path.exists()}
        return cls(items, original, layout=layout, digest=digest, removed=removed, **parts)

    @property
    def columns(self) -> list[str]:
        return [name for name in self.original.collect_schema() if name != ITEM_COLUMN]

    def held(self) -> pl.LazyFrame:
        """The `item` of each row of its file, with the `account` and `label` that the file gave."""
        return pl.concat([self.items.select(KNOWN_ITEMS.names()), self.known])

    def holds_any(self, items: pl.Series) -> bool:
        return self.held().select(pl.col("item").is_in(items.implode()).any()).collect().item()

    def without(self, items: pl.Series) -> Self:
        def rest(rows: pl.LazyFrame, number: str = "item") -> pl.LazyFrame:
            return rows.filter(~pl.col(number).is_in(items.implode()))

        return replace(
            self,
            items=rest(self.items),
            original=rest(self.original, ITEM_COLUMN),
            known=rest(self.known),
            answers=rest(self.answers),
            pushes=None if self.pushes is None else rest(self.pushes),
        )

    def withdrawn(self) -> Self:
        """Its rows without its claims: it gives no label, and keeps no row in the project."""
        items = self.items.with_columns(label=pl.lit(None, pl.String))
        known, answers = self.known.clear(), self.answers.clear()
        return replace(self, items=items, known=known, answers=answers, pushes=None, removed=True)

    def write(self, folder: Path) -> None:
        folder.mkdir()
        write_rows(self.items, folder / ITEMS_FILE)
        write_rows(self.original, folder / ORIGINAL_FILE)
        write_rows(self.known, folder / KNOWN_FILE)
        write_rows(self.answers, folder / ANSWERS_FILE)
        if self.pushes is not None:
            write_rows(self.pushes, folder / PUSHES_FILE)


def unheld_items(imports: Sequence[StoredImport]) -> pl.Series:
    """The items of removed imports and removed pushes that nothing else holds."""
    loose = (old for old in imports if old.removed or old.pushes is not None)
    left = pl.concat(old.items.select("item") for old in loose)
    held = pl.concat(old.known.select("item") for old in imports)
    return left.join(held, "item", "anti").collect().to_series().sort()


def items_of_account(imports: Sequence[StoredImport], key: str | None) -> pl.Series:
    """The items that any file gave this account."""
    none = pl.Series("item", dtype=pl.Int64)
    theirs = (old.held().filter(account_key(pl.col("account")) == pl.lit(key)) for old in imports)
    found = (rows.select("item").collect(engine="streaming").to_series() for rows in theirs)
    return pl.concat([none, *found]).unique().sort()


def later_labels(imports: Sequence[StoredImport]) -> pl.DataFrame:
    """The `label` of each `item` that a later file has labelled; of several, the latest."""
    given = pl.concat(old.known.select("item", "label") for old in imports).drop_nulls()
    return given.collect().unique("item", keep="last")

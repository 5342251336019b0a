"""The items that meet a filter, for the search and for reviews."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from askless.api.search import Filter
from askless.domain.classes import UNCLASSIFIABLE, class_key
from askless.errors import InvalidInputError, NotFoundError
from askless.learning.item_index import ItemIndex
from askless.loading.ids import find_by_id
from askless.loading.rows import scan_items
from askless.runtime.storage import Storage
from askless.sources.rows import ITEM_ID
from askless.v1 import store_pb2 as pb
from askless_scoring.labelling import Labelling

_FIRST_RUN = 20_000


@dataclass(frozen=True)
class Matches:
    storage: Storage
    manifest: pb.Manifest
    view: Labelling
    wanted: Filter

    @cached_property
    def by_id(self) -> pl.Series:
        """Those whose id is the query. An item that came without an id has its number for it."""
        query = self.wanted.query.strip()
        if not query:
            return pl.Series("item", dtype=pl.Int64)
        index, folders = self.view.pool.index, tuple(row.folder for row in self.manifest.imports)
        hashes = index.once(_id_hashes, self.storage, folders)
        items = index.rows["item"].filter(hashes == pl.Series([query]).hash(0).item())
        return self._by_label(self._rows["item"].filter(self._rows["item"].is_in(items.implode())))

    def by_text(self, start: int = 0) -> Iterator[pl.Series]:
        """The others, ascending, in ever longer runs so that a full page ends the search early."""
        has_text = pl.col("text").str.contains(f"(?i){pl.escape_regex(self.wanted.query.strip())}")
        is_other = ~pl.col("item").is_in(self.by_id.implode())
        place, length = self._rows["item"].search_sorted(start, side="left"), _FIRST_RUN
        while len(run := self._rows.slice(place, length)):
            found = run.lazy().filter(has_text, is_other).select("item")
            yield self._by_label(found.collect(engine="streaming").to_series())
            place, length = place + length, length * 8

    @cached_property
    def _rows(self) -> pl.DataFrame:
        """The `item` and `text` of those that were named, if any were, within the import."""
        named = self.wanted.items or self.wanted.ids
        rows = self._named() if named else self.view.pool.index.rows
        if self.wanted.source == "person" and not named:  # No need to label the whole pool.
            rows = self.view.pool.index.named(self.view.snapshot.answers["item"], "text")
        first, end = rows["item"].search_sorted(pl.Series(self._span()), side="left")
        return rows.select("item", "text")[first:end]

    def _named(self) -> pl.DataFrame:
        ids, numbers = self.wanted.ids, self.wanted.items
        found = find_by_id(self.storage, self.manifest.imports if ids else (), ids)
        with_id = found.select("id", "item").collect()
        items = pl.Series([*numbers, *with_id["item"]], dtype=pl.Int64)
        rows = self.view.pool.index.named(items, "text")
        if missing := set(ids) - set(with_id["id"]) or set(numbers) - set(rows["item"]):
            raise NotFoundError(f"The project has no item {next(iter(missing))!r}.")
        return rows

    def _span(self) -> list[int]:
        imports = self.manifest.imports
        edges = [*(row.first_item for row in imports), self.manifest.next_item]
        if self.wanted.import_id is None:
            return [0, edges[-1]]
        for place, row in enumerate(imports):
            if row.id == self.wanted.import_id:
                return edges[place : place + 2]
        raise NotFoundError(f"The project has no import {self.wanted.import_id}.")

    def _by_label(self, items: pl.Series) -> pl.Series:
        conditions = list(self._conditions())
        if not conditions or items.is_empty():
            return items
        labels = self.view.labels(items)
        return items.filter(labels.select(pl.all_horizontal(conditions)).to_series())

    def _conditions(self) -> Iterator[pl.Expr]:
        if self.wanted.label:
            yield pl.col("predicted_label").is_in(self._labels_meant(self.wanted.label))
        if self.wanted.below is not None:
            yield pl.col("confidence") < self.wanted.below
        if self.wanted.at_least is not None:
            yield pl.col("confidence") >= self.wanted.at_least
        if self.wanted.source:
            yield pl.col("source") == self.wanted.source

    def _labels_meant(self, label: str) -> list[str]:
        key, names = class_key(label), self.view.names
        ids = [class_id for class_id, parent in names.parents.items() if class_key(parent) == key]
        if key in names.ids:
            ids.append(names.ids[key])
        if not ids and key != UNCLASSIFIABLE:
            raise InvalidInputError(f"The project has no class {label!r}.")
        return [names.by_id[class_id] for class_id in ids] or [UNCLASSIFIABLE]


def _id_hashes(_: ItemIndex, storage: Storage, folders: tuple[str, ...]) -> pl.Series:
    """Row for row beside the index. Reading the ids for each search would take most of its time."""
    items = scan_items(storage, [pb.Import(folder=folder) for folder in folders])
    return items.select(ITEM_ID.hash(0)).collect(engine="streaming").to_series()

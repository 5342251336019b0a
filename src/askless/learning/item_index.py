"""The pool's items, indexed once, so that a round does not pass over all of them."""

from collections.abc import Callable, Hashable
from functools import cached_property
from threading import RLock
from typing import Any, TypeVar

import numpy as np
import polars as pl
from cachetools import LRUCache
from numpy.typing import NDArray

from askless.domain.frames import places_of
from askless.learning.hashing import hash_items

T = TypeVar("T")


class ItemIndex:
    def __init__(self, rows: pl.DataFrame) -> None:
        self.rows = rows
        self._derived: LRUCache[Hashable, Any] = LRUCache(16)
        self._deriving = RLock()

    def once(self, derive: Callable[..., T], *settings: Hashable) -> T:
        """`derive(self, *settings)`, which is kept for the following rounds."""
        with self._deriving:
            if (key := (derive, settings)) not in self._derived:
                self._derived[key] = derive(self, *settings)
            return self._derived[key]

    @cached_property
    def groups(self) -> pl.DataFrame:
        """`group`, its `rows` and how many of them are `shareable`; heaviest first."""
        totals = self.rows.lazy().group_by("group").agg(pl.sum("shareable"), rows=pl.len())
        return totals.sort("rows", "group", descending=[True, False]).collect()

    def named(self, items: pl.Series, *columns: str | pl.Expr) -> pl.DataFrame:
        """`item`, `group` and the other columns of those items that are in the pool, by item."""
        places = np.unique(_find(self.rows, items))
        return self.rows[places[places >= 0]].select("item", "group", *columns)

    def first_items(self, imports: tuple[int, ...]) -> pl.Series:
        """For each row, the `first_item` of its import."""
        firsts = pl.Series("first_item", sorted(imports), dtype=pl.Int64)
        return firsts.gather(firsts.search_sorted(self.rows["item"], side="right") - 1)

    def drawn(
        self, groups: pl.Series, counts: np.ndarray | int, seed: int, new_from: int = 0
    ) -> pl.DataFrame:
        """The first rows of each group, in a random order: new before old, then shareable first."""
        order, starts = self.once(_shuffled, seed, new_from)
        places = places_of(groups, self.groups["group"]).to_numpy()
        taken = np.minimum(counts, starts[places + 1] - starts[places])
        offsets = np.repeat(starts[places] - taken.cumsum() + taken, taken)
        return self.rows.select("item", "group", "text", "shareable")[
            order[offsets + np.arange(len(offsets))]
        ]


def with_values(rows: pl.DataFrame, values: pl.DataFrame) -> pl.DataFrame:
    """Put each line of `values` into the row of its `item`, if there is one. The rows ascend."""
    places = _find(rows, values["item"])
    found = values.drop("item").filter(places >= 0)
    if found.is_empty():
        return rows
    return rows.with_columns(
        rows[cells.name].scatter(places[places >= 0], cells) for cells in found
    )


def _find(rows: pl.DataFrame, items: pl.Series) -> NDArray[np.int64]:
    """Where each of the items is among the rows, or -1."""
    numbers, wanted = rows["item"].to_numpy(), items.to_numpy()
    if not len(numbers):
        return np.full(len(wanted), -1)
    places = np.searchsorted(numbers, wanted) % len(numbers)
    return np.where(numbers[places] == wanted, places, -1)


def _shuffled(
    index: ItemIndex, seed: int, new_from: int
) -> tuple[NDArray[np.uint32], NDArray[np.int64]]:
    """The rows' places, group by group, and where each group starts."""
    keys = hash_items(index.rows["item"], seed, "row") >> np.uint64(34)
    keys |= (~index.rows["shareable"]).to_numpy().astype(np.uint64) << np.uint64(30)
    keys |= (index.rows["item"] < new_from).to_numpy().astype(np.uint64) << np.uint64(31)
    places = places_of(index.rows["group"], index.groups["group"]).to_numpy()
    keys |= places.astype(np.uint64) << np.uint64(32)
    starts = np.concatenate([[0], index.groups["rows"].to_numpy().cumsum(dtype=np.int64)])
    return keys.argsort().astype(np.uint32), starts

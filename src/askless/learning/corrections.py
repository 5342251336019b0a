"""Experts' corrections, as they apply to rows that are not in the pool, on top of any model.

A correction holds for rows with its item's text. It holds for the whole group too, unless the group
has several classes: more answers speak against it than for it, or another correction differs. A
row with another code, such as another merchant category, is not reached.
"""

from dataclasses import dataclass, field
from zlib import crc32

import numpy as np
import polars as pl

from askless.domain.classes import ClassNames, class_key
from askless.domain.groups import with_groups
from askless.learning.labels import current_ids
from askless.learning.method import SOURCE, Model

_CODES = "^code:.*$"
_FINGERPRINT = 2**24 - 1  # enough to tell values apart, too little to find an account number by


@dataclass(frozen=True)
class Corrections:
    """`table` holds no text. Its latest line is its last."""

    table: pl.DataFrame = field(default_factory=pl.DataFrame)

    @classmethod
    def of(cls, model: Model, names: ClassNames, items: pl.DataFrame) -> "Corrections":
        """`items` have `item`, `class_id`, `text`, `amount` and fields, in order of time."""
        if items.is_empty():
            return cls()
        ids = pl.Series(current_ids(items["class_id"], names))
        items = with_groups(items.with_columns(class_id=ids), named=True)
        fitted = current_ids((info.id for info in model.classes), names)
        grounds = model.grounds(items, np.equal.outer(ids.to_numpy(), fitted))
        wide = pl.col("class_id").n_unique().over("group") == 1
        if grounds.answers_for is not None:  # The model may not have learned the correction yet.
            wide &= pl.Series(grounds.answers_against <= grounds.answers_for.clip(1))
        items = items.with_row_index("order").with_columns(wide=wide, without_amount=False)
        # A row without an amount is grouped with the credits, and may well be a debit.
        debits = items.filter(pl.col("amount") < 0).with_columns(amount=None, without_amount=True)
        items = pl.concat([items, with_groups(debits)], how="vertical_relaxed").sort("order")
        keys = _keys(items)
        own = items.select("item", "class_id", "wide", "without_amount")
        kind = [*keys.columns, "without_amount"]
        return cls(keys.hstack(own).unique(kind, keep="last", maintain_order=True))

    def near(self, groups: pl.Series) -> pl.Series:
        """Which of these groups have a correction."""
        own = self.table.get_column("group", default=groups.clear())
        return groups.is_in(own.implode())

    def applied(self, rows: pl.DataFrame, decided: pl.DataFrame) -> pl.DataFrame:
        """Overrule the `decided` labels of the rows that a correction reaches."""
        if self.table.is_empty() or (places := self.near(rows["group"]).arg_true()).is_empty():
            return decided
        rulings = self._reached(rows[places], places).with_columns(
            confidence=1.0, parent_confidence=1.0, source=pl.lit("person", SOURCE)
        )
        decided = decided.with_columns(corrected_item=pl.lit(None, pl.Int64))
        return decided.with_columns(
            decided[cells.name].scatter(rulings["place"], cells)
            for cells in rulings
            if cells.name in decided
        )

    def _reached(self, near: pl.DataFrame, places: pl.Series) -> pl.DataFrame:
        near = _keys(near).with_columns(place=places, has_amount=near["amount"].is_not_null())
        pairs = near.join(self.table.with_row_index("order"), on="group")
        codes = set(near.select(_CODES).columns).intersection(self.table.columns)
        same_text = pl.col("text") == pl.col("text_right")
        reached = pairs.filter(
            same_text | pl.col("wide"),
            ~(pl.col("has_amount") & pl.col("without_amount")),
            *((pl.col(code) == pl.col(f"{code}_right")).fill_null(True) for code in codes),
        )
        last = reached.sort(same_text, "order").unique("place", keep="last")
        return last.select("place", "class_id", corrected_item="item")


def _keys(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select("group").with_columns(map(_fingerprints, rows.select("text", _CODES)))


def _fingerprints(cells: pl.Series) -> pl.Series:
    distinct = cells.drop_nulls().unique()
    prints = pl.Series([crc32(class_key(cell).encode()) & _FINGERPRINT for cell in distinct])
    return cells.replace_strict(distinct, prints, default=None, return_dtype=pl.UInt32)

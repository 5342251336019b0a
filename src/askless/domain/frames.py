"""Small polars expressions that several parts share."""

from collections.abc import Callable, Mapping

import polars as pl

_FEW = 200  # values, which a dict looks up before a join has begun


def named(column: str, names: Mapping[int, str], otherwise: str | None = None) -> pl.Expr:
    """The name of each id in the column."""
    ids = pl.Series(list(names), dtype=pl.Int64)
    values = pl.Series(list(names.values()), dtype=pl.String)
    return pl.col(column).replace_strict(ids, values, default=otherwise, return_dtype=pl.String)


def places_of(values: pl.Series, among: pl.Series) -> pl.Series:
    """Each value's place among distinct ones; null if it is not there."""
    if len(values) + len(among) <= _FEW:
        found = {value: place for place, value in enumerate(among.to_list()) if value is not None}
        return pl.Series("place", list(map(found.get, values.to_list())), pl.UInt32)
    places = among.to_frame("value").with_row_index("place")
    return values.to_frame("value").join(places, "value", "left", maintain_order="left")["place"]


def by_distinct(cells: pl.Series, convert: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """Text for text, where converting is dear and cells repeat."""
    distinct = cells.drop_nulls().unique()
    if distinct.is_empty():
        return cells
    return cells.replace_strict(distinct, convert(distinct), default=None, return_dtype=pl.String)

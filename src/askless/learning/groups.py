"""Groups: items whose text is the same once references and store numbers are set aside."""

from hashlib import blake2b

import polars as pl

NORMALISER_VERSION = 1


def normalise(text: pl.Expr) -> pl.Expr:
    letters = text.str.to_lowercase().str.replace_all(r"[^\p{L}]+", " ").str.strip_chars()
    return pl.when(letters == "").then(text).otherwise(letters)


def with_groups(rows: pl.DataFrame) -> pl.DataFrame:
    """Add `group` (UInt64) to rows that have `text` and `amount`."""
    names = rows.select(normalise(pl.col("text"))).to_series()
    distinct = names.unique()
    ids = pl.Series([_group_id(name) for name in distinct], dtype=pl.UInt64)
    return rows.with_columns(group=names.replace_strict(distinct, ids, return_dtype=pl.UInt64))


def summarise_groups(items: pl.LazyFrame) -> pl.DataFrame:
    """One line for each group, heaviest first: `group`, `rows` and what features are made from."""
    groups = items.group_by("group").agg(rows=pl.len(), text=pl.col("text").first())
    return groups.sort("rows", "group", descending=[True, False]).collect()


def _group_id(name: str) -> int:
    return int.from_bytes(blake2b(f"{NORMALISER_VERSION}:{name}".encode(), digest_size=8).digest())

"""Which rows a project already has.

An item is its bank's id, or else its content (text, amount and date) and its occurrence: the
second of two identical coffees is not the first. Both count only within the holder's account.
Rows are compared by 128-bit hashes, which are never stored: polars may change them.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
import polars as pl

from askless.files.row_files import scan_item_files

_PART_ROWS = 1_000_000  # Keys are joined in parts, to bound the memory that it takes.
_ID, _CONTENT, _ACCOUNT = pl.col("id"), pl.col("content"), pl.col("account")


@dataclass(frozen=True)
class Matches:
    """Row numbers. A doubtful row matches in content, but may be somebody else's."""

    known: pl.Series
    changed: pl.Series
    doubtful: pl.Series


def key_columns() -> list[pl.Expr]:
    """From items, their keys: `id`, `content` and `account`."""
    return [
        pl.when(_ID.is_not_null()).then(_hash("id")).alias("id"),
        _hash("text", "amount", "date").alias("content"),
        pl.when(_ACCOUNT.is_not_null()).then(_ACCOUNT.hash()).alias("account"),
    ]


def repeated_ids(keys: pl.DataFrame) -> pl.DataFrame:
    """Each `row` whose id came before in the same file, that `first` row, and if it `differs`."""
    halves = np.sort(keys.select(_low(_ID).drop_nulls()).to_series().to_numpy())
    twice = pl.Series(halves[1:][halves[1:] == halves[:-1]])
    same = ["id", "account"]
    suspects = keys.filter(_low(_ID).is_in(twice.implode())) if len(twice) else keys.clear()
    repeats = (
        part.with_columns(
            first=pl.col("row").first().over(same), differs=_CONTENT.first().over(same) != _CONTENT
        ).filter(pl.col("row") != pl.col("first"))
        for (part,) in _parts(_ID, suspects)
    )
    return pl.concat(repeats).select("row", "first", "differs").sort("row")


def match(keys: pl.DataFrame, items: pl.LazyFrame, earlier: Sequence[Path]) -> Matches:
    """Compare a file's keys (with `row`) and items with the item files of earlier imports."""
    nothing = keys["row"].clear()
    known, changed, doubtful = [nothing], [nothing], [nothing]
    if earlier and keys.height:
        columns = ["item", "id", "text", "amount", "date", "account"]
        stored = scan_item_files(earlier).select(columns)
        paired = _by_id(keys, stored)
        known.append(paired.filter("same")["row"])
        changed.append(paired.filter(~pl.col("same"))["row"])
        rest = keys.filter(~pl.col("row").is_in(paired["row"].implode()))
        if rest.height:
            old = _like(rest, items, stored).filter(~pl.col("item").is_in(paired["item"].implode()))
            for new_part, old_part in _parts(_CONTENT, rest, old):
                for sure, rows in _by_content(new_part, old_part):
                    (known if sure else doubtful).append(rows)
    return Matches(*(pl.concat(rows).sort() for rows in (known, changed, doubtful)))


def _by_id(keys: pl.DataFrame, stored: pl.LazyFrame) -> pl.DataFrame:
    """Each `row` with a known id, the `item` that has it, and whether the content is the `same`."""
    new = keys.filter(_ID.is_not_null()) if keys["id"].has_nulls() else keys
    wanted = new.select(_low(_ID)).to_series().implode()
    old = _keys(stored.filter(_ID.hash(0).is_in(wanted)) if new.height else stored.clear())
    one_account = (pl.col("account_old") == _ACCOUNT).fill_null(True)
    return pl.concat(
        new_part.join(old_part, "id", suffix="_old")
        .filter(one_account)
        .select("row", "item", same=pl.col("content_old") == _CONTENT)
        .sort("same", descending=True)
        .unique("row", keep="first")
        for new_part, old_part in _parts(_ID, new, old)
    )


def _like(new: pl.DataFrame, items: pl.LazyFrame, stored: pl.LazyFrame) -> pl.DataFrame:
    """The keys of stored items that have the content of a new row, if ids cannot tell."""
    if not new["id"].has_nulls():
        stored = stored.filter(_ID.is_null())
    date = pl.col("date")
    span = items.select(first=date.min(), last=date.max(), gaps=date.null_count()).collect()
    first, last, gaps = span.row(0)
    if not gaps:  # Lets whole row groups be passed over.
        stored = stored.filter(date.is_between(first, last))
    wanted = new.select(_low(_CONTENT)).to_series().implode()
    return _keys(stored.filter(_half_hash(("text", "amount", "date"), 0).is_in(wanted)))


def _by_content(new: pl.DataFrame, old: pl.DataFrame) -> Iterator[tuple[bool, pl.Series]]:
    """Pair rows off one to one, first within accounts, then where an account is missing."""
    has = {"has_id": _ID.is_not_null(), "has_account": _ACCOUNT.is_not_null()}
    news, olds = (
        rows.with_columns(**has).partition_by(list(has), as_dict=True) for rows in (new, old)
    )
    pairs = [(a, b) for a, b in product(sorted(news), sorted(olds)) if not (a[0] and b[0])]
    for new_kind, old_kind in sorted(pairs, key=lambda pair: not (pair[0][1] and pair[1][1])):
        sure = bool(new_kind[1] and old_kind[1])
        on = ["content", "account"] if sure else ["content"]
        paired = _counted(news[new_kind], on).join(
            _counted(olds[old_kind], on), [*on, "occurrence"]
        )
        news[new_kind] = news[new_kind].filter(~pl.col("row").is_in(paired["row"].implode()))
        olds[old_kind] = olds[old_kind].filter(~pl.col("item").is_in(paired["item"].implode()))
        yield sure, paired["row"]


def _counted(keys: pl.DataFrame, same: list[str]) -> pl.DataFrame:
    ordered = keys.sort(same, maintain_order=True)
    position = pl.int_range(pl.len(), dtype=pl.UInt32)
    starts = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in same)
    first = pl.when(starts).then(position).forward_fill()
    return ordered.with_columns(occurrence=position - first + 1)


def _keys(stored: pl.LazyFrame) -> pl.DataFrame:
    return stored.select("item", *key_columns()).collect(engine="streaming")


def _parts(key: pl.Expr, *frames: pl.DataFrame) -> Iterator[list[pl.DataFrame]]:
    """The frames cut so that rows with one key fall in the same part."""
    if any(frame.is_empty() for frame in frames):
        yield [frame.clear() for frame in frames]
        return
    count = max(frame.height for frame in frames) // _PART_ROWS + 1
    numbers = [frame.select((_low(key) % count).cast(pl.UInt16)).to_series() for frame in frames]
    for part in range(count):
        yield [frame.filter(number == part) for frame, number in zip(frames, numbers, strict=True)]


def _hash(*columns: str) -> pl.Expr:
    low, high = (_half_hash(columns, seed).cast(pl.UInt128) for seed in (0, len(columns)))
    return high * pl.lit(2**64, pl.UInt128) + low


def _half_hash(columns: Sequence[str], seed: int) -> pl.Expr:
    mixed = pl.col(columns[0]).hash(seed)
    for offset, name in enumerate(columns[1:], start=1):
        mixed = mixed.hash(seed) ^ pl.col(name).hash(seed + offset)
    return mixed


def _low(key: pl.Expr) -> pl.Expr:
    return key.cast(pl.UInt64, wrap_numerical=True)

"""Which rows a project already has.

An item is its bank's id, or else its content (see `comparing`) and its occurrence: the second of
two identical coffees is not the first. Both count only within the holder's account.
Rows are compared by 128-bit hashes, which are never stored: polars may change them.

A `row` is the number that a row of the new file has while it is staged.
"""

from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np
import polars as pl

from askless.domain.accounts import account_key

_PART_ROWS = 1_000_000  # Keys are joined in parts, to bound the memory that it takes.
_FEW_ROWS = 100_000
_ID, _CONTENT, _ACCOUNT = pl.col("id"), pl.col("content"), pl.col("account")
OTHER_CONTENT = "with other content; name a column of unique ids with --id, or use --id none"
_FIELDS = ("text", "amount", "date")
# A changed row has a known id. A doubtful one matches in content, but may be somebody else's.
_KIND = pl.Enum(["known", "changed", "doubtful"])
_PAIRS = pl.Schema({"row": pl.Int64(), "item": pl.Int64(), "kind": _KIND})


def id_hashes(items: pl.DataFrame) -> pl.Series:
    return items["id"].drop_nulls().hash(0)


def hashes_seen_twice(hashes: pl.Series) -> pl.Series:
    ordered = np.sort(hashes.to_numpy())
    return pl.Series(ordered[1:][ordered[1:] == ordered[:-1]])


def repeated_ids(hashes: pl.Series, items: pl.LazyFrame) -> pl.DataFrame:
    """Each `row` whose id came before in the same file, that `first` row, and if it `differs`."""
    twice = hashes_seen_twice(hashes)
    same = ["id", "account"]
    suspects = items.filter(has_id_among(twice)) if len(twice) else items.clear()
    repeats = (
        part.with_columns(
            first=pl.col("row").first().over(same), differs=_CONTENT.first().over(same) != _CONTENT
        ).filter(pl.col("row") != pl.col("first"))
        for (part,) in _parts(_ID, _keys(suspects, "row"))
    )
    return pl.concat(repeats).select("row", "first", "differs").sort("row")


def worth_comparing(rows: pl.LazyFrame, stored: Sequence[pl.LazyFrame]) -> list[bool]:
    """If every row has an id, only items with one of these ids, or with none, can match.

    This spares a push the look at each of the thousands of pushes before it.
    """
    if not stored:
        return []
    ids = rows.select(pl.when(_ID.is_not_null()).then(_ID.hash(0))).collect(engine="streaming")
    if ids.height > _FEW_ROWS or ids.to_series().has_nulls():
        return [True] * len(stored)
    places = pl.concat(items.select("id", place=place) for place, items in enumerate(stored))
    found = places.filter(_ID.is_null() | has_id_among(ids.to_series())).select("place").unique()
    wanted = set(found.collect(engine="streaming").to_series())
    return [place in wanted for place in range(len(stored))]


def match(sides: Sequence[tuple[pl.LazyFrame, pl.LazyFrame]], repeats: pl.Series) -> pl.DataFrame:
    """Each `row` that the project has, the `item` that it is, and the `kind` of match.

    Each of `sides` is the file's rows and some of the stored items, made comparable.
    """
    pairs = pl.DataFrame(schema=_PAIRS)

    def unpaired(keys: pl.DataFrame, number: str) -> pl.DataFrame:
        return keys.filter(~pl.col(number).is_in(pairs[number].implode()))

    keys = [_keys(rows, "row").filter(~pl.col("row").is_in(repeats.implode())) for rows, _ in sides]
    for new, (_, stored) in zip(keys, sides, strict=True):
        pairs = pl.concat([pairs, _by_id(unpaired(new, "row"), stored)])
    keys = [unpaired(new, "row") for new in keys]
    alike = [(new, _like(new, *side)) for new, side in zip(keys, sides, strict=True) if new.height]
    for sure in (True, False):
        for new, old in alike:
            parts = _parts(_CONTENT, unpaired(new, "row"), unpaired(old, "item"))
            pairs = pl.concat(
                [pairs, *(p for part in parts for p in _by_content(*part, sure=sure))]
            )
    return pairs.sort("row")


def _by_id(keys: pl.DataFrame, stored: pl.LazyFrame) -> pl.DataFrame:
    new = keys.filter(_ID.is_not_null()) if keys["id"].has_nulls() else keys
    wanted = new.select(_low(_ID)).to_series()
    old = _keys(stored.filter(has_id_among(wanted)) if new.height else stored.clear(), "item")
    one_account = (pl.col("account_old") == _ACCOUNT).fill_null(True)
    same = pl.col("content_old") == _CONTENT
    kind = pl.when(same).then(pl.lit("known", _KIND)).otherwise(pl.lit("changed", _KIND))
    return pl.concat(
        new_part.join(old_part, "id", suffix="_old")
        .filter(one_account)
        .select("row", "item", kind=kind)
        .sort("kind")
        .unique("row", keep="first")
        for new_part, old_part in _parts(_ID, new, old)
    )


def _like(new: pl.DataFrame, rows: pl.LazyFrame, stored: pl.LazyFrame) -> pl.DataFrame:
    """The keys of stored items that have the content of a new row, if ids cannot tell."""
    if not new["id"].has_nulls():
        stored = stored.filter(_ID.is_null())
    date = pl.col("date")
    span = rows.select(first=date.min(), last=date.max(), gaps=date.null_count())
    first, last, gaps = span.collect(engine="streaming").row(0)
    if not gaps:  # Lets whole row groups be passed over.
        stored = stored.filter(date.is_between(pl.lit(first), pl.lit(last)))
    wanted = new.select(_low(_CONTENT)).to_series().implode()
    return _keys(stored.filter(_half_hash(_FIELDS, 0).is_in(wanted)), "item")


def _by_content(new: pl.DataFrame, old: pl.DataFrame, *, sure: bool) -> Iterator[pl.DataFrame]:
    """Pair rows off one to one: if `sure`, within accounts; else where an account is missing."""
    has = {"has_id": _ID.is_not_null(), "has_account": _ACCOUNT.is_not_null()}
    news, olds = (
        rows.with_columns(**has).partition_by(list(has), as_dict=True) for rows in (new, old)
    )
    on = ["content", "account"] if sure else ["content"]
    for a, b in product(sorted(news), sorted(olds)):
        if not (a[0] and b[0]) and bool(a[1] and b[1]) == sure:
            paired = _counted(news[a], on).join(_counted(olds[b], on), [*on, "occurrence"])
            news[a] = news[a].filter(~pl.col("row").is_in(paired["row"].implode()))
            olds[b] = olds[b].filter(~pl.col("item").is_in(paired["item"].implode()))
            yield paired.select("row", "item", kind=pl.lit("known" if sure else "doubtful", _KIND))


def _counted(keys: pl.DataFrame, same: list[str]) -> pl.DataFrame:
    ordered = keys.sort(same, maintain_order=True)
    position = pl.int_range(pl.len(), dtype=pl.UInt32)
    starts = pl.any_horizontal(pl.col(name).ne_missing(pl.col(name).shift()) for name in same)
    first = pl.when(starts).then(position).forward_fill()
    return ordered.with_columns(occurrence=position - first + 1)


def _keys(items: pl.LazyFrame, number: str) -> pl.DataFrame:
    account = account_key(_ACCOUNT)
    return items.select(
        pl.col("item").alias(number),
        id=pl.when(_ID.is_not_null()).then(_hash("id")),
        content=_hash(*_FIELDS),
        account=pl.when(account.is_not_null()).then(account.hash()),
    ).collect(engine="streaming")


def has_id_among(hashes: pl.Series) -> pl.Expr:
    return _ID.is_not_null() & _ID.hash(0).is_in(hashes.implode())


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

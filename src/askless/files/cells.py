"""Converting columns to text, without losing a value."""

from collections.abc import Collection, Sequence

import polars as pl


def _written(cell: pl.Expr, kind: pl.DataType) -> pl.Expr:
    """A column of any type as text that says all that its values do."""
    if kind.is_nested():
        encoded = pl.struct(v=cell).struct.json_encode()
        return pl.when(cell.is_not_null()).then(encoded.str.slice(len('{"v":')).str.head(-1))
    if kind == pl.Binary:
        return cell.bin.encode("hex")
    if kind in (pl.Duration, pl.Time):
        return cell.dt.to_string()
    # The code 5411 that has been through a float is still 5411.
    return cell.cast(pl.String).str.strip_suffix(".0") if kind.is_float() else cell.cast(pl.String)


def with_text(frame: pl.LazyFrame, names: Collection[str]) -> pl.LazyFrame:
    """The table with these columns as text. A name such as `*` is only a name."""
    return frame.with_columns(
        _written(pl.nth(number), kind).alias(name)
        for number, (name, kind) in enumerate(frame.collect_schema().items())
        if name in names
    )


def flat(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Turn into text what a cell cannot hold, such as a Parquet file's lists."""
    odd = (pl.Binary, pl.Duration, pl.Categorical, pl.Enum)
    schema = frame.collect_schema()
    return with_text(frame, [n for n, kind in schema.items() if kind.is_nested() or kind in odd])


def stacked(frames: Sequence[pl.LazyFrame]) -> pl.LazyFrame:
    """One table below the other. A column whose type differs between them becomes text."""
    kinds: dict[str, set[pl.DataType]] = {}
    for frame in frames:
        for name, kind in frame.collect_schema().items():
            kinds.setdefault(name, set()).add(kind)
    mixed = {name for name, seen in kinds.items() if not _widens(seen - {pl.Null()})}
    return pl.concat([with_text(frame, mixed) for frame in frames], how="diagonal_relaxed")


def _widens(kinds: set[pl.DataType]) -> bool:
    """Whether one of these types holds every value of the others."""
    return len(kinds) < 2 or all(kind.is_signed_integer() for kind in kinds)

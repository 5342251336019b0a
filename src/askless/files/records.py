"""Formats that name their own columns: Parquet and JSON Lines."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from askless.files import limits
from askless.files.sources import Source
from askless.files.tables import BATCH_CELLS, Batch, Table, distinct_names

_POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException)


def open_parquet(source: Source) -> Table:
    @contextmanager
    def reading() -> Iterator[None]:
        try:
            yield
        except (*_POLARS_ERRORS, OSError):
            raise source.error("the Parquet file is damaged or cut off") from None

    with reading():
        rows = pl.scan_parquet(source.path, glob=False, hive_partitioning=False)
        columns = distinct_names(rows.collect_schema().names())
        height = rows.select(pl.len()).collect().item()
    source.check_width(len(columns))
    source.check_height(height)

    def batches() -> Iterator[Batch]:
        step = BATCH_CELLS // max(len(columns), 4)
        for first in range(0, height, step):
            with reading():
                cells = rows.slice(first, step).collect()
            cells.columns = columns
            yield Batch.even(cells, pl.int_range(first + 1, first + cells.height + 1, eager=True))

    return Table(source, "parquet", columns, batches)


def open_json_lines(source: Source) -> Table:
    kinds: dict[str, set[pl.DataType]] = {}
    for line, block in source.blocks():
        if len(_filled_lines(source, line, block)):
            with _naming_the_line(source, line, block):
                found = pl.scan_ndjson(io.BytesIO(block), infer_schema_length=None).collect_schema()
            for key, kind in found.items():
                kinds.setdefault(key, set()).add(kind)
            source.check_width(len(kinds))
            for key in _keys_of_long_numbers(block, found):
                kinds[key].add(pl.String())
    if not kinds:
        raise source.error("it is empty")
    # Fractions stay numbers, so that 1.234 has one meaning. Whole numbers may be long ids.
    schema = {
        key: pl.Float64 if pl.Float64() in seen and pl.String() not in seen else pl.String
        for key, seen in kinds.items()
    }
    columns = distinct_names(schema)

    def batches() -> Iterator[Batch]:
        for line, block in source.blocks():
            if len(lines := _filled_lines(source, line, block)):
                with _naming_the_line(source, line, block):
                    cells = pl.read_ndjson(block, schema=schema)
                cells.columns = columns
                yield Batch.even(cells, lines)

    return Table(source, "jsonl", columns, batches)


def _keys_of_long_numbers(block: bytes, kinds: pl.Schema) -> list[str]:
    """Those with a whole number that a float would round."""
    keys = [key for key, kind in kinds.items() if kind.is_numeric()]
    if not keys or not pl.read_lines(block).to_series().str.contains(r":\s*-?[0-9]{16}").any():
        return []
    written = pl.read_ndjson(block, schema=dict.fromkeys(keys, pl.String))
    return [cells.name for cells in written if cells.str.contains("^-?[0-9]{16,}$").any()]


def _filled_lines(source: Source, first: int, block: bytes) -> pl.Series:
    lines = pl.read_lines(block).to_series()
    if len(long := (lines.str.len_bytes() > limits.ROW_BYTES).arg_true()):
        raise source.row_too_long(first + long[0])
    return pl.Series(first + np.flatnonzero(lines.str.contains(r"[^ \t]").to_numpy()))


@contextmanager
def _naming_the_line(source: Source, first: int, block: bytes) -> Iterator[None]:
    try:
        yield
    except _POLARS_ERRORS:
        lines = enumerate(block.split(b"\n"), start=first)
        line = next((n for n, text in lines if text.strip() and not _is_object(text)), None)
        raise source.error("JSON Lines needs one whole JSON object on each line", line) from None


def _is_object(text: bytes) -> bool:
    try:
        return isinstance(json.loads(text, parse_constant=int), dict)  # int refuses NaN.
    except (ValueError, RecursionError):
        return False

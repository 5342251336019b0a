"""CSV and its kin. Polars splits the fields; this finds the rows, their lines and their faults."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from askless.files import limits
from askless.files.headers import Expected, count_values, headed_table, usual_count
from askless.files.sources import SAMPLE_BYTES, Source
from askless.files.tables import BATCH_CELLS, HEAD_ROWS, Batch, Row, Table, blank

SEPARATORS = ",;\t|"
NO_SEPARATOR = "\x1f"  # For a single column, whose text may hold commas.
_QUOTE, _LINE_FEED = b'"\n'
_QUOTED = re.compile(r'(?<![^,;\t|\n])"((?:[^"]|"")*+)"')
_UNCLOSED = "a quote is opened and never closed, so the file may be cut off"
_BROKEN = (
    "a quote is opened or closed in the middle of a field; "
    "put the whole field in quotes, and double those inside it"
)


@dataclass(frozen=True)
class _Records:
    """Whole records: the byte after the end of each, its first line and its count of fields."""

    data: bytes
    ends: np.ndarray
    lines: np.ndarray
    fields: np.ndarray
    quoted: bool


def open_delimited(source: Source, expected: Expected, separator: str | None) -> Table:
    separator = "\t" if separator == "tab" else separator or _find_separator(source, expected)
    grid = partial(_grid, source, separator)
    return headed_table(source, "csv", _first_rows(source, separator), grid, expected)


def _first_rows(source: Source, separator: str) -> list[Row]:
    rows: list[Row] = []
    for records in _records(source, separator):
        width = int(records.fields[: 10 * HEAD_ROWS].max())
        source.check_width(width)
        batch = next(_batches(records, separator, width))
        batch = batch.where(~blank(batch.cells))
        found = zip(batch.lines, batch.cells.head(HEAD_ROWS).rows(), batch.fields, strict=False)
        rows += [Row(line, [cell or "" for cell in cells[:count]]) for line, cells, count in found]
        if len(rows) >= HEAD_ROWS // 3:
            break
    return rows[1:] if rows and rows[0].cells[0].lower().startswith("sep=") else rows


def _find_separator(source: Source, expected: Expected) -> str:
    _, block = next(source.blocks(), (1, b""))
    sample = block[:SAMPLE_BYTES].decode(errors="ignore")
    if stated := re.match(r'"?sep=([\t!#-~])"?\n', sample, re.IGNORECASE):
        return stated[1]
    if len(re.findall(r"[\x00-\x08\x0e-\x1a]", sample)) > len(sample) / 20 + 1:
        raise source.error(
            "it is not in a known format; if it is UTF-16 text, use --encoding utf-16-le"
        )
    lines = unquoted_lines(sample)[: HEAD_ROWS // 3]
    splits = {s: [line.split(s) for line in lines] for s in SEPARATORS if s in sample}
    if expected.score([sample.lstrip().partition("\n")[0].strip('"')]):
        first = {separator: rows[0] for separator, rows in splits.items() if rows}
        alone = all(len(row) == 1 for row in first.values())
        if alone and not any(_fit(rows, expected)[0] > 2 for rows in splits.values()):
            return NO_SEPARATOR
    fits = {separator: _fit(rows, expected) for separator, rows in splits.items()}
    best = max(fits, key=lambda separator: fits[separator], default=None)
    return best if best and any(fits[best]) else NO_SEPARATOR


def unquoted_lines(text: str) -> list[str]:
    """The lines that are not blank, with spaces for whatever would separate inside quotes."""
    bare = _QUOTED.sub(lambda field: re.sub(r"[,;\t|\n]", " ", field[1]), text)
    return [line for line in bare.split("\n") if line.strip(",;\t| ")]


def _fit(rows: list[list[str]], expected: Expected) -> tuple[int, int, int]:
    """How well a separator splits: names in one row, then dates and amounts, then even rows."""
    width = usual_count([len(row) for row in rows])
    names = max((expected.score(row) for row in rows if len(row) > 1), default=0)
    even = [row for row in rows if len(row) == width > 1]
    headed = names > 1 or (bool(even) and expected.score(even[0]) > 0)
    return names + 1 if headed else 0, sum(count_values(even)), len(even)


def _grid(source: Source, separator: str, width: int) -> Iterator[Batch]:
    for records in _records(source, separator):
        yield from _batches(records, separator, width)


def _batches(records: _Records, separator: str, width: int) -> Iterator[Batch]:
    step = BATCH_CELLS // width
    for first in range(0, len(records.ends), step):
        part = slice(first, first + step)
        data = records.data[records.ends[first - 1] if first else 0 : records.ends[part][-1]]
        cells = pl.read_csv(
            data,
            has_header=False,
            separator=separator,
            quote_char='"' if records.quoted else None,
            schema={str(number): pl.String for number in range(width)},
            missing_columns="insert",
            extra_columns="ignore",
            truncate_ragged_lines=True,
            raise_if_empty=False,
        )
        yield Batch(cells, pl.Series(records.lines[part]), pl.Series(records.fields[part]))


def _records(source: Source, separator: str) -> Iterator[_Records]:
    rest = b""  # A record whose quoted field goes on in the next block.
    line = 1
    for block_line, block in source.blocks():
        line = line if rest else block_line
        data = rest + block
        if f'{separator} "'.encode() in data:  # Polars takes no space beside a field's quotes.
            field = rf'(?<![^{re.escape(separator)}\n]) *+("(?:[^"]++|"")*+(?:"|\Z)) *'
            data = re.sub(field.encode(), rb"\1", data)
        quotes = _field_quotes(source, data, separator, line)
        feeds = _positions(data, _LINE_FEED)
        last_lines = np.flatnonzero(np.searchsorted(quotes, feeds) % 2 == 0)
        ends = feeds[last_lines] + 1
        lines = line + np.concatenate([[0], last_lines + 1])
        if len(long := np.flatnonzero(np.diff(ends, prepend=0) > limits.ROW_BYTES)):
            raise source.row_too_long(int(lines[long[0]]))
        if len(ends):
            fields = _count_fields(data, separator, quotes, ends)
            yield _Records(data, ends, lines[:-1], fields, quoted=len(quotes) > 0)
        rest, line = data[ends[-1] if len(ends) else 0 :], int(lines[-1])
        if len(rest) > limits.ROW_BYTES:
            break
    if rest:
        raise source.error(_UNCLOSED, line)


def _positions(data: bytes, byte: int) -> np.ndarray:
    if byte not in data:
        return np.zeros(0, np.int64)
    return np.flatnonzero(np.frombuffer(data, np.uint8) == byte)


def _count_fields(data: bytes, separator: str, quotes: np.ndarray, ends: np.ndarray) -> np.ndarray:
    separators_before = _counter(data, ord(separator))
    before = separators_before(quotes[: len(quotes) // 2 * 2])
    quoted = np.concatenate([[0], np.cumsum(before[1::2] - before[::2])])
    up_to_end = separators_before(ends) - quoted[np.searchsorted(quotes, ends) // 2]
    return np.diff(up_to_end, prepend=0) + 1


def _counter(data: bytes, byte: int) -> Callable[[np.ndarray], np.ndarray]:
    """How often the byte occurs before given positions. Counting bits beats listing its places."""
    bits = np.packbits(np.frombuffer(data, np.uint8) == byte, bitorder="little")
    words = np.pad(bits, (0, 8 - len(bits) % 8)).view("<u8")
    totals = np.bitwise_count(words).cumsum(dtype=np.int64)
    return lambda at: totals[at >> 6] - np.bitwise_count(words[at >> 6] >> (at & 63).astype("u8"))


def _field_quotes(source: Source, data: bytes, separator: str, line: int) -> np.ndarray:
    """Where the quotes are. They must enclose whole fields, or stand doubled inside them."""
    quotes, codes = _positions(data, _QUOTE), np.frombuffer(data, np.uint8)
    edge = np.zeros(256, bool)
    edge[[ord(separator), _QUOTE, _LINE_FEED]] = True
    # The data ends in a line feed, which also stands before a quote at position 0.
    opening, closing = edge[codes[quotes[::2] - 1]], edge[codes[quotes[1::2] + 1]]
    if opening.all() and closing.all():
        return quotes
    if not re.search(rf'(?:^|[\n{re.escape(separator)}]) *"'.encode(), data):
        return quotes[:0]  # No field starts with one, so they are text, as in 12" pizza.
    wrong = min([*np.flatnonzero(~opening)[:1], *np.flatnonzero(~closing)[:1]])
    raise source.error(_BROKEN, line + data.count(b"\n", 0, quotes[2 * wrong]))

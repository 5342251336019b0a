"""What every format is read into: named columns, handed out in batches of rows."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import polars as pl

from askless.files import limits
from askless.files.sources import Source
from askless.files.texts import trimmed

ITEM_COLUMN = "__askless_item__"  # Reserved: no column of a table has this name.
HEAD_ROWS = 300
_ROWS_JUDGED = 1_000
STATEMENT_FORMATS = ("camt", "mt940")
BATCH_CELLS = 4_000_000


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Batch:
    """Rows of cells, with the line of each and its count of fields, which varies only in CSV."""

    cells: pl.DataFrame
    lines: pl.Series
    fields: pl.Series

    @classmethod
    def even(cls, cells: pl.DataFrame, lines: pl.Series) -> "Batch":
        return cls(cells, lines, pl.repeat(cells.width, len(lines), eager=True))

    def __getitem__(self, rows: slice) -> "Batch":
        return Batch(self.cells[rows], self.lines[rows], self.fields[rows])

    def where(self, wanted: pl.Series) -> "Batch":
        if wanted.all():
            return self
        return Batch(
            self.cells.filter(wanted), self.lines.filter(wanted), self.fields.filter(wanted)
        )

    def followed_by(self, more: "Batch") -> "Batch":
        cells, lines = pl.concat([self.cells, more.cells]), pl.concat([self.lines, more.lines])
        return Batch(cells, lines, pl.concat([self.fields, more.fields]))


@dataclass(frozen=True)
class Header:
    """`line` is 0 where there is none. An unsure header may be a row like the others."""

    line: int = 0
    sure: bool = True
    above: list[Row] = field(default_factory=list)


@dataclass(frozen=True)
class Table:
    """`header` is None where the format itself names the columns."""

    source: Source
    format: str
    columns: list[str]
    batches: Callable[[], Iterator[Batch]]
    header: Header | None = None
    fields: range = range(limits.COLUMNS + 1)  # How many fields a whole row has.
    notes: list[str] = field(default_factory=list)

    @cached_property
    def _first(self) -> Batch:
        first = None
        for batch in self.batches():
            first = batch if first is None else first.followed_by(batch)
            if len(first.lines) >= _ROWS_JUDGED:
                break
        none = Batch.even(pl.DataFrame(schema=dict.fromkeys(self.columns, pl.String)), pl.Series())
        return (first or none)[:_ROWS_JUDGED]

    @cached_property
    def head(self) -> pl.DataFrame:
        """The first rows, as trimmed text, with null for an empty cell."""
        return pl.DataFrame([trimmed(as_text(column)) for column in self._first.cells])

    @property
    def head_lines(self) -> pl.Series:
        return self._first.lines

    def check_overflow(self, batch: Batch) -> None:
        """Refuse a row with too many fields, since its cells may all have slipped."""
        if len(lines := batch.lines.filter(batch.fields >= self.fields.stop)):
            cause = f"the row has more than the table's {len(self.columns)} fields"
            raise self.source.error(f"{cause}; a separator in it may lack quotes", lines[0])

    @property
    def open_to_guesses(self) -> bool:
        """Whether cells may show what names do not. A statement or a sender says it in full."""
        own = self.format == "jsonl" and "text" in self.columns
        return not own and self.format not in STATEMENT_FORMATS

    @property
    def numbered(self) -> bool:
        """Whether the columns have only their numbers for names."""
        return self.header is not None and self.header.line == 0


def as_text(cells: pl.Series) -> pl.Series:
    """A column of any type as text; lists, records and bytes have none."""
    if cells.dtype.is_nested() or cells.dtype in (pl.Binary, pl.Duration, pl.Object):
        return pl.repeat(None, len(cells), dtype=pl.String, eager=True).alias(cells.name)
    text = cells.cast(pl.String)
    return text.str.strip_suffix(".0").replace("NaN", None) if cells.dtype.is_float() else text


def converted(name: str, convert: Callable[[pl.Series], pl.Series]) -> pl.Expr:
    """A stored column of any type, as the text that `convert` makes of it."""
    return pl.col(name).map_batches(lambda c: convert(as_text(c)), pl.String, is_elementwise=True)


def lowered(cells: pl.Series) -> pl.Series:
    """A column of any type as it is compared with marks and words."""
    return as_text(cells).str.strip_chars().str.to_lowercase()


def blank(cells: pl.DataFrame) -> pl.Series:
    """Which rows hold nothing but spaces."""
    rows = pl.repeat(True, cells.height, eager=True)
    for column in cells:
        if not rows.any():
            break
        spaces = column.str.strip_chars() == "" if column.dtype == pl.String else False
        rows &= column.is_null() | spaces
    return rows


def distinct_names(cells: Iterable[str]) -> list[str]:
    """Column names: a nameless column goes by its number, and a repeated name gets a count."""
    names: dict[str, None] = {ITEM_COLUMN: None}
    for number, cell in enumerate(cells, start=1):
        name = base = cell.strip() or str(number)
        if re.fullmatch(r"\*|\^.*\$", name, re.DOTALL):
            name = base = f"{name} "  # Polars would take it for a pattern.
        count = 1
        while name in names:
            count += 1
            name = f"{base} ({count})"
        names[name] = None
    return list(names)[1:]

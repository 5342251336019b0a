"""Finding the header among the first rows of a CSV file or a sheet."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from askless.files.amounts import any_amounts
from askless.files.dates import could_be_dates
from askless.files.sources import Source
from askless.files.tables import Batch, Header, Row, Table, blank, distinct_names
from askless.files.vocabulary import word_key

LONGEST_NAME = 100
CONVINCING = 2  # So many usual names make a row the header, whatever stands above it.


@dataclass(frozen=True)
class Expected:
    """What a header may hold: usual names (as word keys), and those that the user gave."""

    usual: Collection[str]
    given: Collection[str] = ()
    line: int | None = None
    assume_header: bool = True  # Whether unknown names can make a header.

    def score(self, cells: Sequence[str]) -> int:
        keys = {word_key(cell) for cell in cells if len(cell) <= LONGEST_NAME} - {""}
        given = {word_key(name) for name in self.given if not name.isdecimal()}
        return sum(CONVINCING if key in given else key in self.usual for key in keys)


class _Look(NamedTuple):
    row: Row
    filled: int
    values: int  # Dates and amounts
    score: int


def count_values(rows: Sequence[Sequence[str]]) -> list[int]:
    """How many dates and amounts each row holds."""
    found = {cell for row in rows for cell in row if len(cell) < 50 and any(map(str.isdigit, cell))}
    cells = pl.Series(list(found), dtype=pl.String)
    values = set(cells.filter(any_amounts(cells).is_not_null() | could_be_dates(cells)))
    return [sum(cell in values for cell in row) for row in rows]


def usual_count(counts: Sequence[int]) -> int:
    """The most common count; of several, the largest."""
    return max(((times, count) for count, times in Counter(counts).items()), default=(0, 0))[1]


def headed_table(
    source: Source,
    format: str,
    rows: list[Row],
    grid: Callable[[int], Iterator[Batch]],
    expected: Expected,
    notes: Sequence[str] = (),
) -> Table:
    """`rows` are the first that are not blank; `grid(n)` is the whole file, n cells to a row."""
    if not rows:
        raise source.error("it is empty")
    header, names = _find_header(source, rows, expected)
    start = max([header.line, *(row.line for row in header.above)])
    body = [row.cells for row in rows if row.line > start]
    usual = usual_count([len(cells) for cells in body])
    named = _last_filled(names)
    # A nameless column counts if most rows reach it: a stray separator makes no column.
    width = max([named, *(_last_filled(cells[:usual]) for cells in body)])
    if header.line and width > len(names) and format == "csv":
        width = len(names)
    source.check_width(max(width, len(names), usual))
    columns = distinct_names([*names, *[""] * width][:width])
    widest = max(len(names), usual, width)

    def batches() -> Iterator[Batch]:
        for batch in grid(widest):
            yield _cut(batch.where((batch.lines > start) & ~blank(batch.cells)), columns, widest)

    fields = range(min(width, usual or width), widest + 1)
    return Table(source, format, columns, batches, header, fields, list(notes))


def _cut(batch: Batch, columns: list[str], widest: int) -> Batch:
    """Name the columns. A row with something beyond them counts as having too many fields."""
    cells = batch.cells[:, : len(columns)]
    cells.columns = columns
    spills = (~blank(batch.cells[:, len(columns) :])).arg_true()
    return Batch(cells, batch.lines, batch.fields.clone().scatter(spills, widest + 1))


def _last_filled(cells: Sequence[str]) -> int:
    return max((number for number, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _find_header(source: Source, rows: list[Row], expected: Expected) -> tuple[Header, list[str]]:
    if expected.line == 0:
        return Header(), []
    if expected.line is not None:
        row = next((row for row in rows if row.line == expected.line), None)
        if row is None:
            raise source.error(f"--header {expected.line} names no line with column names")
        return Header(row.line, above=rows[: rows.index(row)]), row.cells

    looks = [
        _Look(row, sum(bool(cell.strip()) for cell in row.cells), values, expected.score(row.cells))
        for row, values in zip(rows, count_values([row.cells for row in rows]), strict=True)
    ]
    look, is_header, sure = _likeliest(looks)
    above = rows[: rows.index(look.row)]
    if is_header and (look.score or expected.assume_header):
        return Header(look.row.line, sure, above), look.row.cells
    return Header(0, sure, above), []


def _likeliest(looks: list[_Look]) -> tuple[_Look, bool, bool]:
    """The row that starts the table, whether it holds names, and whether that is certain."""
    named = [look for look in looks if look.score > look.values]
    best = max(named, key=lambda look: look.score, default=None)
    on_top = _on_top_of_values(looks)
    if on_top and (not best or on_top.filled > best.filled):
        return on_top, True, True
    if best and best.score >= CONVINCING:
        # Deep in a table of words, a row may hold usual names by chance.
        by_chance = (
            named[0] is looks[0] and looks[0].filled >= best.filled and best not in looks[:2]
        )
        return looks[0] if by_chance and not _follows_titles(looks, best) else best, True, True

    # Titles and balances above a table have fewer cells than its rows.
    usual = usual_count([look.filled for look in looks if look.filled > 1] or [1])
    if sum(look.filled > 1 for look in looks) * 2 < len(looks):
        usual = 1
    start = next(n for n, look in enumerate(looks) if look.filled * 2 > usual or look is best)
    first = looks[start]
    if best and (best is first or _follows_titles(looks, best)):
        return best, True, True
    if first.values:
        return first, False, True
    data = next((n for n in range(start + 1, len(looks)) if looks[n].values), None)
    if data is not None and sum(look.values > 0 for look in looks[data:]) * 2 >= len(looks) - start:
        return first, True, True
    return first, True, False


def _on_top_of_values(looks: list[_Look]) -> _Look | None:
    """A header in any language: words, in more cells than any row before, on dates and amounts."""
    widest, found = 0, None
    for look, below in pairwise(looks):
        if not look.values and widest < look.filled >= below.filled and below.values > 1:
            found = look
        widest = max(widest, look.filled)
    return found


def _follows_titles(looks: list[_Look], look: _Look) -> bool:
    """Whether just a few rows stand above this one, with a gap after them."""
    index = looks.index(look)
    return 0 < index <= 10 and look.row.line > looks[index - 1].row.line + 1 and not look.values

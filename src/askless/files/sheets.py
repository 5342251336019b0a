"""Writing workbooks whose cells hold exactly the values that they were given."""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from askless.errors import TooLargeError
from askless.files.amounts import MARKS, parse_amounts
from askless.files.cells import flat, with_text
from askless.files.texts import trimmed

XLSX_ROWS = 1_048_575
XLSX_CELL = 32_767

_DIGITS_KEPT = 15
_FIGURE = r"^[+-]?(?:0|[1-9][0-9.,'’\p{Zs}]{0,14})(?:[.,][0-9]{1,4})?$"


@contextmanager
def workbook(path: Path) -> Iterator[Any]:
    from xlsxwriter import Workbook

    # The sheets' rows wait beside the output, where whatever deletes that finds them too.
    with TemporaryDirectory(prefix=".", dir=path.parent) as scratch:
        settings = {"constant_memory": True, "tmpdir": scratch, "default_date_format": "yyyy-mm-dd"}
        with Workbook(path, settings) as book:
            yield book


def add_sheet(
    book: Any, frame: pl.LazyFrame, name: str | None = None, *, amounts: Collection[str] = ()
) -> Any:
    """Text stays text, except in the columns named in `amounts`."""
    rows = flat(frame).head(XLSX_ROWS + 1).collect()
    if rows.height > XLSX_ROWS:
        raise TooLargeError(f"A sheet holds {XLSX_ROWS:,} rows at most; write .csv or .parquet.")
    if any((cells.str.len_chars() > XLSX_CELL).any() for cells in rows.select(pl.col(pl.String))):
        raise TooLargeError(f"A cell holds {XLSX_CELL:,} characters at most; write .csv instead.")
    rows = pl.DataFrame([_as_figures(c) if c.name in amounts else c for c in rows])
    rows = pl.DataFrame([_exact(cells) for cells in rows])

    sheet = book.add_worksheet(name)
    sheet.add_write_handler(str, _write_text)
    sheet.add_write_handler(float, _write_float)
    moment = book.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"})
    sheet.add_write_handler(datetime, lambda _, *cell: sheet.write_datetime(*cell[:3], moment))
    clock = book.add_format({"num_format": "hh:mm:ss"})
    sheet.add_write_handler(time, lambda _, *cell: sheet.write_datetime(*cell[:3], clock))
    sheet.freeze_panes(1, 0)
    sheet.write_row(0, 0, rows.columns)
    for number, row in enumerate(rows.iter_rows(), start=1):
        sheet.write_row(number, 0, row)
    return sheet


def _as_figures(cells: pl.Series) -> pl.Series:
    """Amounts as numbers, if they have one meaning and nothing else is written with them."""
    if cells.dtype != pl.String:
        return cells
    figures = trimmed(cells)
    if not figures.str.contains(_FIGURE).all() or _too_many_digits(figures):
        return cells
    readings = [parse_amounts(figures, mark) for mark in MARKS]
    whole = [amounts for amounts in readings if amounts.count() == figures.count()]
    return whole[0].alias(cells.name) if whole and whole[0].equals(whole[-1]) else cells


def _exact(cells: pl.Series) -> pl.Series:
    """The column as text, if a spreadsheet would change one of its values."""
    kind = cells.dtype
    if kind.is_float():  # By way of text, a 32-bit 0.1 stays 0.1.
        cells = cells if kind == pl.Float64 else cells.cast(pl.String).cast(pl.Float64)
        changes = (cells.is_finite() & (cells.abs() >= 10.0**_DIGITS_KEPT)).any()
    elif kind.is_numeric():
        changes = _too_many_digits(cells.cast(pl.String))
    elif kind.is_temporal():
        changes = (
            getattr(kind, "time_zone", None) is not None
            or (kind != pl.Date and (cells.dt.nanosecond() != 0).any())
            or (kind != pl.Time and not cells.dt.year().is_between(1901, 9999).all())
        )
    else:
        changes = False
    return with_text(pl.LazyFrame(cells), [cells.name]).collect().to_series() if changes else cells


def _too_many_digits(figures: pl.Series) -> bool:
    significant = figures.str.replace(r"(\.[0-9]*?)0+$", "${1}")
    return (significant.str.count_matches("[0-9]") > _DIGITS_KEPT).any()


def _write_text(sheet: Any, row: int, column: int, text: str, *_: object) -> Any:
    """Left to itself, the library makes formulas and links of text that looks like them."""
    return sheet.write_string(row, column, text)


def _write_float(sheet: Any, row: int, column: int, number: float, *_: object) -> Any:
    if math.isfinite(number):
        return sheet.write_number(row, column, _EveryDigit(number))
    return sheet.write_string(row, column, str(number))


class _EveryDigit(float):
    """The library formats a number to 16 digits, and some need 17."""

    def __format__(self, _: str) -> str:
        return repr(float(self))

"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import IO

import polars as pl
from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from askless.files import limits
from askless.files.headers import CONVINCING, Expected, headed_table
from askless.files.sources import CHUNK_BYTES, Source, quoted
from askless.files.tables import BATCH_CELLS, HEAD_ROWS, Batch, Row, Table

_ROW = re.compile(rb' r="[A-Z]*([0-9]{4,9})"')
_FAR_COLUMN = re.compile(rb' r="([A-Z]{2,3})[0-9]+"[^>]{0,200}[^/]>')
_LIKE_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_DAMAGE = (
    CalamineError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)
_EXACT_BELOW = 1e15  # A spreadsheet keeps 15 digits.


def open_workbook(source: Source, expected: Expected, wanted: str | None) -> Table:
    try:
        if zipfile.is_zipfile(source.path):
            _check_archive(source)
        with source.path.open("rb") as file:  # Given a path, the library trusts its suffix.
            book = CalamineWorkbook.from_filelike(file)
        sheet = _choose_sheet(source, book, expected, wanted)
    except PasswordError:
        raise source.error("the workbook has a password; save it without one") from None
    except _DAMAGE:
        raise source.error("it is damaged or cut off, or is not a workbook") from None
    source.check_width(sheet.width)

    def grid(width: int) -> Iterator[Batch]:
        rows = _rows(sheet)
        while part := list(islice(rows, BATCH_CELLS // 10 // width)):
            columns = islice(zip(*(row.cells for row in part), strict=True), width)
            cells = {
                str(n): pl.Series(column).replace("", None) for n, column in enumerate(columns)
            }
            yield Batch.even(pl.DataFrame(cells), pl.Series([row.line for row in part]))

    notes = [f"Read the sheet {quoted(sheet.name)}."] if len(book.sheet_names) > 1 else []
    return headed_table(source, "excel", _first_rows(sheet), grid, expected, notes)


def _choose_sheet(
    source: Source, book: CalamineWorkbook, expected: Expected, wanted: str | None
) -> CalamineSheet:
    names = book.sheet_names
    listed = ", ".join(map(quoted, names[:20]))
    if wanted is not None:
        numbered = {str(number): name for number, name in enumerate(names, start=1)}
        name = (numbered | {name.casefold(): name for name in names}).get(wanted.casefold())
        if name is None:
            raise source.error(f"it has no sheet {quoted(wanted)}, only {listed}")
        return book.get_sheet_by_name(name, load_merged_cells=False)

    filled, headed = [], []
    for about in book.sheets_metadata:
        if about.typ == SheetTypeEnum.WorkSheet and about.visible == SheetVisibleEnum.Visible:
            sheet = book.get_sheet_by_name(about.name, load_merged_cells=False)
            if rows := _first_rows(sheet):
                filled.append(sheet)
                if max(expected.score(row.cells) for row in rows) >= CONVINCING:
                    headed.append(sheet)
            if len(headed) > 1:
                break
    if not filled:
        raise source.error("it is empty")
    if len(headed or filled) > 1:
        raise source.error(f"it has several sheets ({listed}); name one with --sheet")
    return (headed or filled)[0]


def _first_rows(sheet: CalamineSheet) -> list[Row]:
    return list(islice((row for row in _rows(sheet) if "".join(row.cells).strip()), HEAD_ROWS))


def _rows(sheet: CalamineSheet) -> Iterator[Row]:
    if sheet.start is not None:
        rows: Iterator[Sequence[object]] = sheet.iter_rows(preserve_errors=True)
        for line, values in enumerate(rows, start=1):
            yield Row(line, [v if isinstance(v, str) else _text(v) for v in values])


def _text(value: object) -> str:
    if isinstance(value, float):
        if abs(value) >= _EXACT_BELOW:
            return f"{value:.14E}"
        text = f"{value:.15g}"
        # One more digit says that the point of 1.234 is a decimal mark.
        return f"{text}0" if _LIKE_THOUSANDS.fullmatch(text) else text
    if isinstance(value, CellError):
        return value.value
    if isinstance(value, datetime):
        return value.isoformat(" ", "seconds").removesuffix(" 00:00:00")
    return str(value)


def _check_archive(source: Source) -> None:
    """The library holds a sheet whole, gaps and all, so it is measured first."""
    with zipfile.ZipFile(source.path) as archive:
        members = archive.infolist()
        if not {"[Content_Types].xml", "content.xml"}.intersection(archive.namelist()):
            raise source.error("it is a ZIP archive; unpack it and give the files in it")
        unpacked = sum(member.file_size for member in members)
        source.check_unpacked(unpacked, source.size, limits.WORKBOOK_BYTES)
        for member in members:
            with archive.open(member) as part:  # Fails if it is not the size that it claims.
                rows, columns = _extent(part)
            if rows * columns > limits.SHEET_CELLS:
                raise source.too_large(
                    f"a sheet spans more than {limits.SHEET_CELLS:,} cells; save it as CSV"
                )


def _extent(sheet: IO[bytes]) -> tuple[int, int]:
    """An upper bound on the rows and columns that hold values."""
    rows, columns = 1_000, 26
    while chunk := sheet.read(CHUNK_BYTES):
        last = max(chunk.rfind(b"<row "), 0)
        rows = max([rows, *map(int, _ROW.findall(chunk, last))])
        for letters in set(_FAR_COLUMN.findall(chunk)):
            number = sum((code - ord("@")) * 26**n for n, code in enumerate(reversed(letters)))
            columns = max(columns, number)
    return rows, columns

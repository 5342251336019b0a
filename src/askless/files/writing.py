"""Writing tables that are safe to open in a spreadsheet."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from uuid import uuid4

import polars as pl

from askless.errors import TooLargeError
from askless.files.amounts import MARKS, parse_amounts
from askless.files.texts import trimmed
from askless.outputs import check_output

LABEL_COLUMNS = ("predicted_label", "confidence", "source")
XLSX_ROWS = 1_048_575
XLSX_CELL = 32_767

_FORMULA_START = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
# A sign and then only a figure, perhaps with its currency; or a dash that stands for nothing.
_SIGNED_NUMBER = (
    r"^ *[+-]\p{Zs}*(?:\p{Sc}?\p{Zs}*[.,]?[0-9][0-9.,'’\p{Zs}]*"
    r"(?:[eE][+-]?[0-9]+|\p{Sc}|[A-Z]{3})? *)?$"
)
_FIGURE = r"^[+-]?(?:0|[1-9][0-9.,'’\p{Zs}]{0,14})(?:[.,][0-9]{1,4})?$"


def write_table(frame: pl.LazyFrame | pl.DataFrame, path: Path) -> None:
    """Write the whole table, in the format that the suffix names, or leave the path as it was."""
    check_output(path)
    partial = path.with_name(f".{uuid4().hex}{path.suffix.lower()}")
    try:
        _WRITERS[path.suffix.lower()](frame.lazy(), partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def with_labels(
    original: pl.LazyFrame | pl.DataFrame, labels: pl.LazyFrame | pl.DataFrame
) -> pl.LazyFrame:
    """Append the label columns, row by row; an input's own `source` becomes `input_source`."""
    rows = original.lazy()
    taken = {*rows.collect_schema().names()}
    renamed = {}
    for column in taken.intersection(LABEL_COLUMNS):
        name = column
        while name in taken:
            name = f"input_{name}"
        renamed[column] = name
    return pl.concat([rows.rename(renamed), labels.lazy().select(LABEL_COLUMNS)], how="horizontal")


def restored(cells: pl.Series) -> pl.Series:
    """Text from a CSV file that `write_table` wrote, without the marks that kept it text."""
    bare = cells.str.strip_prefix("'")
    return bare.zip_with(bare.str.contains(_FORMULA_START).fill_null(False), cells)


def _defused(cells: pl.Series) -> pl.Series:
    # Comparing is much quicker than matching, and no formula starts with a letter or a digit.
    text = pl.first()
    harmless = ((text >= "A") & (text <= "~")) | ((text >= "0") & (text <= ":"))
    places = cells.to_frame().select((~harmless).arg_true()).to_series()
    places = places.filter(~cells.gather(places).str.contains(_SIGNED_NUMBER))
    places = places.filter(cells.gather(places).str.contains(_FORMULA_START))
    return cells.clone().scatter(places, "'" + cells.gather(places)) if len(places) else cells


def _flat(frame: pl.LazyFrame) -> pl.LazyFrame:
    """Turn into text what a cell cannot hold, such as a Parquet file's lists."""
    cells = []
    for number, (name, kind) in enumerate(frame.collect_schema().items()):
        cell = pl.nth(number)
        if kind.is_nested():
            encoded = pl.struct(v=cell).struct.json_encode()
            cell = pl.when(cell.is_not_null()).then(encoded.str.slice(len('{"v":')).str.head(-1))
        elif kind == pl.Binary:
            cell = cell.bin.encode("hex")
        elif kind == pl.Duration:
            cell = cell.dt.to_string()
        elif kind in (pl.Categorical, pl.Enum):
            cell = cell.cast(pl.String)
        cells.append(cell.alias(name))
    return frame.select(cells)


def _write_csv(frame: pl.LazyFrame, path: Path) -> None:
    header = _defused(pl.Series(frame.collect_schema().names())).to_frame().transpose()
    with path.open("wb") as file:
        header.write_csv(file, include_header=False)
        file.flush()
        texts = pl.col(pl.String).map_batches(_defused, pl.String, is_elementwise=True)
        _flat(frame).with_columns(texts).sink_csv(file, include_header=False)


def _write_parquet(frame: pl.LazyFrame, path: Path) -> None:
    frame.sink_parquet(path, compression_level=1)


def _as_figures(cells: pl.Series) -> pl.Series:
    """A text column of amounts as numbers, if they have one meaning. Ids stay text."""
    if cells.dtype != pl.String:
        return cells
    written = trimmed(cells)
    figures = written.str.contains(_FIGURE).all() and written.str.contains(r"^-|[.,]").any()
    if not figures:
        return cells
    readings = [parse_amounts(written, mark) for mark in MARKS]
    whole = [amounts for amounts in readings if amounts.count() == written.count()]
    return whole[0].alias(cells.name) if whole and whole[0].equals(whole[-1]) else cells


def _write_xlsx(frame: pl.LazyFrame, path: Path) -> None:
    with workbook(path) as book:
        add_sheet(book, frame)


def workbook(path: Path) -> Any:
    from xlsxwriter import Workbook

    settings = {
        "constant_memory": True,
        "default_date_format": "yyyy-mm-dd",
        "remove_timezone": True,
        "nan_inf_to_errors": True,
    }
    return Workbook(path, settings)


def add_sheet(book: Any, frame: pl.LazyFrame, name: str | None = None) -> Any:
    rows = _flat(frame).head(XLSX_ROWS + 1).collect()
    if rows.height > XLSX_ROWS:
        raise TooLargeError(f"A sheet holds {XLSX_ROWS:,} rows at most; write .csv or .parquet.")
    if any((cells.str.len_chars() > XLSX_CELL).any() for cells in rows.select(pl.col(pl.String))):
        raise TooLargeError(f"A cell holds {XLSX_CELL:,} characters at most; write .csv instead.")
    rows = pl.DataFrame([_as_figures(cells) for cells in rows])
    sheet = book.add_worksheet(name)
    # Left to itself, the library makes formulas and links of text that looks like them.
    sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
    sheet.freeze_panes(1, 0)
    sheet.write_row(0, 0, rows.columns)
    for number, row in enumerate(rows.iter_rows(), start=1):
        sheet.write_row(number, 0, row)
    return sheet


_WRITERS: dict[str, Callable[[pl.LazyFrame, Path], None]] = {
    ".csv": _write_csv,
    ".parquet": _write_parquet,
    ".xlsx": _write_xlsx,
}

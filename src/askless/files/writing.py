"""Writing tables that are safe to open in a spreadsheet."""

from collections.abc import Collection, Iterable
from pathlib import Path
from uuid import uuid4

import polars as pl

from askless.files.cells import flat
from askless.files.outputs import check_output
from askless.files.sheets import add_sheet, workbook

__all__ = [
    "LABEL_COLUMNS",
    "add_sheet",
    "renamed_inputs",
    "restored",
    "with_labels",
    "workbook",
    "write_table",
]

LABEL_COLUMNS = ("predicted_label", "confidence", "source")
PARENT_COLUMNS = ("predicted_parent", "parent_confidence")  # only where classes have parents

_FORMULA_START = r"^(?:[\t\r]|\s*[=+\-@＝＋－＠])"
# A sign and then only a figure, perhaps with its currency; or a dash that stands for nothing.
_SIGNED_NUMBER = (
    r"^ *[+-]\p{Zs}*(?:\p{Sc}?\p{Zs}*[.,]?[0-9][0-9.,'’\p{Zs}]*"
    r"(?:[eE][+-]?[0-9]+|\p{Sc}|[A-Z]{3})? *)?$"
)


def write_table(
    frame: pl.LazyFrame | pl.DataFrame, path: Path, *, amounts: Collection[str] = ()
) -> None:
    """Write the whole table, in the format that the suffix names, or leave the path as it was.

    In a workbook, the text of the columns in `amounts` becomes numbers.
    """
    rows, suffix = frame.lazy(), check_output(path)
    partial = path.with_name(f".{uuid4().hex}.{suffix}")
    try:
        if suffix == "xlsx":
            with workbook(partial) as book:
                add_sheet(book, rows, amounts=amounts)
        elif suffix == "parquet":
            rows.sink_parquet(partial, compression_level=1)
        else:
            _write_csv(rows, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def with_labels(
    original: pl.LazyFrame | pl.DataFrame, labels: pl.LazyFrame | pl.DataFrame
) -> pl.LazyFrame:
    """Append the label columns, row by row; an input's own `source` becomes `input_source`."""
    rows = original.lazy()
    given = labels.lazy().collect_schema()
    added = [*LABEL_COLUMNS, *(name for name in PARENT_COLUMNS if name in given)]
    rows = rows.rename(renamed_inputs(rows.collect_schema(), added))
    return pl.concat([rows, labels.lazy().select(added)], how="horizontal")


def renamed_inputs(columns: Iterable[str], added: Iterable[str]) -> dict[str, str]:
    """New names for those of an input's columns whose names the added ones take."""
    taken, renamed = set(columns), {}
    for column in taken.intersection(added):
        name = column
        while name in taken:
            name = f"input_{name}"
        renamed[column] = name
    return renamed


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


def _write_csv(frame: pl.LazyFrame, path: Path) -> None:
    header = _defused(pl.Series(frame.collect_schema().names())).to_frame().transpose()
    with path.open("wb") as file:
        header.write_csv(file, include_header=False)
        file.flush()
        texts = pl.col(pl.String).map_batches(_defused, pl.String, is_elementwise=True)
        flat(frame).with_columns(texts).sink_csv(file, include_header=False)

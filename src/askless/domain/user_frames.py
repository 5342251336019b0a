"""A user's pandas or polars frame, and giving back one of the same library."""

import sys
from typing import Any

import numpy as np
import polars as pl

from askless.errors import InvalidInputError

Frame = Any  # a pandas or a polars DataFrame; pandas need not be installed


def is_pandas(frame: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(frame, pandas.DataFrame)


def is_frame(given: object) -> bool:
    return isinstance(given, pl.DataFrame | pl.LazyFrame) or is_pandas(given)


def is_missing(value: object) -> bool:
    """None, NaN, or one of pandas' own marks for a missing value."""
    pandas = sys.modules.get("pandas")
    if pandas is not None and (value is pandas.NA or value is pandas.NaT):
        return True
    return value is None or (isinstance(value, float | np.floating) and bool(np.isnan(value)))


def cell_text(value: object) -> str | None:
    """A value as a file would hold it. A column with gaps turns the code 5411 into 5411.0."""
    if is_missing(value):
        return None
    return str(value).removesuffix(".0") if isinstance(value, float | np.floating) else str(value)


def to_polars(frame: Frame) -> pl.DataFrame:
    """The frame's columns, in types that a Parquet file can hold."""
    if isinstance(frame, pl.DataFrame):
        odd = [cells for cells in frame if cells.dtype == pl.Object]
        return frame.with_columns(_from_values(cells.name, cells.to_list()) for cells in odd)
    if not is_pandas(frame):
        hint = " Call its collect() first." if isinstance(frame, pl.LazyFrame) else ""
        raise InvalidInputError(
            f"Give a pandas or polars DataFrame, not a {type(frame).__name__}.{hint}"
        )
    names = [str(name) for name in frame.columns]
    if twice := [name for name in names if names.count(name) > 1]:
        raise InvalidInputError(f"The frame has two columns named {twice[0]!r}. Rename one.")
    return pl.DataFrame([_from_pandas(name, frame.iloc[:, n]) for n, name in enumerate(names)])


def like(frame: Frame, table: pl.DataFrame) -> Frame:
    """The table in the frame's library."""
    if not is_pandas(frame):
        return table
    pandas = sys.modules["pandas"]
    return pandas.DataFrame(
        {
            cells.name: pandas.array(cells.to_list(), "Int64")
            if cells.dtype.is_integer() and cells.has_nulls()
            else cells.to_list()
            for cells in table
        }
    )


def with_columns(frame: Frame, added: pl.DataFrame, renamed: dict[str, str]) -> Frame:
    """A copy with more columns, row for row, and some of its own `renamed`. An index is kept."""
    if not is_pandas(frame):
        return frame.rename(renamed).hstack(added)
    columns = {name: cells.array for name, cells in like(frame, added).items()}
    return frame.rename(columns=renamed).assign(**columns)


def _from_pandas(name: str, cells: Any) -> pl.Series:
    """polars' own conversion would need pyarrow."""
    if cells.dtype.kind == "M":
        return pl.Series(name, cells.dt.tz_localize(None).to_numpy().astype("datetime64[us]"))
    if isinstance(cells.dtype, np.dtype) and cells.dtype.kind in "iufb":
        return pl.Series(name, cells.to_numpy(), nan_to_null=True)
    return _from_values(name, cells.tolist())


def _from_values(name: str, values: list[Any]) -> pl.Series:
    values = [None if is_missing(value) else value for value in values]
    if len({type(value) for value in values} - {type(None)}) == 1:
        try:
            cells = pl.Series(name, values)
        except (TypeError, OverflowError, pl.exceptions.PolarsError):
            pass
        else:
            if cells.dtype != pl.Object and not cells.dtype.is_nested():
                return cells
    return pl.Series(name, [cell_text(value) for value in values], pl.String)

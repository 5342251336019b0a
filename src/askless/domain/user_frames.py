"""A user's pandas or polars frame, and giving back one of the same library.

pandas is no dependency, and its own conversions need pyarrow, so columns cross as NumPy arrays.
"""

import sys
from typing import Any

import polars as pl

from askless.errors import InvalidInputError


def is_frame(given: object) -> bool:
    pandas = sys.modules.get("pandas")
    return isinstance(given, (pl.DataFrame, pl.LazyFrame, *([pandas.DataFrame] if pandas else [])))


def to_polars(frame: Any) -> pl.DataFrame:
    """Missing values become nulls, and a column of mixed objects becomes text."""
    if not is_frame(frame):
        raise InvalidInputError(f"Give a pandas or polars frame, not a {type(frame).__name__}.")
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect()
    names = [str(name) for name in frame.columns]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InvalidInputError(f"The frame has more than one column {repeated[0]!r}.")
    return pl.DataFrame([_column(name, frame.iloc[:, at]) for at, name in enumerate(names)])


def with_columns(frame: Any, added: pl.DataFrame, renamed: dict[str, str]) -> Any:
    """A copy with more columns, row for row, and some of its own `renamed`. An index is kept."""
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return frame.lazy().collect().rename(renamed).hstack(added)
    return frame.rename(columns=renamed).assign(**{cells.name: cells.to_numpy() for cells in added})


def _column(name: str, cells: Any) -> pl.Series:
    values = cells.to_numpy()
    if values.dtype != object and not hasattr(cells.dtype, "na_value"):
        return pl.Series(name, values, nan_to_null=True)
    values = cells.astype(object).where(cells.notna(), None).tolist()
    if len({type(value) for value in values if value is not None}) == 1:
        column = pl.Series(name, values, strict=False)
        if column.dtype != pl.Object and column.null_count() == values.count(None):
            return column
    return pl.Series(name, [None if value is None else str(value) for value in values], pl.String)

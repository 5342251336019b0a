"""A user's pandas or polars frame: read as a file would be, and given back in its own library."""

import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from askless.errors import InvalidInputError
from askless.files.options import ReadOptions
from askless.files.transactions import Transactions, read_transactions

Frame = Any  # a pandas or a polars DataFrame; pandas need not be installed


def is_pandas(frame: object) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(frame, pandas.DataFrame)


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


def read_frame(table: pl.DataFrame, options: ReadOptions) -> Transactions:
    """Read every row as `askless import` would, so that a project would learn the same from it."""
    if table.is_empty():
        raise InvalidInputError("The frame has no rows.")
    with TemporaryDirectory(prefix="askless-frame-") as folder:
        storable = table.select(pl.exclude(pl.Object))
        storable.write_parquet(file := Path(folder, "frame.parquet"), compression="lz4")
        try:
            read = read_transactions(
                file, options.model_copy(update={"every_row": True}), name="The frame"
            )
        except InvalidInputError as error:
            raise type(error)(_for_python(str(error))) from None
    return replace(read, layout=read.layout.model_copy(update={"options": options}))


def take(frame: Frame, places: Sequence[int]) -> Frame:
    return frame.iloc[list(places)].copy() if is_pandas(frame) else frame[list(places)]


def rows_as_dicts(frame: Frame) -> list[dict[Any, Any]]:
    return list(frame.to_dict("records") if is_pandas(frame) else frame.to_dicts())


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


def with_columns(frame: Frame, added: pl.DataFrame) -> Frame:
    """As in an export, a column of the frame's that is in the way gets the prefix `input_`."""
    renamed = {}
    for column in set(added.columns) & set(frame.columns):
        name = column
        while name in frame.columns:
            name = f"input_{name}"
        renamed[column] = name
    if not is_pandas(frame):
        return frame.rename(renamed).hstack(added)
    columns = {name: cells.array for name, cells in like(frame, added).items()}
    return frame.rename(columns=renamed).assign(**columns)


def _for_python(message: str) -> str:
    """The reader's errors name command-line flags, and count rows from one."""
    message = re.sub(r"^(The frame), line (\d+)", lambda m: f"{m[1]}, row {int(m[2]) - 1}", message)

    def argument(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_").replace("feature", "features")
        return f'{name}="none"' if flag[2] else f"`{name}`"

    return re.sub(r"(?<![\w'])--([a-z][a-z-]+)( none)?", argument, message)

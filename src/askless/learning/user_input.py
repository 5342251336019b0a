"""Transactions that come from Python, as a frame or as lists."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from pathlib import Path
from tempfile import TemporaryDirectory
from types import UnionType
from typing import Any

import numpy as np
import polars as pl

from askless.domain.user_frames import Frame, cell_text, with_columns
from askless.errors import InvalidInputError
from askless.files.layouts import on_top
from askless.files.options import NO_COLUMN, Layout, ReadOptions
from askless.files.transactions import Transactions, read_transactions
from askless.files.writing import renamed_inputs

_AMOUNT = Real | Decimal | None


def read_frame(table: pl.DataFrame, options: ReadOptions) -> Transactions:
    """Read every row as `askless import` would, so that a project would learn the same from it."""
    if table.is_empty():
        raise InvalidInputError("The frame has no rows.")
    with TemporaryDirectory(prefix="askless-frame-") as folder:
        table.write_parquet(file := Path(folder, "frame.parquet"), compression="lz4")
        try:
            read = read_transactions(
                file, options.model_copy(update={"every_row": True}), name="The frame"
            )
        except InvalidInputError as error:
            raise type(error)(_for_python(str(error))) from None
    return replace(read, layout=read.layout.model_copy(update={"options": options}))


def like_earlier(given: ReadOptions, table: pl.DataFrame, layouts: Sequence[Layout]) -> ReadOptions:
    """Take text and amount from where the latest file had them whose text columns the frame has.

    Unlike a file, a frame often has only some of its source's columns, and only some of its rows.
    """
    for layout in reversed(layouts):
        text = layout.used.get("text")
        if not text or not set(text) <= set(table.columns):
            continue
        # A column named `text` is found by itself, and naming it would hide the fields beside it.
        earlier: dict[str, Any] = {"text": layout.options.text if text == ["text"] else text}
        if layout.money and set(layout.money.values()) <= set(table.columns):
            earlier |= {"direction": NO_COLUMN, **layout.money, "flip_signs": layout.flipped}
            earlier |= {"debit_mark": layout.options.debit_mark, "decimal": layout.decimal}
        return on_top(given, ReadOptions(**earlier))
    return given


def with_label_columns(frame: Frame, labels: pl.DataFrame) -> Frame:
    """As in an export, a column of the frame's that is in the way gets the prefix `input_`."""
    return with_columns(frame, labels, renamed_inputs(frame.columns, labels.columns))


def read_lists(
    texts: object, amounts: object, columns: Mapping[str, object]
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The items, and their own columns."""
    texts = _listed(texts, str, "text")
    numbers = [None] * len(texts) if amounts is None else _listed(amounts, _AMOUNT, "amount")
    if len(numbers) != len(texts):
        raise InvalidInputError("Give as many amounts as texts, or none.")
    given = {"text": texts, "amount": [None if n is None else float(n) for n in numbers]}
    items = pl.DataFrame(given, {"text": pl.String, "amount": pl.Float64}).fill_nan(None)
    items = items.with_columns(id=pl.lit(None, pl.String), date=pl.lit(None, pl.Date))
    return items, pl.DataFrame([items["text"], *_columns(columns, len(texts))])


def _columns(columns: Mapping[str, object], count: int) -> Iterator[pl.Series]:
    for name, given in columns.items():
        values = _listed(given, str | _AMOUNT, f"{name} value")
        if len(values) != count or name == "text":
            raise InvalidInputError(
                f"{name!r} must be a further column, with a value for each text."
            )
        yield pl.Series(name, list(map(cell_text, values)), pl.String)


def _listed(given: object, kind: type | UnionType, noun: str) -> list[Any]:
    """The entries of a list, an array or a column. Rows are refused, since they hold the label."""
    entries = np.asarray(given).tolist() if hasattr(given, "__array__") else given
    if not isinstance(entries, Sequence) or isinstance(entries, str | bytes):
        raise InvalidInputError(f"Give a list of {noun}s, not a {type(given).__name__}.")
    for place, entry in enumerate(entries):
        if not isinstance(entry, kind) or isinstance(entry, bool):
            raise InvalidInputError(
                f"Give a list or one column of {noun}s: entry {place} of this "
                f"{type(given).__name__} is of type {type(entry).__name__}."
            )
    return list(entries)


def _for_python(message: str) -> str:
    """The reader's errors name command-line flags, and count rows from one."""
    message = re.sub(r"^(The frame), line (\d+)", lambda m: f"{m[1]}, row {int(m[2]) - 1}", message)

    def argument(flag: re.Match[str]) -> str:
        name = flag[1].replace("-", "_").replace("feature", "features")
        return f'{name}="none"' if flag[2] else f"`{name}`"

    return re.sub(r"(?<![\w'])--([a-z][a-z-]+)( none)?", argument, message)

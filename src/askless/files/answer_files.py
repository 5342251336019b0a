"""The file of `export --answers`, which is read back exactly as it was written."""

from collections.abc import Sequence

import polars as pl

from askless.files.writing import renamed_inputs

ITEM_COLUMNS = ("id", "text", "amount", "date", "account")
ANSWER_COLUMNS = ("label", "annotator", "votes", "believed")


def is_answers_file(columns: Sequence[str]) -> bool:
    return {*ITEM_COLUMNS, *ANSWER_COLUMNS} <= {*columns}


def answers_table(items: pl.DataFrame, further: pl.DataFrame) -> pl.DataFrame:
    """`items` has the item's and the answer's columns; `further` the file's others, row for row."""
    own = items.select(*ITEM_COLUMNS, *ANSWER_COLUMNS)
    return own.hstack(further.rename(renamed_inputs(further.columns, own.columns)))

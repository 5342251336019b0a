"""The file of `export --answers`, which is read back exactly as it was written."""

from collections.abc import Sequence

import polars as pl

from askless.files.cells import stacked
from askless.files.imports import StoredImport
from askless.files.recovery import likely_layout
from askless.files.row_files import STORED_ITEMS
from askless.files.tables import ITEM_COLUMN
from askless.files.writing import renamed_inputs

ITEM_COLUMNS = ("id", "text", "amount", "date", "account")
ANSWER_COLUMNS = ("label", "annotator", "votes", "believed")


def is_answers_file(columns: Sequence[str]) -> bool:
    return {*ITEM_COLUMNS, *ANSWER_COLUMNS} <= {*columns}


def answers_table(parts: Sequence[StoredImport], answers: pl.DataFrame) -> pl.DataFrame:
    """The items of `parts`, each one's `ANSWER_COLUMNS` from `answers`, and its further columns."""
    items = pl.concat([STORED_ITEMS.to_frame(), *(rows.items.collect() for rows in parts)])
    own = items.drop("label").join(answers, "item", "left", maintain_order="left")
    own = own.select(*ITEM_COLUMNS, *ANSWER_COLUMNS)
    further = stacked([pl.LazyFrame(schema={ITEM_COLUMN: pl.Int64}), *map(_further, parts)])
    further = further.rename(renamed_inputs(further.collect_schema(), own.columns))
    return own.hstack(further.collect()).drop(ITEM_COLUMN)


def _further(rows: StoredImport) -> pl.LazyFrame:
    """The file's columns that say more than the item does."""
    used = [name for names in likely_layout(rows).used.values() for name in names]
    answer = ANSWER_COLUMNS if is_answers_file(rows.columns) else ()
    return rows.original.drop(pl.selectors.by_name([*used, *answer], require_all=False))

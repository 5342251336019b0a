"""The table of delivered labels: `item` (ascending), `class_id`, `confidence` and `source`."""

import polars as pl

from askless.learning.item_index import with_values

SOURCE = pl.Enum(["model", "rule", "person"])


def overwritten(labels: pl.DataFrame, said: pl.DataFrame) -> pl.DataFrame:
    """With what people `said`: a `class_id` and a `confidence` for each of some items."""
    labels = labels.with_columns(pl.col("source").cast(SOURCE))
    return with_values(labels, said.with_columns(source=pl.lit("person", SOURCE)))

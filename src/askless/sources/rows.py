"""What a rule system is shown of a row."""

from collections.abc import Iterable

import polars as pl

# The name under which a rule system reads the labels that came with `--label`.
IMPORTED_LABELS = "__askless_label__"

# The bank's own id where there is one.
ITEM_ID = pl.coalesce(pl.col("id"), pl.col("item").cast(pl.String)).alias("id")


def rule_rows(items: pl.DataFrame, original: pl.DataFrame, columns: Iterable[str]) -> pl.DataFrame:
    """What a rule system is shown: the item, and those of the file's columns that it names."""
    if "item" not in items:
        items = items.with_row_index("item")
    own = [original.get_column(n) for n in columns if n in original and n != IMPORTED_LABELS]
    labels = items.get_column("label", default=pl.repeat(None, len(items), eager=True))
    struct = pl.DataFrame([*own, labels.alias(IMPORTED_LABELS)]).to_struct("original")
    return items.select(ITEM_ID, "text", "amount", "date").with_columns(struct)

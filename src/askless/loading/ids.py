"""Finding items by the bank's own ids."""

from collections.abc import Iterable, Sequence

import polars as pl

from askless.loading.rows import scan_items
from askless.runtime.storage import Storage
from askless.v1 import store_pb2 as pb


def find_by_id(storage: Storage, imports: Iterable[pb.Import], ids: Sequence[str]) -> pl.LazyFrame:
    """Several accounts may have an item with the same id."""
    wanted = pl.Series(ids, dtype=pl.String).implode()
    return scan_items(storage, imports).filter(pl.col("id").is_in(wanted))

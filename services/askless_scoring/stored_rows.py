"""A few of the pool's items as a prediction would see them, without loading the pool."""

from collections.abc import Sequence

import polars as pl

from askless.files.recovery import likely_layout
from askless.learning.columns import kinds_of, with_fields
from askless.learning.labeller import Labeller
from askless.learning.method import FIELD_COLUMNS, Model
from askless.loading.rows import find_items, find_original, only_columns, open_import
from askless.runtime.storage import Storage
from askless.sources.rows import rule_rows
from askless.v1 import store_pb2 as pb


def find_with_fields(
    storage: Storage, manifest: pb.Manifest, numbers: Sequence[int], model: Model
) -> pl.DataFrame:
    """Those that still exist, in order of number, with the model's fields."""
    found = find_items(storage, manifest, numbers)
    items = found.select("item", "id", "text", "amount", "date").collect()
    if not model.fields or items.is_empty():
        return items
    firsts = pl.Series([row.first_item for row in manifest.imports])
    holders = items.with_columns(holder=firsts.search_sorted(items["item"], "right") - 1)
    parts = []
    for (holder,), own in holders.partition_by("holder", as_dict=True, include_key=False).items():
        layout = likely_layout(open_import(storage, manifest.imports[holder]))
        original = find_original(storage, manifest, own["item"].to_list())
        parts.append(with_fields(own, original, layout, kinds_of(model.fields)))
    return pl.concat(parts, how="diagonal")


def find_rows(
    storage: Storage, manifest: pb.Manifest, numbers: Sequence[int], labeller: Labeller
) -> pl.DataFrame:
    """Like `Labeller.rows`."""
    items = find_with_fields(storage, manifest, numbers, labeller.model)
    columns = list({column for rules in labeller.rules for column in rules.spec.columns})
    original = pl.DataFrame()
    if columns:
        original = only_columns(find_original(storage, manifest, numbers), columns).collect()
    return rule_rows(items, original, columns).with_columns(items.select(FIELD_COLUMNS))

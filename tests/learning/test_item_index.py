"""The index, against going through every row."""

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from askless.learning.item_index import ItemIndex, with_values

SCHEMA = {"item": pl.Int64, "group": pl.UInt64, "shareable": pl.Boolean}
ITEMS = st.integers(0, 60)
POOLS = st.dictionaries(ITEMS, st.tuples(st.integers(0, 5), st.booleans())).map(
    lambda rows: pl.DataFrame(
        [(item, *rest) for item, rest in sorted(rows.items())], SCHEMA, orient="row"
    ).with_columns(text=pl.col("item").cast(pl.String))
)
seeded = settings(derandomize=True, deadline=None, max_examples=60)


@seeded
@given(POOLS, st.lists(ITEMS))
def test_named_items_are_found_once_and_erased_ones_not_at_all(rows, items):
    found = ItemIndex(rows).named(pl.Series(items, dtype=pl.Int64), "shareable", "text")
    assert found.equals(rows.filter(pl.col("item").is_in(items)))


@seeded
@given(POOLS, st.integers(1, 9), st.integers(0, 3))
def test_a_draw_is_the_start_of_one_order_with_the_shareable_first(rows, count, seed):
    index = ItemIndex(rows)
    groups = index.groups["group"].reverse()
    every, some = (index.drawn(groups, most, seed) for most in (100, count))
    assert sorted(every["item"]) == rows["item"].to_list()
    assert some.equals(every.filter(pl.int_range(pl.len()).over("group") < count))
    assert some["group"].unique(maintain_order=True).equals(groups)
    for _, own in every.group_by("group"):
        assert own["shareable"].to_list() == sorted(own["shareable"], reverse=True)


@seeded
@given(POOLS, st.sets(ITEMS))
def test_values_go_to_their_items_and_leave_the_pool_as_it_was(rows, items):
    values = pl.DataFrame({"item": list(items)}, {"item": pl.Int64}).with_columns(text=pl.lit("x"))
    texts = with_values(rows, values)["text"].to_list()
    assert texts == ["x" if item in items else str(item) for item in rows["item"]]
    assert "x" not in rows["text"]

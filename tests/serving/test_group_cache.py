import numpy as np
import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from askless.learning.group_cache import GroupCache


def ids(numbers):
    return pl.Series(numbers, dtype=pl.UInt64)


def scores(groups):
    return np.outer(groups.to_numpy() % 97, [1, 2]).astype(np.float32)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.lists(st.integers(0, 12) | st.just(2**64 - 1), unique=True), max_size=12))
def test_a_small_cache_gives_what_computing_would(calls):
    cache = GroupCache(most_bytes=550)
    for groups in map(ids, calls):
        assert np.array_equal(cache.get(groups, scores), scores(groups))


def test_a_group_is_computed_once_until_newer_ones_push_it_out():
    cache, computed = GroupCache(most_bytes=550), []

    def compute(groups):
        computed.extend(groups)
        return scores(groups)

    for groups in ([1, 2, 3], [3, 4, 1], [5, 6], [6, 2, 1]):
        cache.get(ids(groups), compute)
    assert computed == [1, 2, 3, 4, 5, 6, 1]

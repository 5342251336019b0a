from collections import defaultdict

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askless.errors import InvalidInputError
from askless.privacy.sharing import as_shown, held_by_many


def shareable(rows, **options):
    items = pl.LazyFrame(rows, schema={"text": pl.String, "account": pl.String}, orient="row")
    items = items.collect()
    return held_by_many([as_shown(items["text"])], items["account"], **options).arg_true().to_list()


def test_twenty_holders_are_needed_by_default():
    rows = [(f"SHOP REF {10**8 + holder}", str(holder)) for holder in range(20)]
    assert shareable(rows) == list(range(20))
    assert shareable(rows[1:] * 5) == []


def test_one_holder_counts_once_and_an_unknown_one_never():
    accounts = ["DE12 34", "de1234", " DE12-34", "DE12.34EUR", "", " ", None]
    rows = [("RENT TO A NEIGHBOUR", account) for account in accounts]
    assert shareable(rows, min_holders=2) == []


def test_a_threshold_that_protects_nobody_is_refused():
    with pytest.raises(InvalidInputError):
        shareable([], min_holders=0)


SHOWN = {"SHOP": 1, "shop": 2, "SHOP #1": 3, "REF 1234567": 4, "REF 765 4321": 4, None: None}


@settings(derandomize=True, deadline=None, max_examples=50)
@given(
    st.lists(st.tuples(st.sampled_from(list(SHOWN)), st.sampled_from([*"abcd", None]))),
    st.integers(1, 3),
)
def test_sharing_agrees_with_counting_by_hand(rows, min_holders):
    holders = defaultdict(set)
    for text, account in rows:
        if text and account:
            holders[SHOWN[text]].add(account)
    expected = [i for i, (text, _) in enumerate(rows) if len(holders[SHOWN[text]]) >= min_holders]
    assert shareable(rows, min_holders=min_holders) == expected


def test_a_value_is_shared_only_by_the_holders_who_have_it_with_that_text():
    texts = pl.Series(["RENT", "RENT", "RENT", "GIFT", "RENT", "RENT"])
    values = pl.Series(["Homes Ltd", "Homes Ltd", "A. Neighbour", "A. Neighbour", None, None])
    shared = held_by_many([texts, values], pl.Series([*"abcdef"]), min_holders=2)
    assert shared.to_list() == [True, True, False, False, False, False]

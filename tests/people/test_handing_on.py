"""Which answer stands for an item, and which keywords stand for the confirmed fixes."""

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from askless.domain.groups import with_groups
from askless.learning.audit.state import AuditState
from askless.learning.rule_fixes import keywords_for
from askless.learning.snapshot import ANSWERS
from askless.learning.verdicts import verdicts
from askless.sources.matching import match_keywords

EXPERT, CLERK, VENDOR = 1, 2, 3


def test_only_what_the_project_believed_is_believed():
    said = {
        0: [(EXPERT, "", 5), (CLERK, "", 6), (VENDOR, "a", 6)],
        1: [(CLERK, "", 5)],
        2: [(VENDOR, "a", 5)],
        3: [(VENDOR, "a", 5), (VENDOR, "b", 5), (VENDOR, "blocked", 6)],
        4: [(VENDOR, "a", 5), (VENDOR, "b", 5), (CLERK, "", 6)],
        5: [(VENDOR, "a", 5), (CLERK, "", 6)],
        6: [(CLERK, "", None)],
        7: [(VENDOR, "blocked", 5)],
    }
    rows = [
        (0, item, who, worker, "class" if class_id else "cannot_tell", class_id, "learn", 1)
        for item, votes in said.items()
        for who, worker, class_id in votes
    ]
    state = AuditState(blocked=[(VENDOR, "blocked")], doubted=[(VENDOR, 0.7)])
    found = verdicts(pl.DataFrame(rows, ANSWERS, orient="row"), [EXPERT], state)
    assert found.filter("decided")["item", "class_id", "believed"].rows() == [
        (0, 5, True),
        (1, 5, True),
        (2, 5, False),
        (3, 5, True),
        (4, 5, False),
        (6, None, True),
    ]


def fixes(labels, wanted):
    """The table for the groups of the `wanted` texts, and the class that it gives each text."""
    texts = pl.DataFrame({"text": list(labels), "class_id": list(labels.values())})
    texts = with_groups(texts.with_columns(amount=-1.0, rows=1)).drop("amount")
    own = texts.filter(pl.col("text").is_in(wanted)).select("group", "class_id")
    table = keywords_for(own.unique(maintain_order=True), texts)
    if table.is_empty():
        return table, [None] * len(labels)
    rules = table.select("regex", pattern="keyword", label=pl.col("class_id").cast(pl.String))
    return table, match_keywords(texts["text"], rules).cast(pl.Int64).to_list()


def test_a_keyword_is_cut_from_the_text_and_is_as_plain_as_the_other_rows_allow():
    labels = {
        "Wal-Mart #3012": 1,
        "WAL MART 77": 1,
        "CARD 0412 McDonald's 12 March": 2,
        "SHELL0123": 3,
        "SHELLY'S (CAFE)": 2,
        "AMAZON 1": 4,
        "AMAZON PRIME": 5,
        "Mixed shop 1": 1,
        "Mixed shop 2": 2,
    }
    wanted = ["WAL MART 77", "CARD 0412 McDonald's 12 March", "SHELL0123", "AMAZON 1"]
    table, matched = fixes(labels, [*wanted, "Mixed shop 1"])
    assert matched == [1, 1, 2, 3, None, 4, None, None, None]
    assert table.filter(~pl.col("regex"))["keyword"].to_list() == [
        "WAL MART",
        "Wal-Mart",
        "McDonald's",
    ]


def test_no_confirmed_fix_gives_an_empty_table():
    assert fixes({"Shop": 1}, [])[0].is_empty()


PIECES = ["shop", "Shop's", "straße", "ＡＢ", "é", "12", "x9", "May", "EREF+", *" \t.*(\\$-#"]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.dictionaries(
        st.lists(st.sampled_from(PIECES), max_size=6).map("".join), st.integers(1, 3), min_size=1
    )
)
def test_no_keyword_gives_a_row_another_class(labels):
    table, matched = fixes(labels, list(labels)[::2])
    assert all(found in (None, own) for found, own in zip(matched, labels.values(), strict=True))
    assert table["rows"].sum() == sum(found is not None for found in matched)

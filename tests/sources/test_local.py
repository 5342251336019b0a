import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from askless.sources.spec_files import parse_rule_spec
from askless.sources.specs import ColumnRules, KeywordRules
from askless.sources.systems import open_rule_system
from askless.synthetic import write_sample


def match(texts, *patterns):
    """The winning pattern for each text. One between slashes is a regular expression."""
    keywords = [{"pattern": p.strip("/"), "label": p, "regex": p[0] == "/"} for p in patterns]
    rows = pl.DataFrame({"text": texts}, schema={"text": pl.String})
    return open_rule_system(KeywordRules(keywords=keywords)).look_up(rows, "").to_list()


def column(rows, name):
    return open_rule_system(ColumnRules(column=name)).look_up(rows, "").to_list()


def test_a_column_abstains_where_it_is_blank_or_absent(rows):
    assert column(rows, "MCC") == ["5411", None, None]
    assert column(rows, "Absent") == [None] * 3
    assert column(rows.drop("original"), "MCC") == [None] * 3


def test_a_column_of_numbers_with_an_odd_name():
    rows = pl.DataFrame({"original": [{"*": 5411.0, "b": 1}, {"*": float("nan"), "b": 2}]})
    assert column(rows, "*") == ["5411", None]


@pytest.mark.parametrize(
    ("text", "keyword"),
    [
        ("TAPR*FRESHWICK12", "Freshwick"),
        ("BÄCKEREI", "bäckerei"),
        ("Ba\u0308ckerei", "bäckerei"),
        ("HAUPTSTRASSE", "straße"),
        ("GAS \u00a0\tSTATION", "gas station"),
        ("C++ (UK) $1", "c++ (uk) $1"),
        ("THE BAR 12", r"/\bbar\b/"),
    ],
)
def test_a_keyword_is_found_however_it_is_written(text, keyword):
    assert match([text, "BARBER", "", None], keyword) == [keyword, None, None, None]


def test_the_first_line_wins_wherever_it_is_in_the_text():
    assert match(["hotel cafe", "cafe hotel"], "cafe", "hotel") == ["cafe", "cafe"]
    assert match(["hotel cafe", "hotel"], "/caf./", "hotel") == ["/caf./", "hotel"]
    assert match(["hotel cafe", "other"], "hotel", "/.*/") == ["hotel", "/.*/"]
    assert match(["abc"], "ab", "bc", "AB") == ["ab"]


def test_a_keyword_outranks_those_that_it_contains():
    texts = ["zip eats", "zip trip", "zip eats hotel"]
    assert match(texts, "zip", "hotel", "zip eats") == ["zip eats", "zip", "zip eats"]


@settings(derandomize=True, deadline=None, max_examples=150)
@given(
    st.lists(st.text("abc", max_size=8), min_size=1, max_size=10),
    st.lists(st.text("abc", min_size=1, max_size=3), min_size=1, max_size=6, unique=True),
)
def test_matching_agrees_with_a_plain_search(texts, keywords):
    def priority(keyword):
        return min(line for line, k in enumerate(keywords) if k in keyword), -len(keyword)

    winners = [min((k for k in keywords if k in t), key=priority, default=None) for t in texts]
    assert match(texts, *keywords) == winners


def test_a_pattern_that_would_backtrack_for_ever_finishes():
    assert match(["a" * 5_000 + "!"], "/^(a+)+$/") == [None]


def test_the_samples_table_gives_the_samples_rule_column(tmp_path):
    truth = write_sample(tmp_path, 2_000)
    _, spec = parse_rule_spec(str(tmp_path / "rules.csv"))
    assert open_rule_system(spec).look_up(truth, "").to_list() == truth["rule"].to_list()

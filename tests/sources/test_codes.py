import polars as pl
import pytest

from askless.sources.codes import to_class_ids, unknown_codes
from askless.sources.specs import ColumnRules, GrpcRules, HttpRules
from askless.sources.systems import cache_keys

CLASS_IDS = {"groceries": 0, "strasse und bahn": 7, "other": 9}
SPEC = ColumnRules(column="c", codes={"G1": "Groceries", "Other": "", "X": "Gone"})


def class_ids(codes):
    frame = pl.LazyFrame({"code": codes})
    return frame.select(to_class_ids(pl.col("code"), SPEC, CLASS_IDS)).collect().to_series()


def test_codes_and_class_names_become_ids():
    ids = class_ids(["g1", "GROCERIES", " Straße  und Bahn", "other", "?", "X", None])
    assert ids.to_list() == [0, 0, 7, None, None, None, None]


@pytest.mark.parametrize("codes", [[], [None], ["?"]])
def test_ids_are_whole_numbers_even_when_there_are_none(codes):
    assert class_ids(codes).dtype == pl.Int64


def test_unknown_codes_are_counted_but_abstentions_are_not():
    codes = pl.Series("count", ["X", "?", "?", "G1", "other", "", None])
    assert list(unknown_codes(codes, SPEC, CLASS_IDS).items()) == [("?", 2), ("X", 1)]


@pytest.mark.parametrize(("kind", "url"), [(HttpRules, "http://a.test"), (GrpcRules, "grpc://a:1")])
def test_a_cache_key_follows_the_version_and_what_is_sent_and_nothing_else(rows, kind, url):
    def key(changes=(), **settings):
        spec = kind(url=url, extra_columns=["MCC"], **settings)
        return cache_keys(spec, rows.with_columns(**dict(changes)))[0]

    def original(**fields):
        return {"original": pl.col("original").struct.with_fields(**fields)}

    sent = [{field: pl.lit(None)} for field in ("id", "text", "amount", "date")]
    different = [key(), key(version="2"), key(original(MCC=pl.lit("1"))), *map(key, sent)]
    assert len(set(different)) == len(different)
    assert key(original(Holder=pl.lit("x")), auth_secret="new", codes={"a": "b"}) == key()


def test_items_share_a_cache_key_when_their_ids_are_not_sent(rows):
    spec = HttpRules(url="http://a.test", field_names={"id": "", "amount": "", "date": ""})
    assert cache_keys(spec, rows.with_columns(text=pl.lit("same"))).n_unique() == 1

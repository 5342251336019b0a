import polars as pl
import pytest
from polars.testing import assert_frame_equal

from askless.domain.groups import with_groups
from askless.errors import InvalidInputError
from askless.synthetic import CLASSES, generate, keyword_table, write_sample


@pytest.fixture(scope="module")
def rows():
    return with_groups(generate(20_000))


def test_a_seed_fixes_the_rows():
    assert_frame_equal(generate(500, seed=3), generate(500, seed=3))
    assert generate(500, seed=3)["text"].to_list() != generate(500, seed=4)["text"].to_list()


def test_only_the_rule_is_ever_missing(rows):
    assert rows.columns[:7] == ["id", "text", "amount", "date", "account", "label", "rule"]
    assert rows.drop("rule").null_count().sum_horizontal().item() == 0
    assert (rows["amount"] != 0).all()


def test_every_class_is_described_and_occurs(rows):
    names = {info.name for info in CLASSES}
    assert all(info.description for info in CLASSES)
    assert set(rows["label"]) == names
    assert set(keyword_table()["class"]) <= names


def test_another_seed_and_size_is_a_test_set_from_the_same_merchants(rows):
    test = with_groups(generate(3_000, seed=1))
    assert pl.concat([rows["id"], test["id"]]).is_unique().all()
    usual = rows.group_by("group").agg(usual=pl.col("label").mode().first())
    seen = test.join(usual, on="group")
    assert 0.6 < len(seen) / len(test) < 0.9
    assert (seen["label"] == seen["usual"]).mean() > 0.95


def test_a_few_merchants_are_heavy_and_most_are_rare(rows):
    sizes = rows["group"].value_counts(sort=True)["count"]
    assert sizes.head(10).sum() > 0.2 * len(rows)
    assert (sizes == 1).mean() > 0.5


def test_the_rules_are_mostly_right_and_err_systematically(rows):
    assert 0.84 < rows["rule"].eq_missing(rows["label"]).mean() < 0.88
    assert 0.02 < rows["rule"].is_null().mean() < 0.08
    meals = rows.filter(pl.col("text").str.contains("ZIPWHEEL EATS"))
    assert set(meals["label"]) == {"Restaurants and cafes"}
    assert set(meals["rule"]) == {"Public transport and taxis"}


def test_refunds_are_positive_and_a_small_purchase_at_a_petrol_station_is_food(rows):
    assert rows.filter(pl.col("text").str.starts_with("REFUND"))["amount"].min() > 0
    station = rows.filter(pl.col("text").str.starts_with("VOLTRANA"))
    snacks, fuel = station.filter(label="Groceries"), station.filter(label="Fuel and charging")
    assert snacks["amount"].min() >= fuel["amount"].max()


def test_card_payments_can_have_a_code_that_mostly_follows_their_class():
    rows = generate(3_000, month=2, codes=True)
    assert_frame_equal(rows.drop("mcc", "date"), generate(3_000, month=3).drop("date"))
    assert set(rows["date"].dt.month()) == {2}
    assert rows.filter(label="Income")["mcc"].is_null().all()
    assert set(rows.filter(mcc="5812")["label"]) == {"Restaurants and cafes"}
    assert rows.filter(mcc="5999")["label"].n_unique() > 5


def test_fewer_merchants_give_fewer_groups():
    assert with_groups(generate(5_000, merchants=10))["group"].n_unique() < 60


def test_a_sample_keeps_the_truth_out_of_its_files(tmp_path):
    truth = write_sample(tmp_path / "sample", 200, seed=2)
    written = pl.read_csv(tmp_path / "sample/transactions.csv", try_parse_dates=True)
    assert_frame_equal(written, truth.drop("label", "rule"))
    assert len(pl.read_csv(tmp_path / "sample/classes.csv")) == len(CLASSES)
    assert_frame_equal(pl.read_csv(tmp_path / "sample/rules.csv"), keyword_table())


@pytest.mark.parametrize("wrong", [{"rows": 0}, {"seed": -1}, {"merchants": 0}])
def test_impossible_sizes_are_refused(wrong):
    with pytest.raises(InvalidInputError):
        generate(**{"rows": 10, **wrong})

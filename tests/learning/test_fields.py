"""What the default method learns from beside the text."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from askless.learning import default
from askless.learning.default import constants
from askless.learning.default.fields import exact_texts
from askless.synthetic import CLASSES
from tests.learning.world import FREE, World, transactions, with_answers

DATA = Path("../shared/data")


def with_codes(rows):
    """Three merchant codes for each class, and a column that says nothing."""
    chance = np.random.default_rng(len(rows))
    mcc = 3 * pl.col("label") + pl.Series(chance.integers(3, size=len(rows)))
    useless = pl.Series(chance.integers(30, size=len(rows)))
    return rows.with_columns(**{"code:mcc": mcc.cast(str), "code:branch": useless.cast(str)})


def accuracy(model, rows):
    return (model.predict(rows).argmax(1) == rows["label"].to_numpy()).mean()


@pytest.fixture(scope="module")
def rows():
    return with_codes(transactions(1500, merchants=3000))


@pytest.fixture(scope="module")
def later():
    return with_codes(transactions(1000, seed=1, merchants=3000))


@pytest.fixture(scope="module")
def by_text(rows, later):
    return accuracy(World(rows.drop("code:mcc", "code:branch")).taught(300), later)


def test_a_campaign_finds_the_code_that_gives_the_class(rows, later):
    model = World(rows).run(128).model
    assert accuracy(model, later) > 0.96
    assert model.kernel.weights["code:mcc"] > 5 * model.kernel.weights["code:branch"]


def test_a_useless_column_costs_nothing(rows, later, by_text):
    assert accuracy(World(rows.drop("code:mcc")).taught(300), later) > by_text - 0.01


def test_a_missing_column_falls_back_to_the_rest(rows, later, by_text):
    model = World(rows).taught(300)
    assert accuracy(model, later.drop("code:mcc", "code:branch")) > by_text - 0.03
    blank = later[:2].with_columns(pl.Series("code:mcc", [None, later["code:mcc"][1]]))
    alone = [model.predict(later[:1].drop("code:mcc")), model.predict(later[1:2])]
    assert np.allclose(model.predict(blank), np.concatenate(alone), atol=1e-3)


def test_the_amount_says_something_about_a_new_text():
    texts = [f"{a}{b}{c}q" for a in "bcdfg" for b in "aeiou" for c in "klmn"]
    large = pl.int_range(pl.len()).hash() % 2
    rows = pl.DataFrame({"text": texts, "rule": None}).with_columns(label=large.cast(int))
    rows = rows.with_columns(amount=-5 - 900 * pl.col("label"))
    assert accuracy(World(rows, classes=CLASSES[:2]).taught(60), rows[60:]) > 0.9


@pytest.mark.parametrize(
    "payees",
    [
        ("PAYPAL *G2A {}", "PAYPAL *C24 {}"),
        ("Zelle to April {}", "Zelle to Julio {}"),
        ("Standing order Ref: RENT {}", "Standing order Ref: GYM {}"),
        ("Transfer to 11112222 on {}", "Transfer to 99998888 on {}"),
    ],
)
def test_payees_of_one_group_are_told_apart_once_answers_differ(payees):
    lines = [(payees[n % 2].format(1000 + n), n % 2, -20.0, None) for n in range(12)]
    rows = pl.DataFrame(lines, ["text", "label", "amount", "rule"], orient="row")
    world = World(rows)
    assert world.pool.features.height == 1
    assert accuracy(world.taught(2), rows[2:]) == 1


def test_a_code_is_kept_as_a_hash_too_short_to_find_it_by():
    accounts = pl.select(pl.format("DE0212030000{}", pl.int_range(10**9, 10**9 + 20_000)))
    assert exact_texts(accounts.to_series()).is_duplicated().any()


def test_answers_beyond_the_exact_regression_still_teach(rows, later, by_text, monkeypatch):
    monkeypatch.setattr(constants, "MOST_EXACT", 60)
    world = World(rows.drop("code:mcc", "code:branch"))
    assert accuracy(world.taught(300), later) > by_text - 0.03


def test_labels_that_differ_by_the_exact_text_are_remembered():
    lines = [(f"MART #{n % 5}0", int(n % 5 == 0), -9.0) for n in range(50)]
    rows = pl.DataFrame(lines, ["text", "label", "amount"], orient="row")
    rows = rows.with_columns(rule="label")
    assert accuracy(World(rows, rule_systems=(FREE,)).taught(0), rows) == 1


def test_weighing_by_money_asks_about_the_dear_rows():
    rows = transactions(1500, merchants=400)
    world = World(rows)
    start = with_answers(world.start(0), (0, "class", rows["label"][0], "learn"))
    model = default.fit(world.pool, start)

    def asked_money(weigh):
        tasks = default.rank(model, world.pool, world.start(32, weigh=weigh))["tasks"]
        return rows["amount"].gather(tasks["item"][:32]).abs().sum()

    assert asked_money("money") > 1.1 * asked_money("rows")


@pytest.mark.optional
@pytest.mark.public_tasks
@pytest.mark.skipif(not DATA.exists(), reason="needs the public tasks")
@pytest.mark.parametrize(
    ("task", "rules", "floor"),
    [("toronto", "priced", 0.82), ("toronto-wide", "free", 0.62), ("toronto-theme", None, 0.98)],
)
def test_the_public_tasks_keep_their_accuracy(task, rules, floor):
    from benchmarks.accuracy_tasks import curve, load_task

    sources = ("rule",) if rules else ()
    (point,) = curve(load_task(task, DATA), 0, sources, (250,), free=rules == "free")
    assert point["with_rules" if rules == "free" else "accuracy"] > floor


def test_a_groups_minority_among_very_many_answers_keeps_to_its_own_text(monkeypatch):
    monkeypatch.setattr(constants, "MOST_EXACT", 30)
    shops = pl.DataFrame(
        [(f"MART #{n % 5}0", int(n % 5 == 0)) for n in range(50)], ["text", "label"], orient="row"
    )
    rows = pl.concat([shops, transactions()], how="diagonal_relaxed")
    assert accuracy(World(rows).taught(len(rows)), rows[:50]) == 1


def test_a_new_short_code_is_like_those_that_start_alike():
    chance = np.random.default_rng(0)
    texts = ["".join(word) for word in chance.choice(list("abcdefghik"), (200, 8))]
    rows = pl.DataFrame(
        {"text": texts, "amount": -9.0, "rule": None, "label": chance.integers(2, size=200)}
    )
    code = pl.format("5{}{}", "label", pl.int_range(100, 300))
    rows = rows.with_columns(code.alias("code:centre"))
    assert accuracy(World(rows, classes=CLASSES[:2]).taught(100), rows[100:]) > 0.95
    long = rows.with_columns(pl.col("code:centre") + "00000")
    assert accuracy(World(long, classes=CLASSES[:2]).taught(100), long[100:]) < 0.7

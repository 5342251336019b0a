"""Customers' own corrections, and the month's new rows."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from askless.domain.money import UNIT
from askless.learning import cycle, default
from askless.learning.bundle import load_bundle, save_bundle
from askless.learning.snapshot import ANSWERS
from tests.learning.world import FREE, World, transactions, with_answers

SHOPS = [f"{a}{b}QX STORE" for a in "BCDFG" for b in "AEIOU"]
ROWS_OF_A_SHOP = 40
USUAL, OTHER = 0, 5


@pytest.fixture(scope="module")
def world():
    """The first thousand rows are the shops', shop by shop."""
    shops = pl.DataFrame({"text": np.repeat(SHOPS, ROWS_OF_A_SHOP), "label": USUAL, "rule": USUAL})
    return World(pl.concat([shops, transactions()], how="diagonal_relaxed"), rule_systems=(FREE,))


@pytest.fixture(scope="module")
def start(world):
    lines = [(n, "class", world.rows["label"][n], "learn") for n in (0, *range(1000, 1100))]
    return with_answers(world.start(40), *lines)


def with_feedback(snapshot, *lines):
    """Each line is item, account and class."""
    first = 20_000 + len(snapshot.feedback)
    lines = [
        (first + n, item, 9, account, "class", class_id, "feedback", 0)
        for n, (item, account, class_id) in enumerate(lines)
    ]
    added = pl.DataFrame(lines, ANSWERS, orient="row")
    return replace(snapshot, feedback=pl.concat([snapshot.feedback, added]))


def answered_later(snapshot, items, class_id):
    first = 20_000 + len(snapshot.feedback)
    lines = [(first, item, 0, "", "class", class_id, "learn", 0) for item in items]
    added = pl.DataFrame(lines, ANSWERS, orient="row")
    return replace(snapshot, answers=pl.concat([snapshot.answers, added]))


def labels(world, snapshot):
    return cycle.label(default.fit(world.pool, snapshot), world.pool, snapshot)


def agreeing(shop, accounts=5):
    return [(shop * ROWS_OF_A_SHOP + 1 + n, f"account {n}", OTHER) for n in range(accounts)]


@pytest.mark.parametrize("account", ["one", ""])
def test_one_accounts_whim_changes_its_own_rows_and_no_other(world, start, account):
    found = labels(world, with_feedback(start, *[(n, account, OTHER) for n in range(40, 70)]))
    own = pl.col("item").is_between(40, 69)
    assert found.filter(~own).equals(labels(world, start).filter(~own))
    assert found.filter(own).drop("item").unique().rows() == [(OTHER, 0.6, "model")]


def test_accounts_that_agree_relabel_the_merchant_and_nothing_else(world, start, tmp_path):
    snapshot = with_feedback(start, *agreeing(0), *agreeing(1))
    model = default.fit(world.pool, snapshot)
    found = cycle.label(model, world.pool, snapshot)
    assert found["class_id"][:80].to_list() == [USUAL] + [OTHER] * 79  # The first was answered.
    assert found["confidence"][1:80].max() < 0.9
    assert found[80:].equals(labels(world, start)[80:])

    save_bundle(tmp_path, "default", world.pool.space, model)
    loaded, row = load_bundle(tmp_path), world.rows[:1]
    assert loaded.predict(row).argmax() == OTHER
    assert loaded.grounds(row, loaded.predict(row) > 0.5).shares["feedback"] > 0.5
    assert cycle.label(loaded, world.pool, snapshot).equals(found)


def test_accounts_that_differ_relabel_no_merchant(world, start):
    lines = [(40 + n, f"account {n}", 1 + n % 4) for n in range(13)]
    assert set(labels(world, with_feedback(start, *lines))["class_id"][53:80]) == {USUAL}


def test_a_disputed_merchant_is_asked_about_and_the_answer_decides(world, start):
    snapshot = with_feedback(start, *agreeing(0))
    asked = [[task.item for task in world.plan(each).tasks[:5]] for each in (start, snapshot)]
    assert min(asked[1]) < ROWS_OF_A_SHOP <= min(asked[0])
    for answer in (USUAL, OTHER):
        found = labels(world, answered_later(snapshot, [1], answer))
        assert set(found["class_id"][1:ROWS_OF_A_SHOP]) == {answer}


@pytest.mark.parametrize("verdict", [USUAL, OTHER])
def test_reliability_is_learned_from_later_answers(world, start, verdict):
    snapshot = with_feedback(start, *[line for shop in range(1, 21) for line in agreeing(shop, 3)])
    snapshot = answered_later(snapshot, range(40, 840, ROWS_OF_A_SHOP), verdict)
    snapshot = with_feedback(snapshot, *agreeing(24, 3))
    model = default.fit(world.pool, snapshot)
    assert set(cycle.label(model, world.pool, snapshot)["class_id"][960:1000]) == {verdict}
    (line,) = cycle.route(cycle.rank(model, world.pool, snapshot), snapshot).findings.workers
    assert (line.annotator, line.worker, line.answers) == (9, None, 63)
    assert line.accuracy == pytest.approx(23 / 25 if verdict == OTHER else 3 / 25)


def test_feedback_on_no_known_item_or_class_changes_nothing(world, start):
    snapshot = with_feedback(start, (99_999, "a", OTHER), (50, "b", 777))
    assert labels(world, snapshot).equals(labels(world, start))


def test_a_renewed_budget_goes_to_the_new_rows_and_their_unseen_merchants():
    strange = pl.DataFrame({"text": [f"qzx{'jkvw'[n % 4] * n} zzyq" for n in range(1, 11)] * 3})
    old = transactions(1500, merchants=400)
    world = World(pl.concat([old, old[:100], strange], how="diagonal"))
    lines = [(n, "class", label, "learn") for n, label in enumerate(old["label"][:100])]
    snapshot = with_answers(world.start(8), *lines)
    assert min(task.item for task in world.plan(snapshot).tasks) < 1500
    plan = world.plan(snapshot, new_from=1500)
    assert len(plan.tasks) == 8
    assert min(task.item for task in plan.tasks) >= 1500
    assert sum(task.item >= 1600 for task in plan.tasks) >= 6
    assert sum(each.rows for each in plan.findings.classes) == len(world.rows)
    assert world.plan(snapshot, new_from=len(world.rows), budget=99 * UNIT).stop == "no_gain"

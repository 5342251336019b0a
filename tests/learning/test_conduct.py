"""Telling a broken rule system from a healthy one."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from askless.domain.groups import with_groups
from askless.learning import cycle
from askless.learning.conduct import Doubt, broken_imports, observe, without_broken_stretches
from askless.learning.snapshot import LOOKUPS
from askless.synthetic import CLASSES
from tests.learning.world import FREE, PRICED, World, transactions

NAMES = {info.id: info.name for info in CLASSES}
BREAKS = {"constant": pl.lit(0, pl.Int64), "shifted": pl.col("rule").shift(1)}


def made_up(rows, seed):
    return transactions(rows, seed=seed, merchants=400)


def half_right(rows):
    chance = np.random.default_rng(len(rows))
    guess = pl.Series(chance.integers(len(CLASSES), size=len(rows)))
    right = pl.Series(chance.random(len(rows)) < 0.5)
    return rows.with_columns(rule=pl.when(right).then("label").otherwise(guess))


def changes(model, rows, names=NAMES):
    told = with_groups(rows).with_columns(pl.col("rule").alias(FREE.column))
    return observe(model, told, FREE.column, names)["change"]


def is_ever_suspended(model, rows):
    doubt = Doubt()
    return any((doubt := doubt.after(change)).suspended for change in changes(model, rows))


@pytest.fixture(scope="module")
def world():
    return World(made_up(1500, 0), rule_systems=(FREE,))


@pytest.fixture(scope="module")
def campaign(world):
    return world.run(96)


def test_doubt_suspends_at_one_and_reinstates_at_zero():
    doubt = Doubt()
    states = [(doubt := doubt.after(step)).suspended for step in (-5, 0.6, 9, -0.6, -0.6, 0.6)]
    assert states == [False, False, True, True, False, False]


@pytest.mark.parametrize("how", BREAKS)
def test_a_broken_rule_system_is_found_within_a_few_dozen_rows(campaign, how):
    assert is_ever_suspended(campaign.model, made_up(48, 1).with_columns(rule=BREAKS[how]))


def test_a_healthy_rule_system_is_not_doubted(campaign):
    rows = made_up(3000, 1)
    assert not is_ever_suspended(campaign.model, rows)
    assert not is_ever_suspended(campaign.model, rows.sort("rule"))


def test_a_catch_all_for_unseen_merchants_is_no_evidence(campaign):
    rows = with_groups(transactions(2000, seed=2, merchants=5000))
    unseen = rows.filter(~pl.col("group").is_in(campaign.model.memory.groups["group"].implode()))
    assert len(unseen) > 200
    assert changes(campaign.model, unseen.with_columns(rule=0)).is_empty()


def test_a_weak_rule_system_is_not_doubted():
    model = World(half_right(made_up(1500, 0)), rule_systems=(FREE,)).run(96).model
    assert not is_ever_suspended(model, half_right(made_up(3000, 1)))


def test_a_merge_of_classes_is_no_evidence(campaign):
    rows = made_up(500, 1).filter(pl.col("rule").is_between(1, 5)).with_columns(rule=0)
    assert changes(campaign.model, rows).sum() > 1
    assert changes(campaign.model, rows, NAMES | dict.fromkeys(range(6), "one")).sum() <= 0


def two_imports(world, campaign, later):
    both = World(pl.concat([world.rows, later]), rule_systems=(FREE,))
    return both, replace(campaign.snapshot, imports=(0, len(world.rows)))


@pytest.mark.parametrize("how", BREAKS)
def test_a_broken_column_in_one_import_is_ignored_and_said(world, campaign, how):
    later = made_up(3000, 1).with_columns(rule=BREAKS[how])
    both, snapshot = two_imports(world, campaign, later)
    model = cycle.fit(both.pool, snapshot)
    right = cycle.label(model, both.pool, snapshot)["class_id"] == both.rows["label"]
    assert min(right[:1500].mean(), right[1500:].mean()) > 0.85
    (note,) = cycle.route(cycle.rank(model, both.pool, snapshot), snapshot).findings.notes
    assert "ignored in the import that starts at item 1,500" in note


def test_a_healthy_import_is_kept_also_after_a_broken_first_one(world, campaign):
    both, snapshot = two_imports(world, campaign, made_up(3000, 1))
    assert broken_imports(both.pool, snapshot).is_empty()
    column = pl.when(pl.col("item") < 1500).then(0).otherwise(FREE.column).alias(FREE.column)
    pool = replace(both.pool, items=both.pool.items.with_columns(column))
    assert broken_imports(pool, snapshot).rows() == [(FREE.id, 0)]


def test_no_lookup_is_bought_from_a_suspended_rule_system():
    world = World(rule_systems=(PRICED,))
    assert world.plan(world.start(50)).lookups
    plan = world.plan(world.start(50), suspended=frozenset([PRICED.id]))
    assert (bool(plan.tasks), plan.lookups) == (True, ())


def test_lookups_bought_while_a_rule_system_was_broken_lose_their_weight():
    world = World(made_up(1500, 0), rule_systems=(PRICED,))
    firsts = world.pool.index.rows.unique("group", keep="first", maintain_order=True)["item"][:150]
    lookups = pl.DataFrame({"item": firsts, "class_id": world.rows["rule"].gather(firsts)})
    lookups = lookups.with_columns(sequence=pl.int_range(150), rule_system=PRICED.id)
    healthy = replace(world.start(0), lookups=lookups.select(LOOKUPS.names()).cast(LOOKUPS))
    assert without_broken_stretches(world.pool, healthy).lookups.equals(healthy.lookups)

    stuck = pl.when(pl.col("sequence").is_between(60, 99)).then(3).otherwise("class_id")
    broken = replace(healthy, lookups=healthy.lookups.with_columns(class_id=stuck))
    labels = cycle.label(cycle.fit(world.pool, broken), world.pool, broken, firsts[60:100])
    assert (labels["class_id"] == 3).mean() < 0.25

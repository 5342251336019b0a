"""What the default method buys."""

import subprocess
import sys
from dataclasses import replace
from typing import get_args

import polars as pl
import pytest

from askless.domain.money import UNIT
from askless.domain.project_settings import Strategy
from askless.learning import default
from askless.learning.default import constants, fitting, kernel
from askless.learning.snapshot import OPEN_LOOKUPS, OPEN_TASKS, Annotator, RuleSystem
from askless.synthetic import CLASSES
from tests.learning.world import FREE, PERSON, PRICED, World, transactions


@pytest.fixture(scope="module")
def world():
    return World(rule_systems=(PRICED,))


@pytest.fixture(scope="module")
def campaign(world):
    return world.run(60, batch_size=16)


@pytest.mark.parametrize("strategy", get_args(Strategy))
def test_every_strategy_spends_the_budget_once_and_learns(strategy):
    world = World()
    rounds = []
    campaign = world.run(50, strategy=strategy, batch_size=20, on_round=rounds.append)

    assert [len(each.plan.tasks) for each in rounds] == [20, 20, 10, 0]
    assert campaign.plan.stop == "budget"
    assert campaign.ledger["price"].sum() == campaign.snapshot.committed == 50 * UNIT
    assert campaign.ledger["item"].is_unique().all()
    assert world.accuracy(campaign) > world.accuracy(rounds[0]) + 0.1
    assert world.plan(rounds[1].snapshot).tasks == rounds[1].plan.tasks


def test_expected_error_beats_chance():
    world = World(transactions(2000, merchants=400))
    chosen, random = (world.run(96, strategy=name) for name in ("expected-error", "random"))
    assert world.accuracy(chosen) > world.accuracy(random) + 0.02


def test_lookups_and_answers_share_the_budget(world, campaign):
    assert campaign.snapshot.lookups.height > campaign.snapshot.answers.height > 0
    assert campaign.snapshot.lookups["item"].is_unique().all()
    assert 59 * UNIT < campaign.ledger["price"].sum() <= 60 * UNIT
    assert world.accuracy(campaign) > (world.rows["rule"] == world.rows["label"]).sum() / 600


def test_a_heavy_group_is_asked_about_again_by_other_texts():
    chain = pl.DataFrame({"text": [f"MART #{max(n % 40, 20)}" for n in range(4000)], "label": 0})
    world = World(pl.concat([chain, transactions()], how="diagonal_relaxed"))
    asked = world.run(128, batch_size=16).snapshot.answers["item"]
    texts = world.rows["text"].gather(asked.filter(asked < 4000))
    assert len(texts) >= 4
    assert texts.is_first_distinct()[2:].all()  # Two answers show that groups hold one class.


def test_money_goes_to_the_frequent_texts_and_not_on_looking_up_the_whole_tail():
    world = World(transactions(6000, merchants=500), rule_systems=(PRICED,))
    snapshot, index = world.run(200).snapshot, world.pool.index
    looked_up, answered = (
        index.named(t["item"])["group"] for t in (snapshot.lookups, snapshot.answers)
    )
    frequent, rare = (
        index.groups.filter(rows)["group"] for rows in (pl.col("rows") >= 20, pl.col("rows") == 1)
    )
    assert frequent.is_in(pl.concat([looked_up, answered]).implode()).all()
    assert rare.is_in(looked_up.implode()).mean() < 0.5


def test_labels_of_unasked_rows_change_nothing(world, campaign):
    asked = pl.int_range(pl.len()).is_in(campaign.snapshot.answers["item"].implode())
    rows = world.rows.with_columns(label=pl.when(asked).then("label").otherwise(0))
    other = World(rows, rule_systems=(PRICED,))
    again = other.run(60, batch_size=16)
    assert again.ledger.equals(campaign.ledger)
    assert other.labels(again).equals(world.labels(campaign))


def test_order_of_evidence_and_round_change_nothing(world, campaign):
    snapshot = replace(campaign.snapshot, budget=100 * UNIT)
    answers, lookups = (
        frame.reverse().with_columns(sequence=pl.int_range(pl.len()) * 7)
        for frame in (snapshot.answers, snapshot.lookups)
    )
    plan = world.plan(snapshot)
    assert plan.tasks
    assert world.plan(snapshot, answers=answers, lookups=lookups, round=99) == plan


def test_open_work_is_not_bought_again(world, campaign):
    snapshot = replace(campaign.snapshot, budget=100 * UNIT)
    first = world.plan(snapshot)
    tasks = [(task.item, task.annotator, task.purpose, UNIT) for task in first.tasks]
    lookups = [(lookup.item, lookup.rule_system) for lookup in first.lookups]
    second = world.plan(
        snapshot,
        open_tasks=pl.DataFrame(tasks, OPEN_TASKS, orient="row"),
        open_lookups=pl.DataFrame(lookups, OPEN_LOOKUPS, orient="row"),
    )
    group = world.pool.items.collect()["group"]
    assert second.tasks
    assert not {group[t.item] for t in first.tasks} & {group[t.item] for t in second.tasks}
    assert not set(first.lookups) & set(second.lookups)


def test_no_budget_buys_nothing_and_follows_free_rules():
    world = World(rule_systems=(FREE,))
    campaign = world.run(0)
    assert (campaign.plan.stop, campaign.ledger.height) == ("budget", 0)
    assert (world.labels(campaign)["class_id"] == world.rows["rule"]).all()


@pytest.mark.parametrize("classes", [CLASSES, CLASSES[:1]])
def test_a_pool_of_one_row(classes):
    rows = transactions(1).with_columns(label=0)
    world = World(rows, rule_systems=(PRICED,), classes=classes)
    campaign = world.run(10)
    assert campaign.plan.stop in ("pool_used_up", "no_gain")
    assert world.labels(campaign)["class_id"].to_list() == [0]


def test_a_small_pool_is_used_up():
    world = World(transactions(300).unique("label").head(10))
    campaign = world.run(100)
    assert (campaign.plan.stop, campaign.ledger.height) == ("pool_used_up", 10)


def test_lookups_alone_without_annotators():
    world = World(annotators=(), rule_systems=(PRICED,))
    campaign = world.run(5)
    assert (campaign.snapshot.lookups.height, campaign.plan.stop) == (50, "budget")
    assert world.accuracy(campaign) > 0.5


@pytest.mark.parametrize("useless", [lambda item: None, lambda item: item % len(CLASSES)])
def test_useless_rules_get_little_money(useless):
    world = World(transactions(2000, merchants=400), rule_systems=(PRICED,))
    campaign = world.run(130, look_up=lambda system, items: [useless(item) for item in items])
    assert campaign.snapshot.lookups.height <= 64


def test_the_better_of_two_rule_systems_is_preferred():
    noise = RuleSystem(7, "noise", UNIT // 20)
    world = World(transactions(2000, merchants=400), rule_systems=(noise, PRICED))

    def look_up(system, items):
        return [item % 5 for item in items] if system == noise.id else world.look_up(system, items)

    bought = world.run(110, look_up=look_up).snapshot.lookups["rule_system"]
    assert (bought == PRICED.id).sum() > 2 * (bought == noise.id).sum()


def test_outsiders_see_shareable_items_only():
    rows = transactions().with_columns(shareable=pl.int_range(pl.len()) % 30 == 0)
    world = World(rows, annotators=(Annotator(3, "vendor", UNIT, external=True),))
    campaign = world.run(100)
    assert campaign.ledger.height > 10
    assert (campaign.ledger["item"] % 30 == 0).all()
    assert campaign.plan.stop in ("pool_used_up", "no_gain")


def test_an_absent_annotator_is_waited_for(world):
    plan = world.plan(world.start(10), annotators=(replace(PERSON, available=False),))
    assert (plan.tasks, plan.stop) == ((), None)


def test_only_groups_with_features_are_asked_about_and_all_are_labelled():
    world = World(rule_systems=(FREE,))
    world.pool = replace(world.pool, features=world.pool.features.head(20))
    campaign = world.run(30)
    groups = world.pool.items.collect()["group"].gather(campaign.ledger["item"])
    assert set(groups) <= set(world.pool.features["group"])
    assert world.labels(campaign)["class_id"].count() == 600


@pytest.mark.parametrize("kind", ["skip", "cannot_tell"])
def test_passing_on_every_task_does_not_loop(kind):
    world = World(transactions(400, merchants=8))
    campaign = world.run(1000, answer=lambda task: ("", kind, None))
    assert campaign.plan.stop in ("pool_used_up", "no_gain")
    assert campaign.snapshot.answers.height <= 3 * world.pool.features.height
    assert campaign.snapshot.committed == (kind != "skip") * campaign.snapshot.answers.height * UNIT


def test_findings_cover_classes_and_imports(world, campaign):
    strange = pl.DataFrame({"text": [f"qzx{'jkvw'[n % 4] * n} zzyq" for n in range(1, 41)]})
    grown = World(pl.concat([world.rows, strange], how="diagonal"), rule_systems=(PRICED,))
    findings = grown.plan(campaign.snapshot, imports=(0, 600)).findings
    assert sum(each.rows for each in findings.classes) == 640
    assert sum(each.answers for each in findings.classes) == campaign.snapshot.answers.height
    old, new = findings.imports
    assert (old.first_item, new.first_item) == (0, 600)
    assert old.unfamiliar < 0.2 < 0.9 < new.unfamiliar


def test_a_stale_ranking_repeats_nothing(world, campaign):
    start = world.start(100, batch_size=16)
    ranking = default.rank(default.fit(world.pool, start), world.pool, start)
    plan = default.route(ranking, replace(campaign.snapshot, budget=100 * UNIT))
    assert not {task.item for task in plan.tasks} & set(campaign.snapshot.answers["item"])


def test_routing_needs_no_torch():
    code = (
        "import sys; from askless.learning.default import route; sys.exit('torch' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_pool_without_features_waits_and_one_without_rows_is_used_up(campaign):
    world = World(rule_systems=(PRICED,))
    snapshot = replace(campaign.snapshot, budget=100 * UNIT)
    world.pool = replace(world.pool, features=world.pool.features.clear())
    plan = world.plan(snapshot)
    assert (plan.tasks, plan.stop) == ((), None)
    world.pool = replace(world.pool, items=world.pool.items.clear())
    assert world.plan(snapshot).stop == "pool_used_up"


def test_a_pool_too_large_to_view_whole(monkeypatch):
    monkeypatch.setattr(constants, "IN_VIEW", 64)
    monkeypatch.setattr(kernel, "MOST_CENTRES", 40)
    monkeypatch.setattr(fitting, "LARGE_POOL", 50)
    world = World(transactions(2000, merchants=400))
    campaign = world.run(96, batch_size=16)
    assert campaign.plan.stop == "budget"
    assert world.accuracy(campaign) > 0.8
    assert sum(each.rows for each in campaign.plan.findings.classes) == pytest.approx(
        2000, rel=0.15
    )


def test_an_outside_source_sees_shareable_items_only():
    rows = transactions().with_columns(shareable=pl.int_range(pl.len()) % 3 == 0)
    world = World(rows, rule_systems=(replace(PRICED, external=True),))
    items = world.run(60).snapshot.lookups["item"]
    assert len(items) > 40
    assert (items % 3 == 0).all()
